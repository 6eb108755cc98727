# Routed by SNI, and never decrypted: the backend holds the certificate.
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata:
  name: vault
spec:
  parentRefs:
    - name: demo
      sectionName: tls
  hostnames:
    - vault.localhost
  rules:
    - backendRefs:
        - name: vault
          port: 443
---
apiVersion: v1
kind: Service
metadata:
  name: vault
spec:
  selector:
    app: vault
  ports:
    - port: 443
