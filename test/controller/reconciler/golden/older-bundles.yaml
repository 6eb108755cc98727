# Session persistence and retries as bundles before v1.7 store them.
# options: {lenient: true}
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
metadata: {name: app, namespace: web}
spec: {ports: [{port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: old, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {value: /cookie}}]
      sessionPersistence: {sessionName: cart, absoluteTimeout: 1h, idleTimeout: 5m, cookieConfig: {lifetimeType: Permanent}}
      backendRefs: [{name: app, port: 80}]
    - matches: [{path: {value: /header}}]
      sessionPersistence: {type: Header, sessionName: X-Session}
      backendRefs: [{name: app, port: 80}]
    - sessionPersistence: {type: Cookie}
      retry: {}
      backendRefs: [{name: app, port: 80}]
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
routes:
  HTTPRoute/web/old:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: prefix, value: /cookie}}]
        session: {carrier: {type: cookie, name: cart, path: /, permanent: true}, salt: HTTPRoute/web/old, absoluteTimeout: 3600000, idleTimeout: 300000}
        backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http1}}]
      - index: 1
        matches: [{path: {type: prefix, value: /header}}]
        session: {carrier: {type: header, name: x-session}, salt: HTTPRoute/web/old}
        backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http1}}]
      - index: 2
        matches: [{path: {type: prefix, value: /}}]
        retry: {attempts: 1}
        session: {carrier: {type: cookie, name: headgate-173adf5e645823fb, path: /, permanent: false}, salt: HTTPRoute/web/old}
        backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http1}}]
upstreams:
  Service/web/app/80/TCP: {}
statuses:
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/old: {Gateway edge: [Accepted ResolvedRefs]}
