apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: cart }
spec:
  parentRefs: [{ name: web, namespace: edge }]
  hostnames: [unset.invalid]
  rules:
    - backendRefs: [{ name: cart-api, port: 80 }]
