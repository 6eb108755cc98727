# Upstreams as backends: listed servers, a wrapped Service with its policy, the name "*", and each way to be wrong.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: http, port: 80, protocol: HTTP}
    - {name: udp, port: 53, protocol: UDP}
---
apiVersion: headgate.dev/v1alpha1
kind: Upstream
metadata: {name: legacy, namespace: shop, generation: 3}
spec:
  servers: [{host: 10.0.0.1, port: 80, weight: 3}, {host: spare.test, port: 81, backup: true, failTimeout: 1m30s}]
  balancer: {type: ConsistentHash, hashBy: {type: Header, name: X-User}}
  healthCheck: {type: HTTP, path: /up, interval: 1ms}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ReferenceGrant
metadata: {name: legacy, namespace: shop}
spec:
  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: web}]
  to: [{group: headgate.dev, kind: Upstream, name: legacy}]
---
apiVersion: headgate.dev/v1alpha1
kind: Upstream
metadata: {name: wrapper, namespace: web}
spec: {service: {name: app, port: 53}, healthCheck: {enabled: false}}
---
apiVersion: v1
kind: Service
metadata: {name: app, namespace: web}
spec: {ports: [{name: tcp, port: 53, appProtocol: kubernetes.io/h2c}, {name: udp, port: 53, protocol: UDP}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: app, namespace: web, labels: {kubernetes.io/service-name: app}}
addressType: IPv4
ports: [{name: tcp, port: 8053}, {name: udp, port: 9053, protocol: UDP}]
endpoints: [{addresses: [10.0.1.1]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: {name: app, namespace: web}
spec:
  targetRefs: [{group: '', kind: Service, name: app, sectionName: tcp}]
  validation: {hostname: app.test, wellKnownCACertificates: System}
---
apiVersion: headgate.dev/v1alpha1
kind: Upstream
metadata: {name: hollow, namespace: web}
spec: {service: {name: gone, port: 80}}
---
apiVersion: headgate.dev/v1alpha1
kind: Upstream
metadata: {name: local, namespace: web}
spec: {servers: [{host: 127.0.0.1, port: 80}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: good, namespace: web}
spec:
  parentRefs: [{name: edge, sectionName: http}]
  rules:
    - backendRefs:
        - {group: headgate.dev, kind: Upstream, name: legacy, namespace: shop}
        - {group: headgate.dev, kind: Upstream, name: '*'}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: bad, namespace: web}
spec:
  parentRefs: [{name: edge, sectionName: http}]
  rules:
    - backendRefs:
        - {group: headgate.dev, kind: Upstream, name: missing}
        - {group: headgate.dev, kind: Upstream, name: ungranted, namespace: shop}
        - {group: headgate.dev, kind: Upstream, name: '*', namespace: shop}
        - {group: headgate.dev, kind: Upstream, name: hollow}
        - {group: headgate.dev, kind: Upstream, name: local}
        - {kind: Upstream, name: wrapper}
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: dns, namespace: web}
spec:
  parentRefs: [{name: edge, sectionName: udp}]
  rules:
    - backendRefs:
        - {group: headgate.dev, kind: Upstream, name: wrapper}
        - {group: headgate.dev, kind: Upstream, name: '*'}
--- # Expected
listeners:
  web/edge/http: {gateway: web/edge, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
  web/edge/udp: {gateway: web/edge, name: udp, protocol: UDP, port: 53, bindPort: 53, hostname: ''}
routes:
  HTTPRoute/web/bad:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: prefix, value: /}}]
        backends:
          - {state: invalid, name: web/missing, weight: 1, reason: BackendNotFound}
          - {state: invalid, name: shop/ungranted, weight: 1, reason: RefNotPermitted}
          - {state: invalid, name: shop/*, weight: 1, reason: RefNotPermitted}
          - {state: invalid, name: web/hollow, weight: 1, reason: BackendNotFound}
          - {state: invalid, name: web/local, weight: 1, reason: RefNotPermitted}
          - {state: invalid, name: web/wrapper, weight: 1, reason: InvalidKind}
  HTTPRoute/web/good:
    attachments: [{listener: web/edge/http}]
    rules:
      - index: 0
        matches: [{path: {type: prefix, value: /}}]
        backends:
          - {state: resolved, name: shop/legacy, weight: 1, target: {upstream: Upstream/shop/legacy, protocol: http1}}
          - {state: resolved, name: web/*, weight: 1, target: {upstream: Upstream/web/*, protocol: http1}}
  UDPRoute/web/dns:
    attachments: [{listener: web/edge/udp}]
    rules:
      - index: 0
        backends:
          - {state: resolved, name: web/wrapper, weight: 1, target: {upstream: Upstream/web/wrapper/UDP, protocol: http1}}
          - {state: invalid, name: web/*, weight: 1, reason: UnsupportedProtocol}
upstreams:
  Upstream/shop/legacy:
    endpoints:
      - {host: 10.0.0.1, port: 80, weight: 3, maxFails: 3, failTimeout: 10000, backup: false}
      - {host: spare.test, port: 81, weight: 1, maxFails: 3, failTimeout: 90000, backup: true}
    balancing: {type: hash, source: {type: header, name: x-user}}
    check: {interval: 100, timeout: 2000, unhealthyThreshold: 1, healthyThreshold: 1, http: {path: /up}}
  Upstream/web/hollow: {fault: invalid}
  Upstream/web/local: {endpoints: [{host: 127.0.0.1, port: 80, weight: 1, maxFails: 3, failTimeout: 10000, backup: false}], fault: invalid}
  Upstream/web/wrapper:
    endpoints: [{host: 10.0.1.1, port: 8053}]
    tls: {state: valid, hostname: app.test, authorities: system}
    balancing: {type: least-request}
    protocol: http2
  Upstream/web/wrapper/UDP: {endpoints: [{host: 10.0.1.1, port: 9053}], balancing: {type: least-request}}
statuses:
  BackendTLSPolicy/web/app: {Gateway web/edge: [Accepted ResolvedRefs]}
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x2: [Accepted Programmed ResolvedRefs]
    udp (UDPRoute) x1: [Accepted Programmed ResolvedRefs]
  HTTPRoute/web/bad:
    Gateway edge http:
      - Accepted
      - 'ResolvedRefs=False BackendNotFound: rules[0].backendRefs[0]: Upstream web/missing does not exist; create it or correct the name (16.7% of the rule''s requests get 500). rules[0].backendRefs[1]: Upstream shop/ungranted is in another namespace and no ReferenceGrant in "shop" allows HTTPRoutes from "web"; ask its owner for one (16.7% of the rule''s requests get 500). rules[0].backendRefs[2]: the name "*" picks only from the route''s own namespace; remove namespace (16.7% of the rule''s requests get 500). rules[0].backendRefs[3]: in Upstream web/hollow, Service web/gone does not exist; create it or correct the name (16.7% of the rule''s requests get 500). rules[0].backendRefs[4]: Upstream web/local is not accepted: servers[0].host: 127.0.0.1 is a loopback or link-local address; use another, or have Headgate run with --allow-local-upstreams (16.7% of the rule''s requests get 500). rules[0].backendRefs[5]: wrapper is of kind Upstream, which is not supported; set group to headgate.dev (16.7% of the rule''s requests get 500)'
  HTTPRoute/web/good: {Gateway edge http: [Accepted ResolvedRefs]}
  UDPRoute/web/dns:
    Gateway edge udp:
      - Accepted
      - 'ResolvedRefs=False UnsupportedProtocol: rules[0].backendRefs[1]: the name "*" picks by host, which a UDPRoute cannot see; name an Upstream (50% of the rule''s flows are dropped)'
  Upstream/shop/legacy: {conditions: [Accepted ResolvedRefs]}
  Upstream/web/hollow: {conditions: [Accepted, 'ResolvedRefs=False BackendNotFound: service: Service web/gone does not exist; create it or correct the name']}
  Upstream/web/local:
    conditions:
      - ResolvedRefs
      - 'Accepted=False AddressNotPermitted: servers[0].host: 127.0.0.1 is a loopback or link-local address; use another, or have Headgate run with --allow-local-upstreams'
  Upstream/web/wrapper: {conditions: [Accepted ResolvedRefs]}
