{{/* What `plugins` adds to the Pod. Each entry is a volume of its own under /plugins. */}}
{{- define "headgate.plugins" -}}
{{- $volumes := list }}
{{- $mounts := list }}
{{- $copiers := list }}
{{- range .Values.plugins }}
{{- $name := printf "plugins-%s" .name }}
{{- $source := .volume | default (dict "emptyDir" dict) }}
{{- if .configMap }}
{{- $source = dict "configMap" (dict "name" .configMap) }}
{{- end }}
{{- $volumes = append $volumes (merge (dict "name" $name) $source) }}
{{- $mounts = append $mounts (dict "name" $name "mountPath" (printf "/plugins/%s" .name) "readOnly" true) }}
{{- if .image }}
{{- $user := ternary dict (dict "runAsUser" 65532) (hasKey $.Values.podSecurityContext "runAsUser") }}
{{- $copiers = append $copiers (dict
  "name" $name
  "image" .image
  "imagePullPolicy" $.Values.image.pullPolicy
  "command" (list "cp" "-R" (printf "%s/." (.path | default "/plugins")) "/headgate-plugins")
  "volumeMounts" (list (dict "name" $name "mountPath" "/headgate-plugins"))
  "resources" $.Values.resources
  "securityContext" (mergeOverwrite $user $.Values.securityContext)
) }}
{{- end }}
{{- end }}
{{- dict "volumes" $volumes "volumeMounts" $mounts "initContainers" $copiers | toYaml }}
{{- end }}
