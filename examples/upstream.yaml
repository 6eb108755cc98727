# One route serves every host under apps.localhost, each from the Upstream named after it. A host with none gets 502.
#   curl 'http://pool.apps.localhost:8080/[1-4]'
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: apps
spec:
  parentRefs:
    - name: demo
      sectionName: http
  hostnames: ["*.apps.localhost"]
  rules:
    - backendRefs:
        - group: headgate.dev
          kind: Upstream
          name: "*"
---
# Two of the demo's backends, weighted 3:1. In a cluster, list your own servers: `run` rejects loopback.
apiVersion: headgate.dev/v1alpha1
kind: Upstream
metadata:
  name: pool.apps.localhost
spec:
  servers:
    - host: localhost
      port: 8801
      weight: 3
    - host: localhost
      port: 8802
      maxFails: 1
      failTimeout: 30s
  balancer:
    type: WeightedRoundRobin
  healthCheck:
    type: HTTP
    path: /healthz
---
# A Service's endpoints, with each user pinned to one of them by consistent hashing.
apiVersion: headgate.dev/v1alpha1
kind: Upstream
metadata:
  name: sticky.apps.localhost
spec:
  service:
    name: hello
    port: 80
  balancer:
    type: ConsistentHash
    hashBy:
      type: Header
      name: X-User
