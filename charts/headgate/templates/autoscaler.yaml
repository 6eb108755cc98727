{{- with .Values.autoscaling }}
{{- if .enabled }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "headgate.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" $ | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "headgate.name" $ }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    # An absolute value, not utilization: a replica's capacity depends on its threads, not on its CPU request.
    - type: Resource
      resource:
        name: cpu
        target:
          type: AverageValue
          averageValue: {{ .targetCPU | default (printf "%dm" (mul $.Values.threads 600)) | quote }}
{{- end }}
{{- end }}
