apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: shop
  annotations:
    cert-manager.io/cluster-issuer: letsencrypt
    nginx.ingress.kubernetes.io/proxy-buffer-size: 16k
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
    nginx.ingress.kubernetes.io/limit-rps: "20"
spec:
  ingressClassName: nginx
  tls: [{ hosts: [shop.example.com], secretName: shop-tls }]
  rules:
    - host: shop.example.com
      http:
        paths:
          - { path: /, pathType: Prefix, backend: { service: { name: web, port: { name: http } } } }
          - { path: /cart, pathType: Prefix, backend: { service: { name: api, port: { number: 8080 } } } }
          - { path: /orders, pathType: Prefix, backend: { service: { name: api, port: { number: 8080 } } } }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web-next
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-weight: "10"
spec:
  ingressClassName: nginx
  rules:
    - host: shop.example.com
      http:
        paths:
          - { path: /, pathType: Prefix, backend: { service: { name: web-next, port: { number: 80 } } } }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: back-office
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: shop/staff-ca
spec:
  ingressClassName: nginx
  rules:
    - host: office.example.com
      http:
        paths:
          - { path: /, pathType: Prefix, backend: { service: { name: api, port: { number: 8080 } } } }
---
apiVersion: v1
kind: List
items:
  - {
      apiVersion: v1,
      kind: Service,
      metadata: { name: web, namespace: shop },
      spec: { ports: [{ name: http, port: 80 }] },
    }
  - { apiVersion: v1, kind: Service, metadata: { name: web-next, namespace: shop }, spec: { ports: [{ port: 80 }] } }
  - { apiVersion: v1, kind: Service, metadata: { name: api, namespace: shop }, spec: { ports: [{ port: 8080 }] } }
