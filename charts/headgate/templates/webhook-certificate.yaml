{{- if .Values.webhook.enabled }}
{{- $name := include "headgate.webhookName" . }}
{{- if .Values.webhook.certManagerIssuer }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  issuerRef:
    {{- toYaml .Values.webhook.certManagerIssuer | nindent 4 }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-tls" $name)) "verbs" (list "list" "watch") }}
{{- include "headgate.role" (list . $name .Release.Namespace (list $rule | toYaml)) }}
{{- else }}
{{- include "headgate.certificateSecret" (list . $name) }}
{{- $resources := list "mutatingwebhookconfigurations" "validatingwebhookconfigurations" }}
{{- $rule := dict "apiGroups" (list "admissionregistration.k8s.io") "resources" $resources "resourceNames" (list $name) "verbs" (list "list" "watch" "patch") }}
{{- include "headgate.role" (list . $name "" (list $rule | toYaml)) }}
{{- end }}
{{- end }}
