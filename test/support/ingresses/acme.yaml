# A host with a login and a redirect to HTTPS, whose certificate is not issued yet, and cert-manager's solver for it.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: wiki
  namespace: wiki
  annotations:
    cert-manager.io/cluster-issuer: letsencrypt
    nginx.ingress.kubernetes.io/auth-realm: Staff only
    nginx.ingress.kubernetes.io/auth-secret: wiki-users
    nginx.ingress.kubernetes.io/auth-type: basic
spec:
  ingressClassName: nginx
  tls:
    - hosts:
        - wiki.example.test
      secretName: wiki-tls
  rules:
    - host: wiki.example.test
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: wiki
                port:
                  number: 80
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cm-acme-http-solver-x7k2p
  namespace: wiki
  labels:
    acme.cert-manager.io/http01-solver: "true"
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: 0.0.0.0/0,::/0
spec:
  ingressClassName: nginx
  rules:
    - host: wiki.example.test
      http:
        paths:
          - path: /.well-known/acme-challenge/Zm9yLXRoZS10ZXN0_token-1
            pathType: Exact
            backend:
              service:
                name: cm-acme-http-solver-b9q4d
                port:
                  number: 8089
---
apiVersion: v1
kind: Secret
metadata:
  name: wiki-users
  namespace: wiki
stringData:
  # The password is "open-sesame".
  auth: |
    ada:$apr1$tCRiuHCY$hUj.0OfmwZ5QITyFySZGB0
---
apiVersion: v1
kind: Service
metadata:
  name: wiki
  namespace: wiki
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: wiki
  ports:
    - { name: http, port: 80, targetPort: 8080 }
---
apiVersion: v1
kind: Service
metadata:
  name: cm-acme-http-solver-b9q4d
  namespace: wiki
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: cm-acme-http-solver-b9q4d
  ports:
    - { name: http, port: 8089, targetPort: 8089 }
