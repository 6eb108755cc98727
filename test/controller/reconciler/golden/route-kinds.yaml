# gRPC, TLS, TCP and UDP routes. TCP and UDP share a port number, and so do HTTPS and TLS.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: https, port: 443, protocol: HTTPS, hostname: api.site.test, tls: {certificateRefs: [{name: site}]}}
    - {name: tls, port: 443, protocol: TLS, hostname: db.site.test, tls: {mode: Passthrough}}
    - {name: tcp, port: 53, protocol: TCP}
    - {name: udp, port: 53, protocol: UDP}
---
apiVersion: v1
kind: Secret
metadata: {name: site, namespace: web}
type: kubernetes.io/tls
data: $SITE
---
apiVersion: v1
kind: Service
metadata: {name: app, namespace: web}
spec: {ports: [{name: tcp, port: 80}, {name: udp, port: 80, protocol: UDP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: grpc, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{method: {service: shop.Cart}}, {method: {type: RegularExpression, method: Get.*}}]
      backendRefs: [{name: app, port: 80}]
    - backendRefs: [{name: app, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: tls, namespace: web}
spec:
  parentRefs: [{name: edge}]
  hostnames: [db.site.test]
  rules:
    - backendRefs: [{name: app, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: tcp, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - backendRefs: [{name: app, port: 80, weight: 2}, {name: gone, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: udp, namespace: web}
spec:
  parentRefs: [{name: edge}]
  rules:
    - backendRefs: [{name: app, port: 80}]
--- # Expected
listeners:
  web/edge/https:
    gateway: web/edge
    name: https
    protocol: HTTPS
    port: 443
    bindPort: 443
    hostname: api.site.test
    tls: {mode: terminate, keyPairs: [{certificate: SITE, key: SITE, secret: web/site}]}
  web/edge/tcp: {gateway: web/edge, name: tcp, protocol: TCP, port: 53, bindPort: 53, hostname: ''}
  web/edge/tls: {gateway: web/edge, name: tls, protocol: TLS, port: 443, bindPort: 443, hostname: db.site.test, tls: {mode: passthrough}}
  web/edge/udp: {gateway: web/edge, name: udp, protocol: UDP, port: 53, bindPort: 53, hostname: ''}
routes:
  GRPCRoute/web/grpc:
    attachments: [{listener: web/edge/https}]
    rules:
      - index: 0
        matches: [{path: {type: grpc, service: {type: exact, value: shop.Cart}}}, {path: {type: grpc, method: {type: regex, value: Get.*}}}]
        backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http2}}]
      - index: 1
        matches: [{path: {type: grpc}}]
        backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http2}}]
  TCPRoute/web/tcp:
    attachments: [{listener: web/edge/tcp}]
    rules:
      - index: 0
        backends:
          - {state: resolved, name: web/app:80, weight: 2, target: {upstream: Service/web/app/80/TCP, protocol: http1}}
          - {state: invalid, name: web/gone:80, weight: 1, reason: BackendNotFound}
  TLSRoute/web/tls:
    attachments: [{listener: web/edge/tls, hostnames: [db.site.test]}]
    rules: [{index: 0, backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/TCP, protocol: http1}}]}]
  UDPRoute/web/udp:
    attachments: [{listener: web/edge/udp}]
    rules: [{index: 0, backends: [{state: resolved, name: web/app:80, weight: 1, target: {upstream: Service/web/app/80/UDP, protocol: http1}}]}]
upstreams:
  Service/web/app/80/TCP: {}
  Service/web/app/80/UDP: {}
statuses:
  GRPCRoute/web/grpc: {Gateway edge: [Accepted ResolvedRefs]}
  Gateway/web/edge:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    https (HTTPRoute GRPCRoute) x1: [Accepted Programmed ResolvedRefs]
    tls (TLSRoute) x1: [Accepted Programmed ResolvedRefs]
    tcp (TCPRoute) x1: [Accepted Programmed ResolvedRefs]
    udp (UDPRoute) x1: [Accepted Programmed ResolvedRefs]
  TCPRoute/web/tcp:
    Gateway edge:
      - Accepted
      - "ResolvedRefs=False BackendNotFound: rules[0].backendRefs[1]: Service web/gone does not exist; create it or correct the name (33.3% of the rule's connections are refused)"
  TLSRoute/web/tls: {Gateway edge: [Accepted ResolvedRefs]}
  UDPRoute/web/udp: {Gateway edge: [Accepted ResolvedRefs]}
