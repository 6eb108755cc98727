apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: upstreams.headgate.dev
spec:
  group: headgate.dev
  scope: Namespaced
  names:
    kind: Upstream
    listKind: UpstreamList
    plural: upstreams
    singular: upstream
    categories: [headgate]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Balancer, type: string, jsonPath: .spec.balancer.type }
        - { name: Checks, type: boolean, jsonPath: .spec.healthCheck.enabled }
        - { name: Accepted, type: string, jsonPath: '.status.conditions[?(@.type=="Accepted")].status' }
        - { name: Resolved, type: string, jsonPath: '.status.conditions[?(@.type=="ResolvedRefs")].status' }
        - { name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Accepted")].message' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A backend for routes. A list of servers or a Service, with load balancing and health checks.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.servers) != has(self.service)
                  message: set exactly one of servers and service
              properties:
                servers:
                  description: The servers that share the traffic.
                  type: array
                  minItems: 1
                  maxItems: 1000
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [host, port]
                    properties:
                      host:
                        description: An IP address, or a DNS name. Each resolved address counts as one server.
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: self.matches(r'^(\w[\w-]*\.)*[A-Za-z][\w-]*\.?$') || self.matches(r'^[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*$') || self.matches(r'^((25[0-5]|(2[0-4]|1\d|[1-9])?\d)\.){3}(25[0-5]|(2[0-4]|1\d|[1-9])?\d)$')
                            message: must be an IP address or a DNS name, with no scheme, port or brackets
                      port: { type: integer, format: int32, minimum: 1, maximum: 65535 }
                      weight:
                        description: Its share of the traffic, relative to the other weights. With 0 it keeps only its sessions.
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 1000000
                        default: 1
                      maxFails:
                        description: Consecutive failures that eject the server. With 0 it is never ejected.
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 1000000
                        default: 3
                      failTimeout:
                        description: How long an ejection lasts, such as 10s or 1m30s.
                        type: string
                        maxLength: 28
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        default: 10s
                      backup:
                        description: A backup gets traffic only while no primary server is available.
                        type: boolean
                        default: false
                service:
                  description: A port of a Service in this namespace, whose endpoints are the servers, with their defaults.
                  type: object
                  required: [name, port]
                  properties:
                    name: { type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" }
                    port: { type: integer, format: int32, minimum: 1, maximum: 65535 }
                appProtocol:
                  description: >-
                    The protocol that HTTPRoutes use to reach the servers, as on a Service's port. The default is
                    HTTP/1.1, or the appProtocol of the referenced Service port. HTTP checks use it too. GRPCRoutes
                    always use HTTP/2.
                  type: string
                  enum: [http, kubernetes.io/h2c]
                balancer:
                  description: How a server is chosen for each request or connection.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: (has(self.type) && self.type == 'ConsistentHash') == has(self.hashBy)
                      message: type ConsistentHash needs hashBy, and no other type takes it
                  properties:
                    type:
                      type: string
                      enum: [LeastRequest, WeightedRoundRobin, ConsistentHash]
                      default: LeastRequest
                    hashBy:
                      description: The key for consistent hashing. Traffic without it is balanced by least request.
                      type: object
                      required: [type]
                      x-kubernetes-validations:
                        - rule: (self.type == 'Header' || self.type == 'Cookie') == has(self.name)
                          message: types Header and Cookie need a name, and no other type takes one
                      properties:
                        type:
                          type: string
                          enum: [Header, Cookie, Path, ClientAddress]
                        name:
                          type: string
                          maxLength: 256
                          pattern: ^[A-Za-z0-9!#$%&'*+.^_`|~-]+$
                healthCheck:
                  description: Active health checks, which each replica runs against each server.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: self.type == 'HTTP' || !(has(self.path) || has(self.host) || has(self.expectedStatuses))
                      message: path, host and expectedStatuses need type HTTP
                  properties:
                    enabled: { type: boolean, default: true }
                    type:
                      description: A TCP check passes when it connects, an HTTP check when a GET has an expected status.
                      type: string
                      enum: [TCP, HTTP]
                      default: TCP
                    interval:
                      description: The time between two checks of a server. Less than 100ms counts as 100ms.
                      type: string
                      maxLength: 28
                      pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                      default: 5s
                    timeout:
                      description: A check that takes longer fails. Less than 100ms counts as 100ms.
                      type: string
                      maxLength: 28
                      pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                      default: 2s
                    unhealthyThreshold:
                      description: Consecutive failed checks that mark a server unhealthy.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 100
                      default: 1
                    healthyThreshold:
                      description: Consecutive successful checks that mark a server healthy again.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 100
                      default: 1
                    path:
                      description: The path and query to request. The default is /.
                      type: string
                      maxLength: 1024
                      pattern: ^/[!-~]*$
                    host:
                      description: The Host header. The default is the BackendTLSPolicy's hostname, or the server's host and port.
                      type: string
                      maxLength: 259
                      pattern: ^[A-Za-z0-9_.:\[\]-]+$
                    expectedStatuses:
                      description: The status codes that count as healthy. The default is 200 to 399.
                      type: array
                      minItems: 1
                      maxItems: 32
                      x-kubernetes-list-type: atomic
                      items: { type: integer, format: int32, minimum: 200, maximum: 599 }
            status:
              type: object
              properties:
                conditions:
                  description: Accepted and ResolvedRefs. Health differs between replicas, so it is not recorded here.
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string, maxLength: 316 }
                      status: { type: string, enum: ["True", "False", Unknown] }
                      reason: { type: string, maxLength: 1024 }
                      message: { type: string, maxLength: 32768 }
                      observedGeneration: { type: integer, format: int64, minimum: 0 }
                      lastTransitionTime: { type: string, format: date-time }
