{{- with (include "headgate.ingress" . | fromYaml).class }}
{{- $existing := lookup "networking.k8s.io/v1" "IngressClass" "" .name }}
{{- if and .create (not (include "headgate.isForeign" (list $ $existing))) }}
{{- $defaultMark := "ingressclass.kubernetes.io/is-default-class" }}
{{- /* The controller cannot be changed, and ingress-nginx serves only a class that names it. So it can come back. */}}
{{- $controller := eq .name "nginx" | ternary "k8s.io/ingress-nginx" "headgate.dev/ingress-controller" }}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ quote .name }}
  labels:
    {{- include "headgate.labels" $ | nindent 4 }}
  annotations:
    {{- /* After a roll back, ingress-nginx would stop serving without it. */}}
    {{- include "headgate.keep" $ | nindent 4 }}
    {{- if or .default (eq (dig "metadata" "annotations" $defaultMark "" $existing) "true") }}
    {{ $defaultMark }}: "true"
    {{- end }}
spec:
  controller: {{ .controller | default (dig "spec" "controller" $controller $existing) | quote }}
{{- end }}
{{- end }}
