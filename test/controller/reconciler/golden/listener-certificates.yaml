# A bad certificate fails its own listener alone, which keeps its hostname and its routes.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: good, port: 443, protocol: HTTPS, hostname: '*.site.test', tls: {certificateRefs: [{name: site}]}}
    - {name: missing, port: 443, protocol: HTTPS, hostname: a.site.test, tls: {certificateRefs: [{name: absent}]}}
    - {name: mismatched, port: 443, protocol: HTTPS, hostname: b.test, tls: {certificateRefs: [{name: mismatched}]}}
    - {name: garbage, port: 443, protocol: HTTPS, hostname: c.test, tls: {certificateRefs: [{name: garbage}]}}
    - {name: ungranted, port: 443, protocol: HTTPS, hostname: d.test, tls: {certificateRefs: [{name: absent, namespace: vault}]}}
    - {name: granted, port: 443, protocol: HTTPS, hostname: e.test, tls: {certificateRefs: [{name: other, namespace: vault}]}}
    - {name: options, port: 443, protocol: HTTPS, hostname: f.test, tls: {certificateRefs: [{name: site}], options: {example.com/min-version: v1.3}}}
---
apiVersion: v1
kind: Secret
metadata: {name: site, namespace: web}
type: kubernetes.io/tls
data: $SITE
---
apiVersion: v1
kind: Secret
metadata: {name: mismatched, namespace: web}
type: kubernetes.io/tls
data: $MISMATCHED
---
apiVersion: v1
kind: Secret
metadata: {name: garbage, namespace: web}
type: kubernetes.io/tls
data: {tls.crt: aGk=, tls.key: aGk=}
---
apiVersion: v1
kind: Secret
metadata: {name: other, namespace: vault}
type: kubernetes.io/tls
data: $OTHER
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: other, namespace: vault}
spec:
  from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: web}]
  to: [{group: '', kind: Secret, name: other}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: all, namespace: web}
spec:
  parentRefs: [{name: edge, sectionName: missing}]
--- # Expected
listeners:
  web/edge/garbage:
    gateway: web/edge
    name: garbage
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: c.test
    tls: {mode: refuse, withLastGood: {mode: terminate, invalidSecrets: [{secret: web/garbage, index: 0}]}}
  web/edge/good:
    gateway: web/edge
    name: good
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: '*.site.test'
    tls: {mode: terminate, keyPairs: [{certificate: SITE, key: SITE, secret: web/site}]}
  web/edge/granted:
    gateway: web/edge
    name: granted
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: e.test
    tls: {mode: terminate, keyPairs: [{certificate: OTHER, key: OTHER, secret: vault/other}]}
  web/edge/mismatched:
    gateway: web/edge
    name: mismatched
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: b.test
    tls: {mode: refuse, withLastGood: {mode: terminate, invalidSecrets: [{secret: web/mismatched, index: 0}]}}
  web/edge/missing: {gateway: web/edge, name: missing, protocol: HTTPS, port: 443, bindPort: 443, hostname: a.site.test, tls: {mode: refuse}}
  web/edge/options:
    gateway: web/edge
    name: options
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: f.test
    tls: {mode: terminate, keyPairs: [{certificate: SITE, key: SITE, secret: web/site}]}
  web/edge/ungranted: {gateway: web/edge, name: ungranted, protocol: HTTPS, port: 443, bindPort: 443, hostname: d.test, tls: {mode: refuse}}
routes:
  HTTPRoute/web/all: {attachments: [{listener: web/edge/missing}], rules: [{index: 0, matches: [{path: {type: prefix, value: /}}]}]}
statuses:
  Gateway/web/edge:
    conditions:
      - Programmed AddressesAssigned
      - 'Accepted=True ListenersNotValid: These listeners are not valid: missing, mismatched, garbage, ungranted; see their conditions'
      - 'ResolvedRefs=False ListenersNotResolved: These listeners have unresolved references: missing, mismatched, garbage, ungranted; see their conditions'
    addresses: [IPAddress 192.0.2.1]
    good (HTTPRoute GRPCRoute) x0:
      - Accepted Programmed ResolvedRefs
      - 'OverlappingTLSConfig=True OverlappingHostnames: Its hostname overlaps that of another listener on the port, so a client that reuses a connection may be told to open another (421); use separate ports to avoid it'
    missing (HTTPRoute GRPCRoute) x1:
      - Accepted
      - 'Programmed=False Invalid: tls.certificateRefs[0]: Secret web/absent does not exist; create it or correct the name'
      - 'ResolvedRefs=False InvalidCertificateRef: tls.certificateRefs[0]: Secret web/absent does not exist; create it or correct the name'
      - 'OverlappingTLSConfig=True OverlappingHostnames: Its hostname overlaps that of another listener on the port, so a client that reuses a connection may be told to open another (421); use separate ports to avoid it'
    mismatched (HTTPRoute GRPCRoute) x0:
      - Accepted
      - 'Programmed=False Invalid: tls.certificateRefs[0]: Secret web/mismatched has a tls.key that does not match the first certificate in tls.crt; replace one, or put the leaf first (running proxies keep its last good pair until that expires; new ones cannot)'
      - 'ResolvedRefs=False InvalidCertificateRef: tls.certificateRefs[0]: Secret web/mismatched has a tls.key that does not match the first certificate in tls.crt; replace one, or put the leaf first (running proxies keep its last good pair until that expires; new ones cannot)'
    garbage (HTTPRoute GRPCRoute) x0:
      - Accepted
      - 'Programmed=False Invalid: tls.certificateRefs[0]: Secret web/garbage has no PEM certificate in tls.crt; put the chain there, leaf first (running proxies keep its last good pair until that expires; new ones cannot)'
      - 'ResolvedRefs=False InvalidCertificateRef: tls.certificateRefs[0]: Secret web/garbage has no PEM certificate in tls.crt; put the chain there, leaf first (running proxies keep its last good pair until that expires; new ones cannot)'
    ungranted (HTTPRoute GRPCRoute) x0:
      - Accepted
      - 'Programmed=False Invalid: tls.certificateRefs[0]: Secret vault/absent is in another namespace and no ReferenceGrant in "vault" allows Gateways from "web"; ask its owner for one'
      - 'ResolvedRefs=False RefNotPermitted: tls.certificateRefs[0]: Secret vault/absent is in another namespace and no ReferenceGrant in "vault" allows Gateways from "web"; ask its owner for one'
    granted (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
    options (HTTPRoute GRPCRoute) x0:
      - Accepted Programmed ResolvedRefs
      - 'headgate.dev/IgnoredTLSOptions=True UnsupportedOption: tls.options: "example.com/min-version" belongs to another implementation, and has no effect; remove it unless that one needs it'
  HTTPRoute/web/all: {Gateway edge missing: [Accepted ResolvedRefs]}
