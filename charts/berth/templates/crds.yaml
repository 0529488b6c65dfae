{{- /* Templates, because Helm never upgrades what is in crds/. Kept on uninstall, because deleting a CRD deletes every game. */ -}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if not $crd.metadata }}{{ fail (printf "%s is not a CustomResourceDefinition: %v" $path $crd.Error) }}{{ end }}
{{- $_ := set $crd.metadata "annotations" (merge (dict "helm.sh/resource-policy" "keep") ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
