{{- if (.Values.dedicatedProxies).enabled }}
{{- $name := include "headgate.streamName" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
spec:
  type: ClusterIP
  selector:
    {{- include "headgate.selector" . | nindent 4 }}
  # Proxies dial the first port. It is fixed, so that a change of dedicatedProxies.port rolls none of them.
  ports:
    - name: proxies
      port: 9444
      targetPort: proxies
{{- include "headgate.certificateSecret" (list . $name) }}
{{- end }}
