apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: edge }
spec:
  gatewayClassName: headgate
  addresses: [{ value: "${EDGE_ADDRESS}" }]
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      hostname: "*.${DOMAIN}"
      allowedRoutes: { namespaces: { from: All } }
      tls:
        certificateRefs: [{ name: wildcard }, { name: legacy }]
