# appProtocol chooses the HTTP version. A port that asks for TLS is never sent plaintext.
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
spec:
  ports:
    - {name: p1, port: 1, appProtocol: http}
    - {name: p2, port: 2, appProtocol: kubernetes.io/ws}
    - {name: p3, port: 3, appProtocol: kubernetes.io/h2c}
    - {name: p4, port: 4, appProtocol: https}
    - {name: p5, port: 5, appProtocol: mysql}
    - {name: p6, port: 6, protocol: UDP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: http, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - backendRefs:
        - {name: app, port: 1}
        - {name: app, port: 2}
        - {name: app, port: 3}
        - {name: app, port: 4}
        - {name: app, port: 5}
        - {name: app, port: 6}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: grpc, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - backendRefs: [{name: app, port: 1}, {name: app, port: 2}]
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
routes:
  GRPCRoute/web/grpc:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: grpc}}]
        backends:
          - {state: resolved, name: web/app:1, weight: 1, target: {upstream: Service/web/app/1/TCP, protocol: http2}}
          - {state: invalid, name: web/app:2, weight: 1, reason: UnsupportedProtocol}
  HTTPRoute/web/http:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: prefix, value: /}}]
        backends:
          - {state: resolved, name: web/app:1, weight: 1, target: {upstream: Service/web/app/1/TCP, protocol: http1}}
          - {state: resolved, name: web/app:2, weight: 1, target: {upstream: Service/web/app/2/TCP, protocol: http1}}
          - {state: resolved, name: web/app:3, weight: 1, target: {upstream: Service/web/app/3/TCP, protocol: http2}}
          - {state: invalid, name: web/app:4, weight: 1, reason: UnsupportedProtocol}
          - {state: invalid, name: web/app:5, weight: 1, reason: UnsupportedProtocol}
          - {state: invalid, name: web/app:6, weight: 1, reason: UnsupportedProtocol}
upstreams:
  Service/web/app/1/TCP: {}
  Service/web/app/2/TCP: {}
  Service/web/app/3/TCP: {}
statuses:
  GRPCRoute/web/grpc:
    Gateway edge:
      - Accepted
      - 'ResolvedRefs=False UnsupportedProtocol: rules[0].backendRefs[1]: port 2 of Service web/app has appProtocol "kubernetes.io/ws", which GRPCRoutes cannot speak; use http or kubernetes.io/h2c (50% of the rule''s calls get UNAVAILABLE)'
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x2: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/http:
    Gateway edge:
      - Accepted
      - 'ResolvedRefs=False UnsupportedProtocol: rules[0].backendRefs[3]: port 4 of Service web/app has appProtocol "https", but nothing says how to verify it; add a BackendTLSPolicy (16.7% of the rule''s requests get 500). rules[0].backendRefs[4]: port 5 of Service web/app has appProtocol "mysql", which HTTPRoutes cannot speak; use http or kubernetes.io/h2c (16.7% of the rule''s requests get 500). rules[0].backendRefs[5]: port 6 of Service web/app is UDP; name a TCP port (16.7% of the rule''s requests get 500)'
