# On the host, the older Gateway keeps a port. One that cannot get the address it asks for claims none.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: older, namespace: web, creationTimestamp: '2025-01-02T00:00:00Z'}
spec:
  gatewayClassName: headgate
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: newer, namespace: web, creationTimestamp: '2025-01-03T00:00:00Z'}
spec:
  gatewayClassName: headgate
  addresses: [{value: 192.0.2.1}]
  listeners:
    - {name: http, port: 80, protocol: HTTP, hostname: a.test}
    - {name: alt, port: 81, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: internal, namespace: web, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  gatewayClassName: headgate
  addresses: [{routability: Cluster}]
  listeners:
    - {name: http, port: 80, protocol: HTTP}
--- # Expected
listeners:
  web/newer/alt: {gateway: web/newer, name: alt, protocol: HTTP, port: 81, bindPort: 81, hostname: ''}
  web/older/http: {gateway: web/older, name: http, protocol: HTTP, port: 80, bindPort: 80, hostname: ''}
statuses:
  Gateway/web/internal:
    conditions:
      - Accepted ResolvedRefs
      - "Programmed=False AddressNotAssigned: addresses[0]: no IPAddress is assigned with routability Cluster; Gateways here share the host's addresses (192.0.2.1), so ask for one of those or for none"
      - "AddressesAssigned=False NotAssigned: addresses[0]: no IPAddress is assigned with routability Cluster; Gateways here share the host's addresses (192.0.2.1), so ask for one of those or for none"
    http (HTTPRoute GRPCRoute) x0: [Accepted ResolvedRefs, "Programmed=False Pending: The Gateway is not being served; fix what the Gateway's conditions name"]
  Gateway/web/newer:
    conditions: [Programmed ResolvedRefs AddressesAssigned, 'Accepted=True ListenersNotValid: These listeners are not valid: http; see their conditions']
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x0:
      - ResolvedRefs
      - 'Accepted=False PortUnavailable: port: Gateway web/older was first to ask for TCP port 80 on this host; choose another port, or join that Gateway with a ListenerSet'
      - 'Programmed=False PortUnavailable: port: Gateway web/older was first to ask for TCP port 80 on this host; choose another port, or join that Gateway with a ListenerSet'
    alt (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
  Gateway/web/older:
    conditions: [Accepted Programmed ResolvedRefs AddressesAssigned]
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x0: [Accepted Programmed ResolvedRefs]
