{{/*
A role and its binding to Headgate's ServiceAccount. Takes (list $ name namespace rules), where the rules are YAML text.
An empty namespace makes a ClusterRole.
*/}}
{{- define "headgate.role" -}}
{{- $root := index . 0 }}
{{- $name := index . 1 }}
{{- $namespace := index . 2 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "headgate.labels" $root | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- index . 3 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "headgate.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}

{{/* A Secret that Headgate keeps a certificate in, and the rights to do so. Takes (list $ name). */}}
{{- define "headgate.certificateSecret" -}}
{{- $root := first . }}
{{- $name := last . }}
---
# Headgate fills it in. The chart creates it because RBAC cannot limit `create` by name.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" $root | nindent 4 }}
type: Opaque
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $name) "verbs" (list "get" "list" "watch" "patch") }}
{{- include "headgate.role" (list $root $name $root.Release.Namespace (list $rule | toYaml)) }}
{{- end }}
