# Every bad ref stays in its rule with its weight. shop/cart exists and shop/ghost does not, and both read alike.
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
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: till, namespace: shop}
spec: {ports: [{port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: till, namespace: shop}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: web}]
  to: [{group: '', kind: Service, name: till}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: split, namespace: web, generation: 7}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {value: /split}}]
      backendRefs: [{name: app, port: 80, weight: 80}, {name: canary, port: 80, weight: 20}]
    - matches: [{path: {value: /bad}}]
      backendRefs:
        - {name: app, port: 81}
        - {group: example.com, kind: Bucket, name: files}
        - {name: cart, namespace: shop, port: 80}
        - {name: ghost, namespace: shop, port: 80}
        - {name: till, namespace: shop, port: 80, weight: 2}
    - backendRefs: [{name: app, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: no-backends, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{path: {value: /none}}]
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
routes:
  HTTPRoute/web/no-backends: {attachments: [{listener: web/edge/http}], rules: [{index: 0, matches: [{path: {type: prefix, value: /none}}]}]}
  HTTPRoute/web/split:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: prefix, value: /split}}]
        backends:
          - {state: resolved, name: web/app:80, weight: 80, target: {upstream: Service/web/app/80/TCP, protocol: http1}}
          - {state: invalid, name: web/canary:80, weight: 20, reason: BackendNotFound}
      - index: 1
        matches: [{path: {type: prefix, value: /bad}}]
        backends:
          - {state: invalid, name: web/app:81, weight: 1, reason: BackendNotFound}
          - {state: invalid, name: web/files, weight: 1, reason: InvalidKind}
          - {state: invalid, name: shop/cart:80, weight: 1, reason: RefNotPermitted}
          - {state: invalid, name: shop/ghost:80, weight: 1, reason: RefNotPermitted}
          - {state: resolved, name: shop/till:80, weight: 2, target: {upstream: Service/shop/till/80/TCP, protocol: http1}}
      - index: 2
        matches: [{path: {type: prefix, value: /}}]
        backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http1}}]
upstreams:
  Service/shop/till/80/TCP: {}
  Service/web/app/80/TCP: {}
statuses:
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x2: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/no-backends: {Gateway edge: [Accepted ResolvedRefs]}
  HTTPRoute/web/split:
    Gateway edge:
      - Accepted
      - 'ResolvedRefs=False BackendNotFound: rules[0].backendRefs[1]: Service web/canary does not exist; create it or correct the name (20% of the rule''s requests get 500). rules[1].backendRefs[0]: Service web/app has no port 81; use 80 (16.7% of the rule''s requests get 500). rules[1].backendRefs[1]: files is of kind Bucket.example.com, which is not supported; name a Service or an Upstream (16.7% of the rule''s requests get 500). rules[1].backendRefs[2]: Service shop/cart is in another namespace and no ReferenceGrant in "shop" allows HTTPRoutes from "web"; ask its owner for one (16.7% of the rule''s requests get 500). rules[1].backendRefs[3]: Service shop/ghost is in another namespace and no ReferenceGrant in "shop" allows HTTPRoutes from "web"; ask its owner for one (16.7% of the rule''s requests get 500)'
