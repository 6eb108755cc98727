# Makes `check` and `explain` print every key that they have. Add to it, and change nothing that is here.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: web }
spec:
  gatewayClassName: headgate
  allowedListeners: { namespaces: { from: Same } }
  listeners:
    - name: http
      protocol: HTTP
      port: 80
      hostname: shop.test
      filters:
        requests: [{ type: ExtensionRef, extensionRef: { group: headgate.dev, kind: Filter, name: limit } }]
    - { name: https, protocol: HTTPS, port: 443, tls: { certificateRefs: [{ name: elsewhere }] } }
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: { name: more }
spec:
  parentRef: { name: web }
  listeners: [{ name: more, protocol: HTTP, port: 8080 }]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: redirecting }
spec: { gatewayClassName: headgate, listeners: [{ name: http, protocol: HTTP, port: 80 }] }
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: failing }
spec: { gatewayClassName: headgate, listeners: [{ name: http, protocol: HTTP, port: 80 }] }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: cart }
spec:
  parentRefs: [{ name: web, sectionName: http }]
  rules:
    - name: cart
      matches: [{ path: { type: Exact, value: /cart } }]
      filters: [{ type: URLRewrite, urlRewrite: { path: { type: ReplaceFullPath, replaceFullPath: /v2 } } }]
      backendRefs:
        - name: cart
          port: 80
          weight: 9
          filters: [{ type: RequestHeaderModifier, requestHeaderModifier: { remove: [x-a] } }]
        - { name: missing, port: 80 }
    - matches: [{ path: { value: /cart } }]
      backendRefs: [{ group: headgate.dev, kind: Upstream, name: pool }]
    - matches: [{ path: { value: /cart } }]
      backendRefs: [{ name: cart, port: 80 }]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: redirect }
spec:
  parentRefs: [{ name: redirecting }]
  rules:
    - matches: [{ path: { value: /cart } }]
      filters: [{ type: RequestRedirect, requestRedirect: { scheme: https } }]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: no-backend }
spec:
  parentRefs: [{ name: failing }]
  rules: [{ matches: [{ path: { value: /cart } }] }]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: unattached }
spec:
  parentRefs: [{ name: web, sectionName: missing }]
  hostnames: [shop.test]
  rules: [{ backendRefs: [{ name: cart, port: 80 }] }]
---
apiVersion: v1
kind: Service
metadata: { name: cart }
spec: { ports: [{ port: 80 }] }
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata: { name: cart }
spec:
  targetRefs: [{ group: "", kind: Service, name: cart }]
  validation: { hostname: cart.test, wellKnownCACertificates: System }
---
apiVersion: headgate.dev/v1alpha1
kind: Upstream
metadata: { name: pool }
spec: { servers: [{ host: 127.0.0.1, port: 8080 }] }
---
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata: { name: limit }
spec: { plugin: rate-limit, version: 1.0.0, config: { limit: 10 } }
---
apiVersion: headgate.dev/v1alpha1
kind: Script
metadata: { name: broken }
spec: { source: "if" }
---
apiVersion: v1
kind: Service
metadata: { name: misspelled }
spec: { ports: [{ prot: 80 }] }
