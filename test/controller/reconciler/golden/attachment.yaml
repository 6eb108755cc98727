# Which listeners take a route, and why none does. Routes of other controllers leave no trace.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: same, port: 80, protocol: HTTP, hostname: a.site.test}
    - {name: all, port: 80, protocol: HTTP, hostname: '*.site.test', allowedRoutes: {namespaces: {from: All}}}
    - {name: picked, port: 8080, protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [shop]}]}}}}
    - {name: odd-kinds, port: 8081, protocol: HTTP, allowedRoutes: {kinds: [{kind: GRPCRoute}, {kind: TCPRoute}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: foreign, namespace: web}
spec:
  gatewayClassName: other
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: wide, namespace: web}
spec:
  parentRefs: [{name: foreign}, {name: edge}, {name: absent}]
  hostnames: ['*.test', b.site.test, elsewhere.example]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: visitor, namespace: shop}
spec:
  parentRefs: [{name: edge, namespace: web}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: refused, namespace: blog}
spec:
  parentRefs: [{name: edge, namespace: web, port: 8080}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: astray, namespace: web}
spec:
  parentRefs: [{name: edge, sectionName: same}, {name: edge, sectionName: typo}, {name: edge, sectionName: odd-kinds}]
  hostnames: [b.site.test]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: not-ours, namespace: web}
spec:
  parentRefs: [{name: foreign}]
  rules:
    - backendRefs: [{name: app, port: 80}]
--- # Expected
listeners:
  web/edge/all: {gateway: web/edge, name: all, protocol: HTTP, port: 80, bindPort: 80, hostname: '*.site.test'}
  web/edge/odd-kinds: {gateway: web/edge, name: odd-kinds, protocol: HTTP, port: 8081, bindPort: 8081, hostname: ''}
  web/edge/picked: {gateway: web/edge, name: picked, protocol: HTTP, port: 8080, bindPort: 8080, hostname: ''}
  web/edge/same: {gateway: web/edge, name: same, protocol: HTTP, port: 80, bindPort: 80, hostname: a.site.test}
routes:
  HTTPRoute/shop/visitor: {attachments: [{listener: web/edge/all}, {listener: web/edge/picked}], rules: [{index: 0, matches: [{path: {type: prefix, value: /}}]}]}
  HTTPRoute/web/wide:
    attachments: [{listener: web/edge/same, hostnames: ['*.test']}, {listener: web/edge/all, hostnames: ['*.test', b.site.test]}]
    rules: [{index: 0, matches: [{path: {type: prefix, value: /}}]}]
statuses:
  Gateway/web/edge:
    conditions:
      - Accepted Programmed AddressesAssigned
      - 'ResolvedRefs=False ListenersNotResolved: These listeners have unresolved references: odd-kinds; see their conditions'
    addresses: [IPAddress 192.0.2.1]
    same (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
    all (HTTPRoute GRPCRoute) x2: [Accepted Programmed ResolvedRefs]
    picked (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
    odd-kinds (GRPCRoute) x0:
      - Accepted Programmed
      - 'ResolvedRefs=False InvalidRouteKinds: allowedRoutes.kinds[1]: protocol HTTP does not carry TCPRoute.gateway.networking.k8s.io; use HTTPRoute or GRPCRoute'
  HTTPRoute/blog/refused:
    Gateway web/edge 8080:
      - ResolvedRefs
      - 'Accepted=False NotAllowedByListeners: No selected listener of Gateway web/edge allows routes from "blog"; ask its owner to widen allowedRoutes.namespaces, or label the namespace to match'
  HTTPRoute/shop/visitor: {Gateway web/edge: [Accepted ResolvedRefs]}
  HTTPRoute/web/astray:
    Gateway edge same: [ResolvedRefs, 'Accepted=False NoMatchingListenerHostname: hostnames: none is served by Gateway web/edge; use one that matches a.site.test']
    Gateway edge typo: [ResolvedRefs, 'Accepted=False NoMatchingParent: Gateway web/edge has no listener named "typo"; correct the parentRef']
    Gateway edge odd-kinds:
      - ResolvedRefs
      - 'Accepted=False NotAllowedByListeners: No selected listener of Gateway web/edge takes HTTPRoutes; choose one whose protocol and allowedRoutes.kinds do'
  HTTPRoute/web/wide: {Gateway edge: [Accepted ResolvedRefs]}
