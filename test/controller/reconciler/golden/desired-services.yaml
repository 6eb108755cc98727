# One Service for each Gateway that can be served. Listeners wait for their target ports.
# options: {exposure: {mode: service, namespace: headgate, serviceType: LoadBalancer}}
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec:
  gatewayClassName: headgate
  addresses: [{value: 203.0.113.7}]
  infrastructure: {labels: {team: web, app.kubernetes.io/managed-by: me}, annotations: {example.com/tier: gold}}
  listeners:
    - {name: a, port: 80, protocol: HTTP, hostname: a.test}
    - {name: b, port: 80, protocol: HTTP, hostname: b.test}
    - {name: dns, port: 53, protocol: UDP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: internal.only, namespace: web}
spec:
  gatewayClassName: headgate
  addresses: [{routability: Cluster}]
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: unknown-scope, namespace: web}
spec:
  gatewayClassName: headgate
  addresses: [{routability: example.com/wan}]
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: plain, namespace: web}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: http, port: 80, protocol: HTTP}
--- # Expected
services:
  headgate/headgate-web-edge-93a7371510503702:
    namespace: headgate
    name: headgate-web-edge-93a7371510503702
    type: LoadBalancer
    labels: {team: web, app.kubernetes.io/managed-by: headgate, gateway.networking.k8s.io/gateway-name: edge}
    annotations: {example.com/tier: gold, headgate.dev/gateway: web/edge}
    ports: [{name: udp-53, port: 53, protocol: UDP}, {name: tcp-80, port: 80, protocol: TCP}]
    optional: {ipFamilies: [IPv4], ipFamilyPolicy: SingleStack}
    loadBalancerIP: 203.0.113.7
  headgate/headgate-web-internal-only-4df747ed4b98ed57:
    namespace: headgate
    name: headgate-web-internal-only-4df747ed4b98ed57
    type: ClusterIP
    labels: {app.kubernetes.io/managed-by: headgate, gateway.networking.k8s.io/gateway-name: internal.only}
    annotations: {headgate.dev/gateway: web/internal.only}
    ports: [{name: tcp-80, port: 80, protocol: TCP}]
  headgate/headgate-web-plain-5b114346cd84c732:
    namespace: headgate
    name: headgate-web-plain-5b114346cd84c732
    type: LoadBalancer
    labels: {app.kubernetes.io/managed-by: headgate, gateway.networking.k8s.io/gateway-name: plain}
    annotations: {headgate.dev/gateway: web/plain}
    ports: [{name: tcp-80, port: 80, protocol: TCP}]
statuses:
  Gateway/web/edge:
    conditions:
      - Accepted ResolvedRefs
      - 'Programmed=False AddressNotUsable: addresses[0]: "203.0.113.7" is not assigned; see the events of Service headgate/headgate-web-edge-93a7371510503702, and check that the cluster has a load balancer that can provide it'
      - 'AddressesAssigned=False NotAssigned: addresses[0]: "203.0.113.7" is not assigned; see the events of Service headgate/headgate-web-edge-93a7371510503702, and check that the cluster has a load balancer that can provide it'
    a (HTTPRoute GRPCRoute) x0:
      - Accepted ResolvedRefs
      - "Programmed=False Pending: Waiting for Service headgate/headgate-web-edge-93a7371510503702 to map port 80; if this lasts, see the Gateway's conditions"
    b (HTTPRoute GRPCRoute) x0:
      - Accepted ResolvedRefs
      - "Programmed=False Pending: Waiting for Service headgate/headgate-web-edge-93a7371510503702 to map port 80; if this lasts, see the Gateway's conditions"
    dns (UDPRoute) x0:
      - Accepted ResolvedRefs
      - "Programmed=False Pending: Waiting for Service headgate/headgate-web-edge-93a7371510503702 to map port 53; if this lasts, see the Gateway's conditions"
  Gateway/web/internal.only:
    conditions:
      - Accepted ResolvedRefs
      - "Programmed=False AddressNotAssigned: addresses[0]: no IPAddress is assigned with routability Cluster; see Service headgate/headgate-web-internal-only-4df747ed4b98ed57 and the leader's log"
      - "AddressesAssigned=False NotAssigned: addresses[0]: no IPAddress is assigned with routability Cluster; see Service headgate/headgate-web-internal-only-4df747ed4b98ed57 and the leader's log"
    http (HTTPRoute GRPCRoute) x0:
      - Accepted ResolvedRefs
      - "Programmed=False Pending: Waiting for Service headgate/headgate-web-internal-only-4df747ed4b98ed57 to map port 80; if this lasts, see the Gateway's conditions"
  Gateway/web/plain:
    conditions:
      - Accepted ResolvedRefs
      - 'Programmed=False AddressNotAssigned: The Gateway has no address yet; see the events of Service headgate/headgate-web-plain-5b114346cd84c732, and check that the cluster has a load balancer that can provide it'
      - 'AddressesAssigned=False NotAssigned: The Gateway has no address yet; see the events of Service headgate/headgate-web-plain-5b114346cd84c732, and check that the cluster has a load balancer that can provide it'
    http (HTTPRoute GRPCRoute) x0:
      - Accepted ResolvedRefs
      - "Programmed=False Pending: Waiting for Service headgate/headgate-web-plain-5b114346cd84c732 to map port 80; if this lasts, see the Gateway's conditions"
  Gateway/web/unknown-scope:
    conditions:
      - Accepted ResolvedRefs
      - 'Programmed=False AddressNotAssigned: addresses[0].routability: "example.com/wan" is not supported; use Cluster or leave it out'
      - 'AddressesAssigned=False NotAssigned: addresses[0].routability: "example.com/wan" is not supported; use Cluster or leave it out'
    http (HTTPRoute GRPCRoute) x0: [Accepted ResolvedRefs, "Programmed=False Pending: The Gateway is not being served; fix what the Gateway's conditions name"]
