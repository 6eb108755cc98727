{{- $name := include "headgate.name" . }}
{{- $common := include "headgate.labels" . | fromYaml }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .create }}
{{- if not $.Values.metrics.service.create }}
{{- fail "metrics.serviceMonitor.create needs metrics.service.create" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $common .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "headgate.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      # Otherwise the Pod's namespace would overwrite each route's namespace label.
      honorLabels: true
{{- end }}
{{- end }}
{{- with .Values.metrics.podMonitor }}
{{- if .create }}
{{- if not ($.Values.dedicatedProxies).enabled }}
{{- fail "metrics.podMonitor.create is for dedicated proxies, and needs dedicatedProxies.enabled" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "headgate.streamName" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $common (.labels | default dict) | toYaml | nindent 4 }}
spec:
  namespaceSelector:
    {{- with $.Values.watchNamespaces }}
    matchNames: {{ uniq . | toJson }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      {{- include "headgate.proxySelector" $ | nindent 6 }}
  podTargetLabels: [gateway.networking.k8s.io/gateway-name]
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval | default "30s" }}
      honorLabels: true
      # Every release's proxies have the label. This annotation tells them apart, and is absent for the default name.
      relabelings:
        - action: keep
          sourceLabels: [__meta_kubernetes_pod_annotation_headgate_dev_controller]
          regex: {{ if include "headgate.controllerHash" $ }}{{ regexQuoteMeta $.Values.controllerName | quote }}{{ else }}"^$"{{ end }}
{{- end }}
{{- end }}
{{- with .Values.metrics.alerts }}
{{- if .create }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $common .labels | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .create }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headgate.name" $ | trunc 53 | trimSuffix "-" }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $common .labels | toYaml | nindent 4 }}
data:
  headgate.json: {{ $.Files.Get "dashboard.json" | quote }}
{{- end }}
{{- end }}
