{{/*
The value `ingress` as YAML, or nothing if it is off. References become NAMESPACE/NAME, and the defaults that
`--reuse-values` may have left out are filled in.
*/}}
{{- define "headgate.ingress" -}}
{{- if (.Values.ingress).enabled -}}
{{- $ingress := deepCopy .Values.ingress -}}
{{- $class := dict "name" "nginx" "create" true -}}
{{- $gateway := dict "name" "ingress" "create" true "routeNamespaces" dict "listenerSetNamespaces" dict -}}
{{- range $field, $value := $ingress.class }}{{ $_ := set $class $field $value }}{{ end -}}
{{- range $field, $value := $ingress.gateway }}{{ $_ := set $gateway $field $value }}{{ end -}}
{{- $_ := set $gateway "namespace" ($gateway.namespace | default .Release.Namespace) -}}
{{- $_ = set $ingress "class" $class -}}
{{- $_ = set $ingress "gateway" $gateway -}}

{{- range $field := list "routeNamespaces" "listenerSetNamespaces" -}}
{{- $allowed := get $gateway $field -}}
{{- $_ := set $allowed "from" ($allowed.from | default "All") -}}
{{- if ne (eq $allowed.from "Selector") (hasKey $allowed "selector") -}}
{{- fail (printf "ingress.gateway.%s needs both `from: Selector` and a selector, or neither" $field) -}}
{{- end -}}
{{- end -}}

{{- $namespaces := dict "gateway" $gateway.namespace -}}
{{- range $field := list "existingConfigMap" "defaultCertificate" "defaultBackend" -}}
{{- with get $ingress $field -}}
{{- $key := contains "/" . | ternary . (printf "%s/%s" $gateway.namespace .) -}}
{{- $_ := set $ingress $field $key -}}
{{- $_ = set $namespaces $field (dir $key) -}}
{{- end -}}
{{- end -}}
{{- range $field, $namespace := $namespaces -}}
{{- if and $.Values.watchNamespaces (not (has $namespace $.Values.watchNamespaces)) -}}
{{- fail (printf "ingress.%s is in the namespace %s, which watchNamespaces does not list" $field $namespace) -}}
{{- end -}}
{{- end -}}

{{- if and $ingress.config $ingress.existingConfigMap -}}
{{- fail "ingress.config has no effect beside ingress.existingConfigMap; set only one" -}}
{{- end -}}
{{- if and (not $gateway.create) (or $ingress.defaultCertificate $gateway.parameters $gateway.addresses) -}}
{{- fail "without ingress.gateway.create, set the default certificate, parameters and addresses on your own Gateway" -}}
{{- end -}}
{{- if and (eq ((($gateway.parameters).proxy).mode | toString) "Dedicated") (not (.Values.dedicatedProxies).enabled) -}}
{{- fail "ingress.gateway.parameters.proxy.mode is Dedicated, which needs dedicatedProxies.enabled" -}}
{{- end -}}
{{- toYaml $ingress -}}
{{- end -}}
{{- end -}}

{{/* Of the ConfigMap, the default certificate's Secret and its ReferenceGrant. */}}
{{- define "headgate.ingressName" -}}
{{ include "headgate.uniqueName" . }}-ingress
{{- end -}}

{{/* The flags of `headgate run`, as a YAML list. */}}
{{- define "headgate.ingressArgs" -}}
{{- with $ingress := include "headgate.ingress" . | fromYaml }}
{{- range prepend (.extraClasses | default list) .class.name | uniq }}
- --ingress-class={{ . }}
{{- end }}
- --ingress-gateway={{ .gateway.namespace }}/{{ .gateway.name }}
- --ingress-config={{ .existingConfigMap | default (printf "%s/%s" .gateway.namespace (include "headgate.ingressName" $)) }}
{{- with .defaultBackend }}
- --ingress-default-backend={{ . }}
{{- end }}
{{- range $field, $flag := dict "withoutClass" "without-class" "publishStatus" "status" "snippets" "snippets" "sslPassthrough" "ssl-passthrough" "hostOwnership" "host-ownership" }}
{{- if get $ingress $field }}
- --ingress-{{ $flag }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
