{{/* Of the Service that lists the replicas, and of the Secret with the certificate that they show each other. */}}
{{- define "headgate.peerName" -}}
{{ include "headgate.name" . }}-peers
{{- end -}}

{{/* Empty if replicas do not ask each other. They do unless told otherwise, also after --reuse-values. */}}
{{- define "headgate.peerPort" -}}
{{- if ne (toString (.Values.peers).enabled) "false" -}}
{{- $port := (.Values.peers).port | default 9445 | int -}}
{{- $taken := list (int .Values.metrics.port) -}}
{{- if .Values.webhook.enabled }}{{ $taken = append $taken (int .Values.webhook.port) }}{{ end -}}
{{- if (.Values.dedicatedProxies).enabled }}{{ $taken = append $taken (include "headgate.streamPort" . | int) }}{{ end -}}
{{- /* A release may have had the default port for something else before it had peers. */ -}}
{{- if eq $port 9445 -}}
{{- range $taken }}{{ if has $port $taken }}{{ $port = add1 $port | int }}{{ end }}{{ end -}}
{{- end -}}
{{- if has $port $taken -}}
{{- fail (printf "peers.port is %d, which metrics.port, webhook.port or dedicatedProxies.port has too" $port) -}}
{{- end -}}
{{- $port -}}
{{- end -}}
{{- end -}}
