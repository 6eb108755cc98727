# Written by headgate convert. Apply the documents in this order, check that the routes are accepted, and then delete
# the Ingresses that the comments name, in their order.
#
# What changes for every route:
# - Paths are matched as they are sent: %2F is not a slash, and // is not merged. Dot segments are resolved for the
#   backend too. A path that might get around a guard gets 400.
# - Backends get X-Forwarded-For, -Host, -Port and -Proto, but no X-Real-IP, X-Request-ID, X-Scheme, X-Forwarded-Scheme
#   or X-Original-Forwarded-*. Headers with _ in their names, TRACE and X-Accel-* now pass.
# - A missing Service gives 500 instead of 503. A path that no rule has gets 404, without a login first.
# - A chunked upload stays chunked. For a backend that needs a Content-Length, add a buffer Filter.
# - A backend may pause for 5 minutes instead of 60 seconds. The least loaded endpoint is picked, and one that keeps
#   failing is ejected.
# - A client that reuses one HTTP/2 connection for hosts of different listeners gets 421, on which browsers connect
#   again.
#
# Only the input was read. It must have every Ingress and route of these hosts.
# - Gateway headgate/ingress is assumed to be the chart's, with no policy on its HTTPS listener and no load balancer
#   that ends TLS.
# - ingress-nginx's ConfigMap was not read. If yours has settings, above all guards, pass it with --ingress-config.

# !!! NOT CONVERTED: office.example.com. KEEP ITS INGRESSES: shop/back-office
# Ingress shop/back-office: client certificates (auth-tls-secret) can be required only for a whole port, in a Gateway's
# tls.frontend.

# === shop.example.com ===
# Then delete Ingress shop/web-next.
# - converted: canary, canary-weight.
# Then delete Ingress shop/shop.
# - converted: proxy-read-timeout, limit-rps.
# - proxy-buffer-size: it is not needed. The limit on response headers is set for the whole install, and is larger.
# - cert-manager deletes the Certificate along with the Ingress, and stops renewing the Secret. Create a Certificate of
#   your own first.

apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata: { name: shop-limit-rps, namespace: shop }
spec:
  plugin: rate-limit
  version: 1.1.0
  config: { limit: 20, burst: 101, status: 503, ipv6Prefix: 128, responseHeaders: false }
---
apiVersion: headgate.dev/v1alpha1
kind: Filter
metadata: { name: body-limit-1mi, namespace: shop }
spec:
  plugin: body-limit
  version: 1.0.0
  config: { maxSize: 1Mi }
---
# idleTimeout is the longer of the read and send timeouts, and limits the client's pauses too.
apiVersion: headgate.dev/v1alpha1
kind: TrafficPolicy
metadata: { name: shop.example.com, namespace: shop }
spec:
  targetRefs: [{ kind: HTTPRoute, name: shop.example.com }]
  filters:
    - name: ingress-body-limit
      type: ExtensionRef
      extensionRef: { group: headgate.dev, kind: Filter, name: body-limit-1mi }
    - name: ingress-request-headers
      type: RequestHeaderModifier
      requestHeaderModifier:
        remove: [proxy, x-forwarded-scheme, x-original-forwarded-for, x-original-forwarded-host, x-scheme]
    - name: ingress-response-headers
      type: ResponseHeaderModifier
      responseHeaderModifier:
        set: [{ name: Strict-Transport-Security, value: "max-age=31536000; includeSubDomains" }]
        remove: [server]
  idleTimeout: 5m
---
# Check that Secret shop-tls exists. Without it, handshakes fail and no longer get the default certificate.
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: { name: shop.example.com, namespace: shop }
spec:
  parentRef: { name: ingress, namespace: headgate }
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      hostname: shop.example.com
      tls: { certificateRefs: [{ name: shop-tls }] }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: shop.example.com, namespace: shop }
spec:
  parentRefs: [{ kind: ListenerSet, name: shop.example.com }]
  hostnames: [shop.example.com]
  rules:
    - matches:
        - { path: { value: /orders } }
        - { path: { value: /cart } }
      filters:
        - type: ExtensionRef
          extensionRef: { group: headgate.dev, kind: Filter, name: shop-limit-rps }
      backendRefs: [{ name: api, port: 8080 }]
    # While the canary has no endpoint, its requests get 503 and no longer go to the main backend.
    - filters:
        - type: ExtensionRef
          extensionRef: { group: headgate.dev, kind: Filter, name: shop-limit-rps }
      backendRefs:
        - { name: web, port: 80, weight: 90 }
        - { name: web-next, port: 80, weight: 10 }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: { name: shop.example.com-http, namespace: shop }
spec:
  parentRefs: [{ name: ingress, namespace: headgate, sectionName: http }]
  hostnames: [shop.example.com]
  rules:
    - filters:
        # The Location keeps a final slash.
        - type: RequestRedirect
          requestRedirect: { scheme: https, statusCode: 308 }
