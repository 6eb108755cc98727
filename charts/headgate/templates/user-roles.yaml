{{- /* The roles for people. docs/roles.md says why each kind is where it is. No role may write a status. */}}
{{- $roles := .Values.userRoles | default dict }}
{{- $standard := "gateway.networking.k8s.io" }}
{{- $experimental := "gateway.networking.x-k8s.io" }}
{{- $resources := dict
  $standard (dict "GatewayClass" "gatewayclasses" "Gateway" "gateways" "ListenerSet" "listenersets" "HTTPRoute" "httproutes" "GRPCRoute" "grpcroutes" "TLSRoute" "tlsroutes" "TCPRoute" "tcproutes" "UDPRoute" "udproutes" "ReferenceGrant" "referencegrants" "BackendTLSPolicy" "backendtlspolicies")
  $experimental (dict "XBackend" "xbackends" "XBackendTrafficPolicy" "xbackendtrafficpolicies")
  "headgate.dev" (dict "Upstream" "upstreams" "Script" "scripts" "Filter" "filters" "GatewayParameters" "gatewayparameters" "TrafficPolicy" "trafficpolicies" "BackendPolicy" "backendpolicies")
}}
{{- if and $roles.alsoEdit (not $roles.edit) }}
{{- fail "userRoles.alsoEdit has no effect alone; set userRoles.edit to true" }}
{{- end }}
{{- $edited := concat (list "HTTPRoute" "GRPCRoute" "TLSRoute" "TCPRoute" "UDPRoute" "BackendTLSPolicy" "BackendPolicy" "XBackendTrafficPolicy") ($roles.alsoEdit | default list) }}
{{- $viewed := $roles.alsoView | default list }}
{{- range $kinds := values $resources }}
{{- $viewed = concat $viewed (without (keys $kinds) "Filter" "Script") }}
{{- end }}

{{- /* The kinds that each role may write. Each is complete, so that it can also be bound by itself. */}}
{{- $written := dict }}
{{- if dig "view" true $roles }}{{ $_ := set $written "view" list }}{{ end }}
{{- if $roles.edit }}
{{- $_ := set $written "edit" $edited }}
{{- $_ := set $written "admin" (append $edited "ReferenceGrant") }}
{{- end }}
{{- range $role, $writes := $written }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "headgate.uniqueName" $ }}-{{ $role }}
  labels:
    {{- include "headgate.labels" $ | nindent 4 }}
    app.kubernetes.io/component: user-role
    {{- if dig "aggregate" true $roles }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- end }}
rules:
  {{- range $verbs, $kinds := dict "get, list, watch" (concat $viewed $writes) "create, update, patch, delete, deletecollection" $writes }}
  {{- range $group, $plurals := $resources }}
  {{- $granted := list }}
  {{- range $kind, $plural := $plurals }}{{ if has $kind $kinds }}{{ $granted = append $granted $plural }}{{ end }}{{ end }}
  {{- with $granted }}
  - apiGroups: [{{ $group }}]
    resources: [{{ join ", " . }}]
    verbs: [{{ $verbs }}]
  {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
