apiVersion: cert-manager.io/v1
kind: Certificate
metadata: { name: all-hosts }
spec: { secretName: wildcard, dnsNames: ["*.${DOMAIN}"] }
---
apiVersion: v1
kind: Secret
metadata: { name: legacy }
type: kubernetes.io/tls
data:
  tls.crt: ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]
sops:
  mac: ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]
