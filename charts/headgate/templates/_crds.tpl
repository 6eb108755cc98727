{{/*
Not empty if Helm can see a cluster, and that cluster lacks the kind. The lookup distinguishes a cluster from
`helm template`, which knows no CRD and must still render everything. Takes (list $ "GROUP/VERSION/KIND").
*/}}
{{- define "headgate.kindMissing" -}}
{{- if not ((first .).Capabilities.APIVersions.Has (last .)) -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end -}}
{{- end -}}
{{- end -}}

{{- define "headgate.crdsMissing" -}}
{{- include "headgate.kindMissing" (list . "gateway.networking.k8s.io/v1/GatewayClass") -}}
{{- end -}}

{{- define "headgate.installCrds" -}}
kubectl apply --server-side -f https://github.com/kubernetes-sigs/gateway-api/releases/download/{{ index .Chart.Annotations "headgate.dev/gateway-api-version" }}/standard-install.yaml
{{- end -}}

{{/*
Not empty if an object that was looked up belongs to another release, or to none. Helm would refuse to install over it.
Takes (list $ object).
*/}}
{{- define "headgate.isForeign" -}}
{{- $release := (first .).Release -}}
{{- with last . -}}
{{- $owner := .metadata.annotations | default dict -}}
{{- $name := get $owner "meta.helm.sh/release-name" -}}
{{- $namespace := get $owner "meta.helm.sh/release-namespace" -}}
{{- if or (ne $name $release.Name) (ne $namespace $release.Namespace) }}true{{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes (list $ name). */}}
{{- define "headgate.crdIsForeign" -}}
{{- include "headgate.isForeign" (list (first .) (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .))) -}}
{{- end -}}

{{/* The annotations that tell Helm and Argo CD never to delete an object. */}}
{{- define "headgate.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end -}}
