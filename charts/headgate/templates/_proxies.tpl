{{/* Of the Service by which dedicated proxies reach Headgate, and of the Secret with its certificate. */}}
{{- define "headgate.streamName" -}}
{{ include "headgate.name" . }}-proxies
{{- end -}}

{{- define "headgate.streamPort" -}}
{{- $port := .Values.dedicatedProxies.port | default 9444 | int -}}
{{- if or (eq $port (int .Values.metrics.port)) (and .Values.webhook.enabled (eq $port (int .Values.webhook.port))) -}}
{{- fail (printf "dedicatedProxies.port is %d, which metrics.port or webhook.port has too" $port) -}}
{{- end -}}
{{- $port -}}
{{- end -}}

{{- define "headgate.proxySelector" -}}
app.kubernetes.io/name: headgate-proxy
{{- end -}}

{{/* The JSON of --gateway-defaults, or nothing. */}}
{{- define "headgate.gatewayDefaults" -}}
{{- $defaults := .Values.gatewayDefaults | default dict | deepCopy -}}
{{- if (.Values.dedicatedProxies).enabled -}}
{{- $proxy := dict "image" (include "headgate.image" .) "imagePullPolicy" .Values.image.pullPolicy -}}
{{- with .Values.image.pullSecrets }}{{ $_ := set $proxy "imagePullSecrets" . }}{{ end -}}
{{- range $field, $value := $defaults.proxy }}{{ $_ := set $proxy $field $value }}{{ end -}}
{{- $_ := set $defaults "proxy" $proxy -}}
{{- else if eq (($defaults.proxy).mode | toString) "Dedicated" -}}
{{- fail "gatewayDefaults.proxy.mode is Dedicated, which needs dedicatedProxies.enabled" -}}
{{- end -}}
{{- /* The kubelet would expand $(NAME) and $$ in an argument. */ -}}
{{- with $defaults }}{{ toJson . | replace "$" "\\u0024" }}{{ end -}}
{{- end -}}
