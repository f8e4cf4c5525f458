{{- define "plimsoll.objects.proportional" -}}
{{- /* rbac/proportional.yaml, with rules for just what the values name. */ -}}
{{- with include "plimsoll.items" .Values.proportional.targets -}}
{{- if not (has "proportional" (include "plimsoll.controllers" $ | splitList ",")) -}}
  {{- fail "proportional.targets needs proportional among the controllers" -}}
{{- end -}}
{{- $values := $.Values.proportional -}}
{{- $documents := include "plimsoll.file" (list $ "rbac/proportional.yaml") | splitList "\n---\n" | compact -}}
{{- $role := first $documents | fromYaml -}}

{{- $name := required "proportional.configMap must not be empty" $values.configMap | toString -}}
{{- $rules := append $role.rules (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list $name) "verbs" (list "list" "watch")) -}}
{{- if $values.defaultParams -}}
  {{- /* RBAC cannot limit a create to one name. */ -}}
  {{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "create")) -}}
{{- end -}}
{{- range splitList "," . -}}
  {{- if not (regexMatch "^(deployment|replicaset|statefulset|replicationcontroller)/[a-z0-9][a-z0-9.-]*$" .) -}}
    {{- fail (printf "proportional.targets: %q is not like deployment/coredns" .) -}}
  {{- end -}}
  {{- $group := eq (dir .) "replicationcontroller" | ternary "" "apps" -}}
  {{- $rules = append $rules (dict "apiGroups" (list $group) "resources" (list (printf "%ss/scale" (dir .))) "resourceNames" (list (base .)) "verbs" (list "get" "update")) -}}
{{- end -}}

{{ set $role "rules" $rules | toYaml }}
---
{{ last $documents }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.proportional") }}
