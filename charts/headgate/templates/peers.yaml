{{- with include "headgate.peerPort" . }}
{{- $name := include "headgate.peerName" $ }}
# Its EndpointSlices tell each replica where the others are.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "headgate.selector" $ | nindent 4 }}
  ports:
    # The prefix keeps a service mesh from reading it as HTTP.
    - name: tcp-peers
      port: {{ . }}
      targetPort: peers
{{- include "headgate.certificateSecret" (list $ $name) }}
{{- end }}
