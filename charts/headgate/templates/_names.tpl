{{/* Short enough to leave room for a suffix. */}}
{{- define "headgate.name" -}}
{{- ternary .Release.Name (printf "%s-headgate" .Release.Name) (contains "headgate" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/*
`helm upgrade --reuse-values` renders with the defaults of the chart that was installed. So here and in every other
template, a value that is newer than 0.1.0 may be absent.
*/}}
{{- define "headgate.controllerName" -}}
{{- .Values.controllerName | default "headgate.dev/gateway-controller" -}}
{{- end -}}

{{/* Empty for the default controller name. */}}
{{- define "headgate.controllerHash" -}}
{{- $name := include "headgate.controllerName" . -}}
{{- if ne $name "headgate.dev/gateway-controller" }}{{ sha256sum $name }}{{ end -}}
{{- end -}}

{{/* The controller derives the same name. */}}
{{- define "headgate.leaseName" -}}
headgate{{ with include "headgate.controllerHash" . }}-{{ trunc 16 . }}{{ end }}
{{- end -}}

{{/* For objects outside the release's namespace. Two releases may have one name, but never one controller name. */}}
{{- define "headgate.uniqueName" -}}
{{- with include "headgate.controllerHash" . -}}
{{ include "headgate.name" $ | trunc 46 | trimSuffix "-" }}-{{ trunc 8 . }}
{{- else -}}
{{ include "headgate.name" . }}
{{- end -}}
{{- end -}}

{{/* Of the webhook's Service, Secret and configurations. */}}
{{- define "headgate.webhookName" -}}
{{ include "headgate.uniqueName" . }}-webhook
{{- end -}}

{{/* A label selector for the watched namespaces. */}}
{{- define "headgate.namespaceSelector" -}}
{{- with .Values.watchNamespaces -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: In
    values: {{ uniq . | toJson }}
{{- else -}}
{}
{{- end -}}
{{- end -}}

{{- define "headgate.selector" -}}
app.kubernetes.io/name: headgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "headgate.labels" -}}
{{ include "headgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "headgate.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ include "headgate.imageTag" .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* Helm reads an unquoted number in a values file as a float, and would print 20260101 as 2.0260101e+07. */}}
{{- define "headgate.imageTag" -}}
{{- if kindIs "float64" . -}}
{{- if ge . 9007199254740992.0 }}{{ fail "image.tag has too many digits to be read as a number; put it in quotes" }}{{ end -}}
{{- int64 . -}}
{{- else if not (kindIs "invalid" .) -}}
{{- . -}}
{{- end -}}
{{- end -}}
