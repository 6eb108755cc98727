{{- /* What Headgate needs across the cluster, whatever it watches. */}}
{{- define "headgate.clusterRules" }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gatewayclasses/status]
  verbs: [patch]
# The labels that listeners select routes by.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [certificates.k8s.io]
  resources: [clustertrustbundles]
  verbs: [list, watch]
# Which Gateway API kinds, versions and status fields the cluster has.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
# To find another release with the same controller name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
{{- if (.Values.dedicatedProxies).enabled }}
# To learn which Gateway a proxy belongs to.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}
{{- end }}

{{- /* What it needs in each namespace that it watches. */}}
{{- define "headgate.watchRules" }}
{{- $standard := list "gateways" "listenersets" "httproutes" "grpcroutes" "tlsroutes" "tcproutes" "udproutes" "backendtlspolicies" }}
{{- $own := list "upstreams" "scripts" "filters" "trafficpolicies" "backendpolicies" }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [{{ join ", " $standard }}, referencegrants]
  verbs: [list, watch]
- apiGroups: [headgate.dev]
  resources: [{{ join ", " $own }}, gatewayparameters]
  verbs: [list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [{{ join "/status, " $standard }}/status]
  verbs: [patch]
- apiGroups: [headgate.dev]
  resources: [{{ join "/status, " $own }}/status]
  verbs: [patch]
- apiGroups: [gateway.networking.x-k8s.io]
  resources: [xbackends, xbackendtrafficpolicies]
  verbs: [list, watch]
- apiGroups: [gateway.networking.x-k8s.io]
  resources: [xbackends/status, xbackendtrafficpolicies/status]
  verbs: [patch]
{{- if (.Values.ingress).enabled }}
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [list, watch]
{{- if .Values.ingress.publishStatus }}
- apiGroups: [networking.k8s.io]
  resources: [ingresses/status]
  verbs: [patch]
{{- end }}
{{- end }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# Backends. Pods are read only in a namespace where a route uses an XBackend that selects them.
- apiGroups: [""]
  resources: [services, pods]
  verbs: [list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
# Certificates and CA bundles.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch]
{{- if (.Values.dedicatedProxies).enabled }}
# A proxy's report of its ports is stored on its Pod.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
# The objects of a Gateway's own proxies.
{{- range $group, $resources := dict "" "services, serviceaccounts, configmaps" "apps" "deployments, daemonsets" "autoscaling" "horizontalpodautoscalers" "policy" "poddisruptionbudgets" }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ $resources }}]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- end }}
{{- end }}

{{- /* What it needs in its own namespace. */}}
{{- define "headgate.ownRules" }}
# Leader election. RBAC cannot limit `create` by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "headgate.leaseName" . }}]
  verbs: [get, list, watch, update]
# One Service for each Gateway that the embedded proxy serves.
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch, create, patch, delete]
# Their slices say in which zone each replica runs.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
{{- end }}

{{- $name := include "headgate.uniqueName" . }}
{{- $clusterRules := include "headgate.clusterRules" . }}
{{- $watchRules := include "headgate.watchRules" . }}
{{- range .Values.watchNamespaces | default list | uniq }}
{{- include "headgate.role" (list $ (printf "%s-watch" $name) . $watchRules) }}
{{- else }}
{{- $clusterRules = print $clusterRules $watchRules }}
{{- end }}
{{- include "headgate.role" (list . $name "" $clusterRules) }}
{{- include "headgate.role" (list . (include "headgate.name" .) .Release.Namespace (include "headgate.ownRules" .)) }}
