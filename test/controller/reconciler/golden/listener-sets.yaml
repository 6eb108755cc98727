# The Gateway wins over its ListenerSets and the older set over the newer. A set's faults do not show on the Gateway.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web, creationTimestamp: '2025-01-03T00:00:00Z'}
spec:
  gatewayClassName: headgate
  allowedListeners: {namespaces: {from: Selector, selector: {matchLabels: {edge: allowed}}}}
  listeners:
    - {name: http, port: 80, protocol: HTTP, hostname: a.test}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {edge: allowed}}
---
apiVersion: v1
kind: Secret
metadata: {name: site, namespace: shop}
type: kubernetes.io/tls
data: $SITE
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: older, namespace: shop, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  parentRef: {name: edge, namespace: web}
  listeners:
    - {name: http, port: 80, protocol: HTTP, hostname: b.test}
    - {name: taken, port: 80, protocol: HTTP, hostname: a.test}
    - {name: raw, port: 80, protocol: TCP}
    - {name: https, port: 443, protocol: HTTPS, hostname: b.test, tls: {certificateRefs: [{name: site}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: newer, namespace: shop, creationTimestamp: '2025-01-02T00:00:00Z'}
spec:
  parentRef: {name: edge, namespace: web}
  listeners:
    - {name: http, port: 80, protocol: HTTP, hostname: b.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: outsider, namespace: blog, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  parentRef: {name: edge, namespace: web}
  listeners:
    - {name: http, port: 80, protocol: HTTP, hostname: c.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: cart, namespace: shop}
spec:
  parentRefs: [{kind: ListenerSet, name: older, sectionName: http}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: posts, namespace: blog}
spec:
  parentRefs: [{kind: ListenerSet, name: outsider}]
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: a.test}
  web/edge/shop/older/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: b.test}
  web/edge/shop/older/https:
    gateway: web/edge
    name: https
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: b.test
    tls: {mode: terminate, keyPairs: [{certificate: SITE, key: SITE, secret: shop/site}]}
routes:
  HTTPRoute/shop/cart: {attachments: [{listener: web/edge/shop/older/http}], rules: [{index: 0, matches: [{path: {type: prefix, value: /}}]}]}
statuses:
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    attachedListenerSets: 1
    http (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
  HTTPRoute/blog/posts:
    ListenerSet outsider: [ResolvedRefs, 'Accepted=False NoMatchingParent: ListenerSet blog/outsider is not allowed by its Gateway; fix what its status names']
  HTTPRoute/shop/cart: {ListenerSet older http: [Accepted ResolvedRefs]}
  ListenerSet/blog/outsider:
    conditions:
      - 'Accepted=False NotAllowed: parentRef: Gateway web/edge allows no ListenerSets from "blog"; ask its owner to widen allowedListeners'
      - 'Programmed=False NotAllowed: parentRef: Gateway web/edge allows no ListenerSets from "blog"; ask its owner to widen allowedListeners'
  ListenerSet/shop/newer:
    conditions:
      - 'Accepted=False ListenersNotValid: These listeners are not valid: http; see their conditions'
      - 'Programmed=False ListenersNotValid: These listeners are not valid: http; see their conditions'
    http (HTTPRoute GRPCRoute) x0:
      - ResolvedRefs
      - 'Accepted=False HostnameConflict: hostname: the Gateway or an older ListenerSet has the same hostname on port 80; choose another hostname or port'
      - 'Programmed=False HostnameConflict: hostname: the Gateway or an older ListenerSet has the same hostname on port 80; choose another hostname or port'
      - 'Conflicted=True HostnameConflict: hostname: the Gateway or an older ListenerSet has the same hostname on port 80; choose another hostname or port'
  ListenerSet/shop/older:
    conditions: [Programmed, 'Accepted=True ListenersNotValid: These listeners are not valid: taken, raw; see their conditions']
    http (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
    taken (HTTPRoute GRPCRoute) x0:
      - ResolvedRefs
      - 'Accepted=False HostnameConflict: hostname: the Gateway or an older ListenerSet has the same hostname on port 80; choose another hostname or port'
      - 'Programmed=False HostnameConflict: hostname: the Gateway or an older ListenerSet has the same hostname on port 80; choose another hostname or port'
      - 'Conflicted=True HostnameConflict: hostname: the Gateway or an older ListenerSet has the same hostname on port 80; choose another hostname or port'
    raw (TCPRoute) x0:
      - ResolvedRefs
      - 'Accepted=False ProtocolConflict: port: the Gateway or an older ListenerSet uses 80 for a protocol that cannot share it with TCP; choose another port'
      - 'Programmed=False ProtocolConflict: port: the Gateway or an older ListenerSet uses 80 for a protocol that cannot share it with TCP; choose another port'
      - 'Conflicted=True ProtocolConflict: port: the Gateway or an older ListenerSet uses 80 for a protocol that cannot share it with TCP; choose another port'
    https (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
