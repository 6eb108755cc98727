# Parameters and unknown address types are refused, and nothing of such a Gateway is served.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: tuned}
spec: {controllerName: headgate.dev/gateway-controller, parametersRef: {group: '', kind: ConfigMap, name: x}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: other}
spec: {controllerName: example.com/other}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: of-tuned, namespace: web}
spec:
  gatewayClassName: tuned
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: tuned, namespace: web}
spec:
  gatewayClassName: headgate
  infrastructure: {parametersRef: {group: example.com, kind: Tuning, name: x}}
  allowedListeners: {namespaces: {from: Same}}
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: extra, namespace: web, creationTimestamp: '2025-01-01T00:00:00Z'}
spec:
  parentRef: {name: tuned}
  listeners:
    - {name: http, port: 80, protocol: HTTP, hostname: a.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: named, namespace: web}
spec:
  gatewayClassName: headgate
  addresses: [{type: example.com/pool, value: blue}]
  listeners:
    - {name: http, port: 80, protocol: HTTP}
--- # Expected
statuses:
  Gateway/web/named:
    conditions:
      - ResolvedRefs
      - 'Accepted=False UnsupportedAddress: addresses[0].type: "example.com/pool" is not supported; use IPAddress or Hostname'
      - 'Programmed=False Invalid: addresses[0].type: "example.com/pool" is not supported; use IPAddress or Hostname'
      - 'AddressesAssigned=False NotAssigned: addresses[0]: "blue" is not assigned; Gateways here share the host''s addresses (192.0.2.1), so ask for one of those or for none'
    http (HTTPRoute GRPCRoute) x0: [Accepted ResolvedRefs, "Programmed=False Pending: The Gateway is not being served; fix what the Gateway's conditions name"]
  Gateway/web/of-tuned:
    conditions:
      - ResolvedRefs AddressesAssigned
      - 'Accepted=False InvalidParameters: GatewayClass tuned is not accepted; fix what its status names'
      - 'Programmed=False Invalid: GatewayClass tuned is not accepted; fix what its status names'
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x0: [Accepted ResolvedRefs, "Programmed=False Pending: The Gateway is not being served; fix what the Gateway's conditions name"]
  Gateway/web/tuned:
    conditions:
      - ResolvedRefs AddressesAssigned
      - 'Accepted=False InvalidParameters: infrastructure.parametersRef: kind Tuning.example.com is not supported; name a GatewayParameters of group headgate.dev'
      - 'Programmed=False Invalid: infrastructure.parametersRef: kind Tuning.example.com is not supported; name a GatewayParameters of group headgate.dev'
    addresses: [IPAddress 192.0.2.1]
    http (HTTPRoute GRPCRoute) x0: [Accepted ResolvedRefs, "Programmed=False Pending: The Gateway is not being served; fix what the Gateway's conditions name"]
  GatewayClass/tuned:
    conditions:
      - SupportedVersion
      - 'Accepted=False InvalidParameters: parametersRef: kind ConfigMap is not supported; name a GatewayParameters of group headgate.dev'
  ListenerSet/web/extra:
    conditions:
      - 'Accepted=False ParentNotAccepted: The Gateway is not accepted; fix what its status names'
      - 'Programmed=False ParentNotAccepted: The Gateway is not accepted; fix what its status names'
    http (HTTPRoute GRPCRoute) x0: [Accepted ResolvedRefs, "Programmed=False Pending: The Gateway is not being served; fix what the Gateway's conditions name"]
