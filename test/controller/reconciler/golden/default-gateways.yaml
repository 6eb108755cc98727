# A route that asks for default Gateways gets those that offer themselves. An explicit reference is not widened.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  defaultScope: All
  listeners:
    - {name: http, port: 80, protocol: HTTP}
    - {name: alt, port: 8080, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: private, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: http, port: 81, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: defaulted, namespace: web}
spec:
  useDefaultGateways: All
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: explicit, namespace: web}
spec:
  parentRefs: [{name: edge, sectionName: alt}]
  useDefaultGateways: All
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: opted-out, namespace: web}
spec:
  useDefaultGateways: None
--- # Expected
listeners:
  web/edge/alt: {gateway: web/edge, name: alt, protocol: HTTP, port: 8080, bindPort: 8080, hostname: ''}
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
  web/private/http: {gateway: web/private, name: http, protocol: HTTP, port: 81, bindPort: 81, hostname: ''}
routes:
  HTTPRoute/web/defaulted: {attachments: [{listener: web/edge/http}, {listener: web/edge/alt}], rules: [{index: 0, matches: [{path: {type: prefix, value: /}}]}]}
  HTTPRoute/web/explicit: {attachments: [{listener: web/edge/alt}], rules: [{index: 0, matches: [{path: {type: prefix, value: /}}]}]}
statuses:
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
    alt (HTTPRoute GRPCRoute) x2: [Accepted Programmed ResolvedRefs]
  Gateway/web/private:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/defaulted: {Gateway web/edge: [Accepted ResolvedRefs]}
  HTTPRoute/web/explicit: {Gateway edge alt: [Accepted ResolvedRefs]}
