# docs/install.md is the guide, and docs/chart.md covers several releases, watched namespaces and GitOps tools.

image:
  # No image is published: build the Dockerfile, push the image, and name it here.
  repository: localhost/headgate
  # Empty means the chart's appVersion. A digest overrides the tag. Quote a tag that looks like a number.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Dedicated proxies need them in their own namespace too.
  pullSecrets: []

# Every replica serves traffic. Only the leader writes status.
replicas: 2
# Proxy threads in each replica. Give each about one CPU at peak.
threads: 2

# A HorizontalPodAutoscaler, which overrides `replicas`. It needs the metrics server.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # The target average CPU use of a replica. Empty means 600m for each thread.
  targetCPU: ""

crds:
  # Install and upgrade Headgate's own CRDs. Uninstalling keeps them and their objects.
  install: true

# A second release in the cluster needs its own controllerName, gatewayClass.name and namespace.
controllerName: headgate.dev/gateway-controller
# Serve only these namespaces, with a Role in each in place of cluster-wide rights. Empty means all.
watchNamespaces: []

# ClusterRoles for the people who use Headgate. docs/roles.md says what each kind allows.
userRoles:
  # Lets the role `view` read routes, Gateways and policies, as `headgate status` and `explain` need.
  view: true
  # Lets `edit` and `admin` write routes, and so claim hosts on every listener that admits their namespace.
  edit: false
  # Also lets `view` read these, which may hold credentials: Filter, Script.
  alsoView: []
  # Also lets `edit` and `admin` write these, which reach beyond a namespace: Gateway, ListenerSet, GatewayParameters,
  # TrafficPolicy, Filter, Script, Upstream, XBackend, ReferenceGrant.
  alsoEdit: []
  # If false, the built-in roles stay as they are, and you bind these roles yourself.
  aggregate: true

gatewayClass:
  create: true
  name: headgate
  # The class's GatewayParameters, such as {name: public}. `namespace` defaults to the release's.
  parametersRef: {}

# The spec of a GatewayParameters, which goes under those of every class and Gateway.
gatewayDefaults: {}

dedicatedProxies:
  # Allows `proxy.mode: Dedicated`. Headgate may then create workloads in every namespace that it watches.
  enabled: false
  # Where the proxies get their configuration from Headgate's Pods. Not from 10000 to 29999.
  port: 9444

# Replicas ask each other for rates, health and errors, so that the page of any one covers them all.
peers:
  enabled: true
  # Mutual TLS, for replicas only. Not from 10000 to 29999. If another value has 9445, the next free port is used.
  port: 9445

# Serves Ingresses as ingress-nginx does. docs/ingress-nginx.md is the guide.
ingress:
  enabled: false
  class:
    name: nginx
    # An IngressClass that belongs to another release, or to none, is left as it is.
    create: true
    # Empty means that of the existing class, or else k8s.io/ingress-nginx for the name nginx and
    # headgate.dev/ingress-controller for any other. Headgate does not read it.
    controller: ""
    # Makes it the class of new Ingresses that name none. A class that is the default already stays so.
    default: false
  # More classes to serve. The chart creates no IngressClass for them.
  extraClasses: []
  # Also serve the Ingresses that name no class.
  withoutClass: false
  # Write the Gateway's address to each Ingress's status. external-dns then moves your DNS records.
  publishStatus: false
  # Allow the snippet annotations, and ssl-passthrough.
  snippets: false
  sslPassthrough: false
  # Give each host to the namespace of its oldest Ingress.
  hostOwnership: false
  # Keys of ingress-nginx's ConfigMap, such as {proxy-body-size: 10m}. A change restarts no Pod.
  config: {}
  # These three are NAMESPACE/NAME, or a name in the Gateway's namespace.
  # A ConfigMap, in place of `config`.
  existingConfigMap: ""
  # A Secret, for hosts that have no certificate. Empty means a self-signed one. The chart adds any ReferenceGrant.
  defaultCertificate: ""
  # A Service, for requests that no path takes.
  defaultBackend: ""
  gateway:
    create: true
    name: ingress
    # Empty means the release's. With watchNamespaces, it must be listed.
    namespace: ""
    # Where Ingresses and routes may come from, and where ListenerSets may. Or {from: Selector, selector: {...}}.
    routeNamespaces:
      from: All
    listenerSetNamespaces:
      from: All
    # As in a Gateway.
    addresses: []
    # The spec of its GatewayParameters, such as {proxy: {mode: Dedicated}}.
    parameters: {}

