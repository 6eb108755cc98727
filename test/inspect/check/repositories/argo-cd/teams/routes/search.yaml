apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: search, namespace: search }
spec:
  parentRefs: [{ name: public, namespace: edge }, { name: internal, namespace: intranet }]
  hostnames: [search.example.com]
  rules:
    - backendRefs: [{ name: catalog-http, port: 9200 }]
---
apiVersion: search.example.com/v1
kind: SearchCluster
metadata: { name: catalog, namespace: search }
