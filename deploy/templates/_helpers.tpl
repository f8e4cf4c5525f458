{{/* One of the plain files, moved to the release's namespace. Takes (list $ PATH). */}}
{{- define "plimsoll.file" -}}
{{- $root := first . -}}
{{- $yaml := $root.Files.Get (last .) | required (printf "the chart has no %s" (last .)) }}
---
{{ $yaml | replace "namespace: kube-system" (printf "namespace: %q" $root.Release.Namespace) }}
{{- end }}

{{/* The objects of a named template, each with the standard labels. Takes (list $ NAME). */}}
{{- define "plimsoll.render" -}}
{{- $root := first . -}}
{{- $labels := dict
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/managed-by" $root.Release.Service
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_")
-}}
{{- range $key, $value := $root.Values.commonLabels }}{{ $_ := set $labels $key (toString $value) }}{{ end -}}
{{- range include (last .) $root | print "\n" | splitList "\n---\n" -}}
  {{- with fromYaml . -}}
    {{- with .Error }}{{ fail . }}{{ end -}}
    {{- /* An object's own labels win, since selectors depend on them. */ -}}
    {{- range list .metadata ((.spec).template).metadata | compact -}}
      {{- $_ := set . "labels" (merge (default dict .labels) $labels) -}}
    {{- end }}
---
{{ toYaml . }}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* The user's flags for the server, as a JSON list. metrics-server's chart calls them args. */}}
{{- define "plimsoll.args" -}}
{{ concat (default list .Values.args) (default list .Values.extraArgs) | toStrings | toJson }}
{{- end }}

{{/* "true" or nothing. metrics-server's chart has hostNetwork.enabled. */}}
{{- define "plimsoll.hostNetwork" -}}
{{- $value := .Values.hostNetwork -}}
{{- if kindIs "map" $value }}{{ $value = $value.enabled }}{{ end -}}
{{- include "plimsoll.isTrue" (list "hostNetwork" $value) -}}
{{- end }}

{{/* "true" or nothing, also for a value that was quoted. Takes (list NAME VALUE). */}}
{{- define "plimsoll.isTrue" -}}
{{- $text := last . | default false | toString | trim | lower -}}
{{- if eq $text "true" }}true
{{- else if ne $text "false" }}{{ fail (printf "%s: %q is not true or false" (first .) $text) }}
{{- end -}}
{{- end }}

{{/* The default name would be pulled from a public registry, where it is not this project's. */}}
{{- define "plimsoll.pullPolicy" -}}
{{ .Values.image.pullPolicy | default (eq .Values.image.repository "plimsoll" | ternary "Never" "") }}
{{- end }}

{{/* The image of the server and of the agent. */}}
{{- define "plimsoll.image" -}}
{{- $image := .Values.image -}}
{{- $version := printf ":%s" ($image.tag | default .Chart.AppVersion | toString) -}}
{{- with $image.digest }}{{ $version = printf "@%s" . }}{{ end -}}
{{ print $image.repository $version }}
{{- end }}

{{/* A list, or text with commas, as lower-case items with commas between. */}}
{{- define "plimsoll.items" -}}
{{ join "," . | lower | nospace | splitList "," | compact | join "," }}
{{- end }}

{{/* The APIServices to register, by the name of their API, as YAML. */}}
{{- define "plimsoll.apis" -}}
{{- $known := dict
  "custom" (list "v1beta1.custom.metrics.k8s.io" "v1beta2.custom.metrics.k8s.io")
  "diagnostics" (list "v1.diagnostics.plimsoll.dev")
  "external" (list "v1beta1.external.metrics.k8s.io")
  "metrics" (list "v1beta1.metrics.k8s.io" "v1.metrics.k8s.io")
  "quota" (list "v1.quota.plimsoll.dev")
-}}
{{- $chosen := dict -}}
{{- range include "plimsoll.items" .Values.apis | splitList "," | compact -}}
  {{- if has . (list "all" "*") -}}
    {{- $chosen = merge $chosen (omit $known "external") -}}
  {{- else if hasKey $known . -}}
    {{- $_ := set $chosen . (get $known .) -}}
  {{- else if ne . "none" -}}
    {{- fail (printf "apis: %q is not one of %s" . (keys $known | sortAlpha | join ", ")) -}}
  {{- end -}}
{{- end -}}
{{ toYaml $chosen }}
{{- end }}

{{/* The controllers that run, with commas between. The first mention decides; "*" covers the rest. */}}
{{- define "plimsoll.controllers" -}}
{{- $inStar := list "autoscaler" "proportional" "drain" "affinity" -}}
{{- $known := concat $inStar (list "quota" "nodes" "scaledobject") -}}
{{- $items := include "plimsoll.items" .Values.controllers | splitList "," | compact -}}
{{- $on := list -}}
{{- $mentioned := list -}}
{{- if ne (join "," $items) "none" -}}
  {{- range without $items "*" -}}
    {{- $name := trimPrefix "-" . -}}
    {{- if not (has $name $known) -}}
      {{- fail (printf "controllers: %q is not one of %s" $name (join ", " $known)) -}}
    {{- end -}}
    {{- if and (eq . $name) (not (has $name $mentioned)) }}{{ $on = append $on $name }}{{ end -}}
    {{- $mentioned = append $mentioned $name -}}
  {{- end -}}
{{- end -}}
{{- range $inStar -}}
  {{- if and (has "*" $items) (not (has . $mentioned)) }}{{ $on = append $on . }}{{ end -}}
{{- end -}}
{{ join "," $on }}
{{- end }}
