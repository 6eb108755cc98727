{{- /* Like any other Gateway, this one outlives the release with its address. So does what it refers to. */}}
{{- $ingress := include "headgate.ingress" . | fromYaml }}
{{- if ($ingress.gateway).create }}
{{- if include "headgate.crdsMissing" . }}
{{- fail (printf "\n\nThe Gateway for Ingresses needs the Gateway API's CRDs. Install them, then run this command again:\n\n  %s" (include "headgate.installCrds" .)) }}
{{- end }}
{{- $gateway := $ingress.gateway }}
{{- $name := include "headgate.ingressName" . }}
{{- $certificate := $ingress.defaultCertificate | default (printf "%s/%s" $gateway.namespace $name) }}
{{- $shared := dict "labels" (include "headgate.labels" . | fromYaml) "annotations" (include "headgate.keep" . | fromYaml) }}
{{- $metadata := merge (pick $gateway "name" "namespace") $shared }}
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  gatewayClassName: {{ quote .Values.gatewayClass.name }}
  {{- with $gateway.addresses }}
  addresses:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if $gateway.parameters }}
  infrastructure:
    parametersRef: {group: headgate.dev, kind: GatewayParameters, name: {{ quote $gateway.name }}}
  {{- end }}
  {{- if not (include "headgate.kindMissing" (list . "gateway.networking.k8s.io/v1/ListenerSet")) }}
  allowedListeners:
    namespaces: {{ toJson $gateway.listenerSetNamespaces }}
  {{- end }}
  listeners:
    - name: http
      protocol: HTTP
      port: 80
      allowedRoutes:
        namespaces: {{ toJson $gateway.routeNamespaces }}
    - name: https
      protocol: HTTPS
      port: 443
      allowedRoutes:
        namespaces: {{ toJson $gateway.routeNamespaces }}
      tls:
        mode: Terminate
        certificateRefs:
          - {group: "", kind: Secret, namespace: {{ dir $certificate | quote }}, name: {{ base $certificate | quote }}}

{{- with $gateway.parameters }}
{{- $metadata = deepCopy $metadata }}
{{- if include "headgate.kindMissing" (list $ "headgate.dev/v1alpha1/GatewayParameters") }}
{{- /* Helm cannot create an object along with its CRD. A hook comes later, and the next upgrade adopts what it made. */}}
{{- $_ := merge $metadata.annotations (dict "helm.sh/hook" "post-install,post-upgrade" "meta.helm.sh/release-name" $.Release.Name "meta.helm.sh/release-namespace" $.Release.Namespace) }}
{{- end }}
---
apiVersion: headgate.dev/v1alpha1
kind: GatewayParameters
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- toYaml . | nindent 2 }}
{{- end }}

{{- if not $ingress.defaultCertificate }}
{{- $data := (lookup "v1" "Secret" $gateway.namespace $name).data }}
{{- if not $data }}
{{- $pair := genSelfSignedCert "Headgate default certificate" nil (list "ingress.local") 3650 }}
{{- $data = dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- merge (dict "name" $name "namespace" $gateway.namespace) $shared | toYaml | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- else if ne (dir $certificate) $gateway.namespace }}
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  {{- merge (dict "name" $name "namespace" (dir $certificate)) $shared | toYaml | nindent 2 }}
spec:
  from:
    - {group: gateway.networking.k8s.io, kind: Gateway, namespace: {{ quote $gateway.namespace }}}
  to:
    - {group: "", kind: Secret, name: {{ base $certificate | quote }}}
{{- end }}
{{- end }}
