{{- define "plimsoll.objects.quota" -}}
{{- /* Helm refuses to adopt a CRD that Kotary left, and that one serves as well. */ -}}
{{- if include "plimsoll.controllers" . | splitList "," | has "quota" -}}
  {{- if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "resourcequotaclaims.cagip.github.com") -}}
    {{ include "plimsoll.file" (list . "quota/crd.yaml") }}
  {{- end -}}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.quota") }}
