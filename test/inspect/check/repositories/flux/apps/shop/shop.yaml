apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: shop }
spec:
  parentRefs: [{ name: edge, namespace: network, sectionName: https }]
  hostnames: ["shop.${DOMAIN}"]
  rules:
    - backendRefs: [{ name: storefront, port: 80 }]
---
apiVersion: v1
kind: Service
metadata: { name: storefront }
spec:
  type: ""
  ports: [{ port: 80 }]
