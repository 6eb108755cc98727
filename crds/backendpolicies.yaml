apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backendpolicies.headgate.dev
  labels:
    gateway.networking.k8s.io/policy: Direct
spec:
  group: headgate.dev
  scope: Namespaced
  names:
    kind: BackendPolicy
    listKind: BackendPolicyList
    plural: backendpolicies
    singular: backendpolicy
    categories: [headgate]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Kind, type: string, jsonPath: ".spec.targetRefs[0].kind" }
        - { name: Target, type: string, jsonPath: ".spec.targetRefs[0].name" }
        - { name: Max requests, type: integer, jsonPath: .spec.maxRequests }
        - { name: Accepted, type: string, jsonPath: '.status.ancestors[0].conditions[?(@.type=="Accepted")].status' }
        - { name: Reason, type: string, jsonPath: '.status.ancestors[0].conditions[?(@.type=="Accepted")].reason' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Protects a backend with a limit on concurrent requests, slow start, ejection and a choice of balancer.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [targetRefs]
              x-kubernetes-validations:
                - rule: has(self.maxRequests) || !(has(self.maxQueued) || has(self.queueTimeout))
                  message: maxQueued and queueTimeout need maxRequests
              properties:
                targetRefs:
                  description: >-
                    Backends in this namespace. A policy on a port takes precedence over one on its Service, and one on
                    an Upstream over those on the Service that it wraps. Of two on one target, the older applies.
                  type: array
                  minItems: 1
                  maxItems: 16
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [kind, name]
                    x-kubernetes-validations:
                      - rule: "self.group == (self.kind == 'Service' ? '' : self.kind == 'Upstream' ? 'headgate.dev' : 'gateway.networking.x-k8s.io')"
                        message: group must be empty for a Service, headgate.dev for an Upstream, and gateway.networking.x-k8s.io for an XBackend
                      - rule: self.kind == 'Service' || !has(self.sectionName)
                        message: only a Service takes a sectionName
                    properties:
                      group: { type: string, maxLength: 253, default: "" }
                      kind: { type: string, enum: [Service, Upstream, XBackend] }
                      name: { type: string, maxLength: 253, pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$" }
                      sectionName:
                        description: The name of one of the Service's ports. Without it, the policy applies to each port.
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                maxRequests:
                  description: >-
                    The most requests that one replica has in flight to all endpoints of one Service port, Upstream or
                    XBackend together. WebSockets and TCP connections count; health checks and UDP flows do not. The
                    default is no limit.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 1000000
                maxQueued:
                  description: How many more may wait. Any beyond that get 503 at once. The default is 100.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 100000
                queueTimeout:
                  description: How long a request may wait before it gets 503. The default is 1s.
                  type: string
                  maxLength: 28
                  pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                slowStart:
                  description: >-
                    Raises a new or recovered endpoint's weight linearly from a tenth. An endpoint that is alone in its
                    zone, or that a proxy finds when it starts, gets its full share at once.
                  type: object
                  required: [duration]
                  properties:
                    duration:
                      description: How long it takes to reach its full share, such as 30s.
                      type: string
                      maxLength: 28
                      pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                ejection:
                  description: When an endpoint that keeps failing stops getting traffic.
                  type: object
                  properties:
                    statuses:
                      description: Statuses that count as failures too. They never eject the last usable endpoint.
                      type: array
                      minItems: 1
                      maxItems: 32
                      x-kubernetes-list-type: set
                      items: { type: integer, format: int32, minimum: 400, maximum: 599 }
                    maxFails:
                      description: >-
                        Consecutive failures that eject an endpoint. With 0 none is ejected. The default is 3, or what
                        an Upstream's server says.
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 1000000
                    failTimeout:
                      description: How long an ejection lasts. The default is 10s, or what an Upstream's server says.
                      type: string
                      maxLength: 28
                      pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                balancer:
                  description: How an endpoint is chosen for each request or connection, as in an Upstream.
                  type: object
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
            status:
              type: object
              properties:
                ancestors:
                  description: One entry for each Gateway that carries the targets' traffic, and for each target that gets none.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [ancestorRef, controllerName]
                    properties:
                      ancestorRef:
                        type: object
                        required: [name]
                        properties:
                          group: { type: string, maxLength: 253 }
                          kind: { type: string, maxLength: 63 }
                          namespace: { type: string, maxLength: 63 }
                          name: { type: string, maxLength: 253 }
                          sectionName: { type: string, maxLength: 253 }
                      controllerName: { type: string, maxLength: 253 }
                      conditions:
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
