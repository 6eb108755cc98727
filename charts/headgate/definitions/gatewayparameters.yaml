apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gatewayparameters.headgate.dev
spec:
  group: headgate.dev
  scope: Namespaced
  names:
    kind: GatewayParameters
    listKind: GatewayParametersList
    plural: gatewayparameters
    singular: gatewayparameters
    categories: [headgate]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Mode, type: string, jsonPath: .spec.proxy.mode }
        - { name: Service, type: string, jsonPath: .spec.service.type }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: >-
            Settings for Gateways, named by a GatewayClass's parametersRef or a Gateway's infrastructure.parametersRef.
            A Gateway's fields go over its class's. Problems show in the status of whatever names it.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              properties:
                proxy:
                  description: Which proxies serve the Gateway. All but mode and addressOverlap are for Dedicated.
                  type: object
                  properties:
                    mode:
                      description: Shared is the proxy in Headgate's own Pods. Dedicated gives the Gateway its own.
                      type: string
                      enum: [Shared, Dedicated]
                    addressOverlap:
                      description: After a change of mode, how long the old address goes on serving. 1h by default.
                      type: string
                      pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                    replicas:
                      description: 2 by default. It cancels the autoscaling of the class or the chart.
                      type: integer
                      format: int32
                      minimum: 0
                    autoscaling:
                      description: A HorizontalPodAutoscaler, in place of replicas.
                      type: object
                      required: [maxReplicas]
                      properties:
                        minReplicas: { description: 2 by default., type: integer, format: int32, minimum: 1 }
                        maxReplicas: { type: integer, format: int32, minimum: 1 }
                        targetCPUUtilizationPercentage:
                          description: Of the CPU request. 70 by default.
                          type: integer
                          format: int32
                          minimum: 1
                    threads:
                      description: Proxy threads in each Pod. 1 by default.
                      type: integer
                      minimum: 1
                      maximum: 256
                    resources:
                      description: As in a container.
                      type: object
                      properties:
                        requests:
                          type: object
                          additionalProperties: { x-kubernetes-int-or-string: true }
                        limits:
                          type: object
                          additionalProperties: { x-kubernetes-int-or-string: true }
                    nodeSelector:
                      description: As in a Pod.
                      type: object
                      additionalProperties: { type: string }
                    tolerations:
                      description: As in a Pod.
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    affinity:
                      description: As in a Pod.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    topologySpreadConstraints:
                      description: As in a Pod. One without a labelSelector selects the Gateway's proxies.
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    disruptionBudget:
                      description: A PodDisruptionBudget with one of these fields. By default, maxUnavailable is 1.
                      type: object
                      properties:
                        enabled: { type: boolean }
                        minAvailable: { x-kubernetes-int-or-string: true }
                        maxUnavailable: { x-kubernetes-int-or-string: true }
                    daemonSet:
                      description: Only for a class. Runs a proxy on every selected node, in place of a Deployment.
                      type: object
                      properties:
                        hostPorts:
                          description: The listeners' ports that are opened on the node. 80 and 443 by default.
                          type: array
                          maxItems: 64
                          items: { type: integer, minimum: 1, maximum: 65535 }
                    image:
                      description: Only for a class. The chart sets it to Headgate's own.
                      type: string
                      minLength: 1
                    imagePullPolicy:
                      description: Only for a class.
                      type: string
                      enum: [Always, IfNotPresent, Never]
                    imagePullSecrets:
                      description: Only for a class. The Secrets must be in the Gateway's namespace.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: { type: string }
                    env:
                      description: Only for a class. As in a container.
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    volumes:
                      description: Only for a class. As in a Pod.
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    volumeMounts:
                      description: Only for a class. As in a container.
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    priorityClassName:
                      description: Only for a class.
                      type: string
                    securityContext:
                      description: Only for a class. Its fields go over those of the container's default.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    podSecurityContext:
                      description: Only for a class. Its fields go over those of the Pod's default.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    allowDefaultRouteSecrets:
                      description: >-
                        Only for a class. Lets a route that is attached only by useDefaultGateways bring the Secrets
                        of its Filters and BackendTLSPolicies to the proxies of a Gateway in another namespace.
                      type: boolean
                service:
                  description: The Gateway's Service. The fields are those of a Service.
                  type: object
                  properties:
                    type: { type: string, enum: [LoadBalancer, NodePort, ClusterIP] }
                    loadBalancerClass:
                      description: It cannot change while the Service is a LoadBalancer.
                      type: string
                      minLength: 1
                    externalTrafficPolicy: { type: string, enum: [Cluster, Local] }
                    ipFamilyPolicy: { type: string, enum: [SingleStack, PreferDualStack, RequireDualStack] }
                    ipFamilies:
                      description: The first cannot change.
                      type: array
                      minItems: 1
                      maxItems: 2
                      x-kubernetes-list-type: set
                      items: { type: string, enum: [IPv4, IPv6] }
                    loadBalancerSourceRanges:
                      type: array
                      items: { type: string }
                    allocateLoadBalancerNodePorts: { type: boolean }
                    ports:
                      description: Fixed node ports, by the port of a listener.
                      type: array
                      items:
                        type: object
                        required: [port, nodePort]
                        properties:
                          port: { type: integer, minimum: 1, maximum: 65535 }
                          protocol: { description: TCP by default., type: string, enum: [TCP, UDP] }
                          nodePort: { type: integer, minimum: 1, maximum: 65535 }
                    labels:
                      type: object
                      additionalProperties: { type: string }
                    annotations:
                      type: object
                      additionalProperties: { type: string }
                clients:
                  description: Who stands in front of the Gateway. A field that is set replaces the flag of that name.
                  type: object
                  properties:
                    trustedProxies:
                      description: The networks whose X-Forwarded-For is trusted, such as 10.0.0.0/8.
                      type: array
                      maxItems: 1024
                      items: { type: string, maxLength: 64 }
                    trustForwardedHost:
                      description: Also keep the X-Forwarded-Host of the trusted proxies.
                      type: boolean
                    proxyProtocol:
                      description: The networks whose connections must begin with a PROXY protocol header.
                      type: array
                      maxItems: 1024
                      items: { type: string, maxLength: 64 }
                tls:
                  description: What the listeners that terminate TLS accept.
                  type: object
                  properties:
                    minVersion: { description: '"1.2" by default.', type: string, enum: ["1.2", "1.3"] }
                    maxVersion: { description: '"1.3" by default.', type: string, enum: ["1.2", "1.3"] }
                    ciphers:
                      description: OpenSSL's names, best first. By default, only those with forward secrecy.
                      type: array
                      minItems: 1
                      maxItems: 64
                      items: { type: string, maxLength: 64 }
                accessLog:
                  type: object
                  properties:
                    enabled:
                      description: By default, as the flag --access-log says.
                      type: boolean
                    fields:
                      description: The fields of each line, in place of the default ones.
                      type: array
                      minItems: 1
                      maxItems: 64
                      x-kubernetes-list-type: set
                      items: { type: string, maxLength: 64 }
                    requestHeaders:
                      description: Names of request headers to log.
                      type: array
                      maxItems: 32
                      items: { type: string, maxLength: 256 }
                    responseHeaders:
                      description: Names of response headers to log.
                      type: array
                      maxItems: 32
                      items: { type: string, maxLength: 256 }
