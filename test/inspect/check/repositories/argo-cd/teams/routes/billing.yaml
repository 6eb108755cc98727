apiVersion: v1
kind: Namespace
metadata: { name: billing, labels: { exposed: "true" } }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: invoices }
spec:
  parentRefs: [{ name: public, namespace: edge }]
  hostnames: [billing.example.com]
  rules:
    - backendRefs: [{ name: invoices-api, port: 80 }]
    - matches: [{ path: { value: /graphs } }]
      backendRefs: [{ name: dashboards, namespace: monitoring, port: 80 }]
---
apiVersion: v1
kind: Service
metadata: { name: invoices-api }
spec: { ports: [{ port: 80 }] }
