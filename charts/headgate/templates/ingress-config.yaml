{{- with include "headgate.ingress" . | fromYaml }}
{{- if not .existingConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headgate.ingressName" $ }}
  namespace: {{ quote .gateway.namespace }}
  labels:
    {{- include "headgate.labels" $ | nindent 4 }}
  annotations:
    {{- /* Its keys may guard paths, and a replica that is stopping would pass its loss on to dedicated proxies. */}}
    {{- include "headgate.keep" $ | nindent 4 }}
{{- with $.Values.ingress.config }}
data:
  {{- range $key, $value := . }}
  {{- /* As JSON, a large number has no exponent. */}}
  {{ quote $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
