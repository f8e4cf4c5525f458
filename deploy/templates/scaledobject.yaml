{{- define "plimsoll.objects.scaledobject" -}}
{{- if include "plimsoll.controllers" . | splitList "," | has "scaledobject" -}}

{{- /* Helm refuses to adopt a CRD that KEDA installed, and that one serves as well. */ -}}
{{- range list "scaledobjects" "triggerauthentications" "clustertriggerauthentications" -}}
  {{- if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (print . ".keda.sh")) -}}
    {{ include "plimsoll.file" (list $ (printf "keda/%s.yaml" .)) }}
  {{- end -}}
{{- end -}}
{{ include "plimsoll.file" (list . "keda/scaledobjectreports.yaml") }}

{{- /* The right to get Secrets: in each of --scaledobject-namespaces, or else everywhere. */ -}}
{{- $namespaces := list -}}
{{- range regexFindAll "(?m)^--scaledobject[-_]namespaces[=\n].*" (join "\n" .Values.extraArgs) -1 -}}
  {{- $namespaces = regexReplaceAll "^--scaledobject[-_]namespaces[=\n]" . "" | nospace | splitList "," | concat $namespaces -}}
{{- end -}}
{{- $documents := .Files.Get "rbac/trigger-secrets.yaml" | splitList "\n---\n" }}
---
{{ first $documents }}
{{- range $namespaces | uniq | default (list "") -}}
  {{- $binding := last $documents | fromYaml -}}
  {{- range $binding.subjects }}{{ $_ := set . "namespace" $.Release.Namespace }}{{ end -}}
  {{- if $namespaces -}}
    {{- $_ := set $binding "kind" "RoleBinding" -}}
    {{- $_ = set $binding.metadata "namespace" (required "--scaledobject-namespaces has an empty name" .) -}}
  {{- end }}
---
{{ toYaml $binding }}
{{- end }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.scaledobject") }}
