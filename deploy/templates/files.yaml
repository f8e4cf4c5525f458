{{- define "plimsoll.objects.files" -}}
{{- /* The objects that values change little or not at all, and when each file is part of the release. */ -}}
{{- $controllers := include "plimsoll.controllers" . | splitList "," | compact -}}
{{- $files := dict
  "rbac/server.yaml" true
  "rbac/controllers.yaml" $controllers
  "rbac/affinity.yaml" (has "affinity" $controllers)
  "rbac/autoscaler.yaml" (has "autoscaler" $controllers)
  "rbac/drain.yaml" (has "drain" $controllers)
  "rbac/quota.yaml" (has "quota" $controllers)
  "rbac/nodes.yaml" (has "nodes" $controllers)
  "rbac/placement.yaml" (or (has "affinity" $controllers) (has "nodes" $controllers))
  "rbac/scaledobject.yaml" (has "scaledobject" $controllers)
  "keda/policy.yaml" (has "scaledobject" $controllers)
  "server/certificate.yaml" (not .Values.tls.existingSecret)
  "server/service.yaml" true
-}}
{{- range $api, $_ := include "plimsoll.apis" . | fromYaml -}}
  {{- $_ := set $files (printf "rbac/api-%s.yaml" $api) true -}}
{{- end -}}
{{- range $path, $isWanted := $files -}}
  {{- if $isWanted -}}
    {{- $yaml := include "plimsoll.file" (list $ $path) -}}
    {{- with and (eq $path "rbac/server.yaml") $.Values.serviceAccount.annotations -}}
      {{- $account := "\nkind: ServiceAccount\nmetadata:\n" -}}
      {{- $yaml = replace $account (printf "%s  annotations: %s\n" $account (toJson .)) $yaml -}}
    {{- end -}}
    {{- $yaml -}}
  {{- end -}}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.files") }}