# The type of the Service that a Gateway gets unless its parameters name one: LoadBalancer, NodePort or ClusterIP.
serviceType: LoadBalancer
# An ExternalName Service, or an XBackend with a hostname, lets its author send the gateway's requests to any host.
allowExternalName: false
# The namespaces that may run Lua scripts in the gateway, or ["*"] for all.
scriptNamespaces: []
# Allow loopback and link-local backends, which can reach Headgate's own Pod and a cloud's metadata service.
allowLocalUpstreams: false

# Networks whose X-Forwarded-For is trusted, and networks that must send a PROXY protocol header.
trustedProxies: []
proxyProtocol: []
# Keep the X-Forwarded-Host of trustedProxies. Turn it on only if they never pass on a client's own.
trustForwardedHost: false
# Overrides for the limits in docs/limits.md, such as {headBytes: 256Ki, idleTimeout: 10m}.
limits: {}

# Plugins in addition to the bundled ones. They are trusted code. Each entry has a name and one of:
#   image: registry.example/plugins:1     its `path` (default /plugins) is copied with the image's own `cp`
#   configMap: stamp-1-0-0                one package, with a key for each file
#   volume: {persistentVolumeClaim: {claimName: plugins}}
plugins: []

webhook:
  # Pins Filters' versions, and rejects invalid objects when they are applied.
  enabled: false
  # Not from 10000 to 29999.
  port: 9443
  # After this long the API server stores the object unchecked.
  timeoutSeconds: 5
  # Such as {kind: ClusterIssuer, name: internal-ca}. Empty means that Headgate manages its own certificate.
  certManagerIssuer: {}

# A JSON line for each request, on standard output.
accessLog: true
# debug, info, warn or error.
logLevel: info
# A label of your choice, such as a commit, which the admin API's /status returns as conf_hash.
confHash: ""

shutdown:
  # How long a terminating replica still accepts connections. It must exceed the time that
  # kube-proxy and your load balancer need to stop sending them.
  drainDelaySeconds: 5
  # How long in-flight requests and streams then get to finish. The Pod's grace period is the sum of both, plus 5.
  drainTimeoutSeconds: 20

metrics:
  # Serves /metrics, /healthz and /readyz. Listeners take their ports from 10000 to 29999.
  port: 9090
  # A headless Service to scrape.
  service:
    create: true
    annotations: {}
  # These three need the Prometheus Operator's CRDs. Give them the labels that your Prometheus selects by.
  serviceMonitor:
    create: false
    interval: 30s
    labels: {}
  # For dedicated proxies.
  podMonitor:
    create: false
    interval: 30s
    labels: {}
  alerts:
    create: false
    labels: {}
  # A ConfigMap, for the sidecar that Grafana's chart runs.
  dashboard:
    create: false
    labels:
      grafana_dashboard: "1"

tracing:
  # An OTLP/HTTP collector, such as http://collector.monitoring:4318. Empty turns tracing off.
  endpoint: ""
  # The fraction of new traces that are sampled.
  ratio: 1

# No CPU limit, because throttling adds latency to every request. The memory limit sets the budget in docs/memory.md.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi

podDisruptionBudget:
  create: true
  maxUnavailable: 1

# Limits the connections into Headgate's own Pods.
networkPolicy:
  create: false
  # The peers that may reach metrics.port. Empty means any.
  metricsFrom: []
  # More ingress rules, such as one for an admin API that is not on loopback.
  extraIngress: []

serviceAccount:
  annotations: {}

# The "restricted" profile. The image runs as user 65532, or as any other that the cluster assigns.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Empty means a preference for different nodes and zones.
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

podLabels: {}
podAnnotations: {}
# Added to `headgate run` and its Pod.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
