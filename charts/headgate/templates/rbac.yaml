{{- $name := include "headgate.name" . }}
{{- $own := list "upstreams" "scripts" "filters" }}
{{- $withStatus := list "gatewayclasses" "gateways" "listenersets" "httproutes" "grpcroutes" "tlsroutes" "tcproutes" "udproutes" "backendtlspolicies" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      {{- range $withStatus }}
      - {{ . }}
      {{- end }}
      - referencegrants
    verbs: [list, watch]
  - apiGroups: [headgate.dev]
    resources:
      {{- range $own }}
      - {{ . }}
      {{- end }}
    verbs: [list, watch]
  # Events and status are the only writes outside Headgate's own namespace.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [gateway.networking.k8s.io]
    resources:
      {{- range $withStatus }}
      - {{ . }}/status
      {{- end }}
    verbs: [patch]
  - apiGroups: [headgate.dev]
    resources:
      {{- range $own }}
      - {{ . }}/status
      {{- end }}
    verbs: [patch]
  # Backends, and the namespace labels that listeners select routes by.
  - apiGroups: [""]
    resources: [services, namespaces]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # Certificates and CA bundles, which a Gateway or a policy may keep in any namespace.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [clustertrustbundles]
    verbs: [list, watch]
  # Which Gateway API kinds, versions and status fields the cluster has.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
rules:
  # Leader election. RBAC cannot limit `create` by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [headgate]
    verbs: [get, list, watch, update]
  # One Service for each Gateway.
  - apiGroups: [""]
    resources: [services]
    verbs: [create, patch, delete]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "headgate.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
