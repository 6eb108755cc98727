{{- /*
definitions/ is a copy of the repository's crds/, which `npm run schemas` refreshes. It has another name because Helm
installs a chart's own crds/ once and never upgrades it.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if not (include "headgate.crdIsForeign" (list $ $crd.metadata.name)) }}
{{- $_ := set $crd.metadata "labels" (merge (include "headgate.labels" $ | fromYaml) ($crd.metadata.labels | default dict)) }}
{{- /* Deleting a CRD would delete every object of its kind. */}}
{{- $_ := set $crd.metadata "annotations" (include "headgate.keep" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
