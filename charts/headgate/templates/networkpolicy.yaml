{{- if (.Values.networkPolicy).create }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "headgate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "headgate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headgate.selector" . | nindent 6 }}
  # Egress stays open, because a route may name any backend.
  policyTypes: [Ingress]
  ingress:
    # The target ports of Gateways' Services.
    - ports:
        - {protocol: TCP, port: 10000, endPort: 29999}
        - {protocol: UDP, port: 10000, endPort: 29999}
    - ports:
        - {protocol: TCP, port: {{ .Values.metrics.port }}}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if .Values.webhook.enabled }}
    # No selector can name the API server.
    - ports:
        - {protocol: TCP, port: {{ .Values.webhook.port }}}
    {{- end }}
    {{- if (.Values.dedicatedProxies).enabled }}
    - ports:
        - {protocol: TCP, port: {{ include "headgate.streamPort" . }}}
      from:
        - namespaceSelector:
            {{- include "headgate.namespaceSelector" . | nindent 12 }}
          podSelector:
            matchLabels:
              {{- include "headgate.proxySelector" . | nindent 14 }}
    {{- end }}
    {{- with include "headgate.peerPort" . }}
    - ports:
        - {protocol: TCP, port: {{ . }}}
      from:
        - podSelector:
            matchLabels:
              {{- include "headgate.selector" $ | nindent 14 }}
    {{- end }}
    {{- with .Values.networkPolicy.extraIngress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
