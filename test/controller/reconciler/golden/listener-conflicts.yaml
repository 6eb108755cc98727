# Within one Gateway no listener wins a conflict, and an invalid listener's hostname never falls to a wider one.
# options: {lenient: true}
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: any, port: 80, protocol: HTTP}
    - {name: twin-a, port: 80, protocol: HTTP, hostname: a.test}
    - {name: twin-b, port: 80, protocol: HTTP, hostname: a.test}
    - {name: filtered, port: 80, protocol: HTTP, hostname: b.test, filters: {requests: [{type: ExtensionRef, extensionRef: {group: example.com, kind: Waf, name: strict}}]}}
    - {name: web, port: 81, protocol: HTTP}
    - {name: raw, port: 81, protocol: TCP}
    - {name: odd, port: 82, protocol: example.com/quic}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: all, namespace: web}
spec:
  parentRefs: [{name: edge, sectionName: filtered}]
--- # Expected
listeners:
  web/edge/any: {gateway: web/edge, name: any, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
  web/edge/filtered:
    gateway: web/edge
    name: filtered
    protocol: HTTP
    port: 80
    bindPort: 80
    hostname: b.test
    filters: [{type: invalid, reason: InvalidKind}]
  web/edge/twin-a#closed: {gateway: web/edge, name: twin-a, protocol: HTTP, port: 80, bindPort: 80, hostname: a.test}
routes:
  HTTPRoute/web/all: {attachments: [{listener: web/edge/filtered}], rules: [{index: 0, matches: [{path: {type: prefix, value: /}}]}]}
statuses:
  Gateway/web/edge:
    conditions:
      - Programmed AddressesAssigned
      - 'Accepted=True ListenersNotValid: These listeners are not valid: twin-a, twin-b, web, raw, odd; see their conditions'
      - 'ResolvedRefs=False ListenersNotResolved: These listeners have unresolved references: filtered; see their conditions'
    addresses: [IPAddress 192.0.2.1]
    any (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
    twin-a (HTTPRoute GRPCRoute) x0:
      - ResolvedRefs
      - 'Accepted=False HostnameConflict: hostname: listener "twin-b" has the same hostname on port 80; choose another hostname or port'
      - 'Programmed=False HostnameConflict: hostname: listener "twin-b" has the same hostname on port 80; choose another hostname or port'
      - 'Conflicted=True HostnameConflict: hostname: listener "twin-b" has the same hostname on port 80; choose another hostname or port'
    twin-b (HTTPRoute GRPCRoute) x0:
      - ResolvedRefs
      - 'Accepted=False HostnameConflict: hostname: listener "twin-a" has the same hostname on port 80; choose another hostname or port'
      - 'Programmed=False HostnameConflict: hostname: listener "twin-a" has the same hostname on port 80; choose another hostname or port'
      - 'Conflicted=True HostnameConflict: hostname: listener "twin-a" has the same hostname on port 80; choose another hostname or port'
    filtered (HTTPRoute GRPCRoute) x1:
      - Accepted Programmed
      - 'ResolvedRefs=False InvalidKind: filters.requests[0].extensionRef: kind Waf.example.com is not supported; replace it with a Filter or Script that does the same (every request that it would see fails)'
    web (HTTPRoute GRPCRoute) x0:
      - ResolvedRefs
      - 'Accepted=False ProtocolConflict: port: listener "raw" uses 81 for a protocol that cannot share it with HTTP; choose another port'
      - 'Programmed=False ProtocolConflict: port: listener "raw" uses 81 for a protocol that cannot share it with HTTP; choose another port'
      - 'Conflicted=True ProtocolConflict: port: listener "raw" uses 81 for a protocol that cannot share it with HTTP; choose another port'
    raw (TCPRoute) x0:
      - ResolvedRefs
      - 'Accepted=False ProtocolConflict: port: listener "web" uses 81 for a protocol that cannot share it with TCP; choose another port'
      - 'Programmed=False ProtocolConflict: port: listener "web" uses 81 for a protocol that cannot share it with TCP; choose another port'
      - 'Conflicted=True ProtocolConflict: port: listener "web" uses 81 for a protocol that cannot share it with TCP; choose another port'
    odd () x0:
      - ResolvedRefs
      - 'Accepted=False UnsupportedProtocol: protocol: "example.com/quic" is not supported; use HTTP, HTTPS, TLS, TCP or UDP'
      - 'Programmed=False Invalid: protocol: "example.com/quic" is not supported; use HTTP, HTTPS, TLS, TCP or UDP'
  HTTPRoute/web/all: {Gateway edge filtered: [Accepted ResolvedRefs]}
