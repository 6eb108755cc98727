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
  controllerName: headgate.dev/gateway-controller
{{- end }}
