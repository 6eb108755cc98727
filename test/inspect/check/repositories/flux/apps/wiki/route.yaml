apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: wiki }
spec:
  parentRefs: [{ name: edge, namespace: network }]
  hostnames: ["wiki.${DOMAIN}"]
  rules:
    - backendRefs: [{ name: wiki-web, port: 3000 }]
