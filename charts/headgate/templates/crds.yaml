{{- /*
definitions/ is a link to the repository's crds/, which `helm package` follows. It has another name because Helm
installs a chart's own crds/ once and never upgrades it.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if not (include "headgate.crdIsForeign" (list $ $crd.metadata.name)) }}
{{- $_ := set $crd.metadata "labels" (include "headgate.labels" $ | fromYaml) }}
{{- /* Deleting a CRD would delete every object of its kind. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- else }}
{{- fail "definitions/ holds no CRD. It must be a symbolic link to crds/: check out with core.symlinks=true, or apply crds/ yourself and set crds.install=false." }}
{{- end }}
{{- end }}
