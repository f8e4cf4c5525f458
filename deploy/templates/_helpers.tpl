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
{{- range $key, $value := default dict $root.Values.commonLabels }}{{ $_ := set $labels $key $value }}{{ end -}}
{{- range include "plimsoll.include" . | print "\n" | splitList "\n---\n" -}}
  {{- with fromYaml . -}}
    {{- with .Error }}{{ fail . }}{{ end -}}
    {{- /* An object's own labels win, since selectors depend on them. */ -}}
    {{- range list .metadata ((.spec).template).metadata | compact -}}
      {{- $_ := set . "labels" (merge (default dict .labels) $labels) -}}
      {{- include "plimsoll.quoteValues" .labels -}}
      {{- include "plimsoll.quoteValues" .annotations -}}
    {{- end -}}
    {{- include "plimsoll.quoteValues" (((.spec).template).spec).nodeSelector }}
---
{{ toYaml . }}
  {{- end -}}
{{- end -}}
{{- end }}

{{/*
Turns the values of a map into strings, in place: Kubernetes refuses a label of 1 or true.
It uses toJson, since toString gives a large number an exponent.
*/}}
{{- define "plimsoll.quoteValues" -}}
{{- range $key, $value := . -}}
  {{- if not (has (kindOf $value) (list "string" "invalid")) }}{{ $_ := set $ $key (toJson $value) }}{{ end -}}
{{- end -}}
{{- end }}

{{/* "true" or nothing. The default name would be pulled from a public registry, where it is not this project's. */}}
{{- define "plimsoll.isDefaultRepository" -}}
{{ if regexMatch "^plimsoll([:@][^/]*)?$" .Values.image.repository }}true{{ end }}
{{- end }}

{{/* The imagePullPolicy of the server and of the agent, or nothing for Kubernetes' default. */}}
{{- define "plimsoll.pullPolicy" -}}
{{ if include "plimsoll.isDefaultRepository" . }}Never{{ else }}{{ .Values.image.pullPolicy | default "" }}{{ end }}
{{- end }}

{{/* The image of the server and of the agent. */}}
{{- define "plimsoll.image" -}}
{{- $image := .Values.image -}}
{{- $tag := $image.tag | default .Chart.AppVersion -}}
{{- if $image.digest -}}
  {{- print $image.repository "@" $image.digest -}}
{{- else if regexMatch ":[^/]*$" $image.repository -}}
  {{- fail (printf "image.repository: %q has a tag or a digest; move that to image.tag or image.digest" $image.repository) -}}
{{- else if kindIs "float64" $tag -}}
  {{- /* YAML has read 1.10 as 1.1, and has rounded an integer of more than 15 digits. */ -}}
  {{- if not (toJson $tag | regexMatch "^[0-9]{1,15}$") -}}
    {{- fail (printf "image.tag was read as the number %v; quote it" $tag) -}}
  {{- end -}}
  {{- print $image.repository ":" (toJson $tag) -}}
{{- else -}}
  {{- print $image.repository ":" $tag -}}
{{- end -}}
{{- end }}

{{/* A list, or text with commas, as lower-case items with commas between. */}}
{{- define "plimsoll.items" -}}
{{ default list . | join "," | lower | nospace | splitList "," | compact | join "," }}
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
