{{- define "plimsoll.objects.quota-config" -}}
{{- /* The right to read the ConfigMap of --quota-config, in that ConfigMap's namespace. */ -}}
{{- $controllers := include "plimsoll.controllers" . | splitList "," -}}
{{- if or (has "quota" $controllers) (has "autoscaler" $controllers) (has "scaledobject" $controllers) (hasKey (include "plimsoll.apis" . | fromYaml) "quota") -}}
{{- $reference := "kube-system/kotary-config" -}}
{{- range regexFindAll "(?m)^--quota[-_]config[=\n].*" (join "\n" .Values.extraArgs) -1 -}}
  {{- $reference = regexReplaceAll "^--quota[-_]config[=\n]" . "" | nospace -}}
{{- end -}}
{{- if not (regexMatch "^[^/]+/[^/]+$" $reference) }}{{ fail "expected --quota-config=NAMESPACE/NAME" }}{{ end -}}
{{- range .Files.Get "rbac/quota-config.yaml" | splitList "\n---\n" -}}
  {{- $object := fromYaml . -}}
  {{- $_ := set $object.metadata "namespace" (dir $reference) -}}
  {{- range $object.rules }}{{ $_ = set . "resourceNames" (list (base $reference)) }}{{ end -}}
  {{- range $object.subjects }}{{ $_ = set . "namespace" $.Release.Namespace }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.quota-config") }}
