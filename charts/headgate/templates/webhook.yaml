{{- if .Values.webhook.enabled }}
{{- $name := printf "%s-webhook" (include "headgate.name" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "headgate.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
{{- range $step, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "headgate.labels" $ | nindent 4 }}
  {{- if $.Values.webhook.certManagerIssuer }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: {{ $step }}.headgate.dev
    admissionReviewVersions: [v1]
    # Plugins are told of a dry run.
    sideEffects: NoneOnDryRun
    # What slips past is caught by the controller, and fails closed.
    failurePolicy: Ignore
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    # caBundle is left out, so that an upgrade keeps the one that was written in.
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: /{{ $step }}
    rules:
      # "*" takes in no subresource, so a write of status never waits for the webhook.
      - apiGroups: [gateway.networking.k8s.io, headgate.dev]
        apiVersions: ["*"]
        resources: ["*"]
        operations: [CREATE, UPDATE]
        scope: Namespaced
{{- end }}
{{- end }}
