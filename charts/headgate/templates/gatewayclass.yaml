{{- if .Values.gatewayClass.create }}
{{- if include "headgate.crdsMissing" . }}
{{- fail (printf "\n\nThis cluster does not have the Gateway API's CRDs. Install them, then run this command again:\n\n  %s\n\nOr install Headgate first, with --set gatewayClass.create=false. It then waits for the CRDs." (include "headgate.installCrds" .)) }}
{{- end }}
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ .Values.gatewayClass.name | quote }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
spec:
  controllerName: {{ include "headgate.controllerName" . | quote }}
  {{- with .Values.gatewayClass.parametersRef }}
  {{- $namespace := .namespace | default $.Release.Namespace }}
  {{- if and $.Values.watchNamespaces (not (has $namespace $.Values.watchNamespaces)) }}
  {{- fail (printf "gatewayClass.parametersRef is in the namespace %s, which watchNamespaces does not list" $namespace) }}
  {{- end }}
  parametersRef:
    group: headgate.dev
    kind: GatewayParameters
    name: {{ quote .name }}
    namespace: {{ quote $namespace }}
  {{- end }}
{{- end }}
