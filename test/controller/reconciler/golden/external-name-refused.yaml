# An ExternalName Service is refused by default.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: v1
kind: Service
metadata: {name: outside, namespace: web}
spec: {type: ExternalName, externalName: api.example.com}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: out, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - backendRefs: [{name: outside, port: 8080}]
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
routes:
  HTTPRoute/web/out:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: prefix, value: /}}]
        backends: [{state: invalid, name: web/outside:8080, weight: 1, reason: RefNotPermitted}]
statuses:
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/out:
    Gateway edge:
      - Accepted
      - "ResolvedRefs=False RefNotPermitted: rules[0].backendRefs[0]: Service web/outside is of type ExternalName, which could lead to any host; use a Service with endpoints, or have Headgate run with --allow-external-name (100% of the rule's requests get 500)"
