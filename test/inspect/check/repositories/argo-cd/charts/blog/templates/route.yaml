{{- if .Values.host }}
apiVersion: gateway.networking.k8s.io/v1
kind: {{ .Values.kind }}
metadata:
  name: {{ .Release.Name }}
{{- end }}
