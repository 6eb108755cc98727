{{/*
Not empty if Helm can see a cluster, and that cluster lacks the Gateway API. The lookup distinguishes a cluster
from `helm template`, which knows no CRD and must still render everything.
*/}}
{{- define "headgate.crdsMissing" -}}
{{- if not (.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass") -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end -}}
{{- end -}}
{{- end -}}

{{- define "headgate.installCrds" -}}
kubectl apply --server-side -f https://github.com/kubernetes-sigs/gateway-api/releases/download/{{ index .Chart.Annotations "headgate.dev/gateway-api-version" }}/standard-install.yaml
{{- end -}}

{{/*
Not empty if the cluster has the CRD of this name and it belongs to another release, or to none. Helm would refuse to
install over it. Takes (list $ name).
*/}}
{{- define "headgate.crdIsForeign" -}}
{{- $release := (first .).Release -}}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .) -}}
{{- $owner := .metadata.annotations | default dict -}}
{{- $name := get $owner "meta.helm.sh/release-name" -}}
{{- $namespace := get $owner "meta.helm.sh/release-namespace" -}}
{{- if or (ne $name $release.Name) (ne $namespace $release.Namespace) }}true{{ end -}}
{{- end -}}
{{- end -}}
