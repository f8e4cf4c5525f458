{{/*
Includes a named template, with .Values normalized and the user's own in .GivenValues. Takes (list $ NAME).
*/}}
{{- define "plimsoll.include" -}}
{{- $root := first . -}}
{{- $values := deepCopy $root.Values -}}
{{- $_ := include "plimsoll.normalize" $values -}}
{{- include (last .) (dict "Values" $values "GivenValues" $root.Values "Chart" $root.Chart "Files" $root.Files "Release" $root.Release) -}}
{{- end }}

{{/*
Gives each value that has several forms one form, so that no other template has to know the others.
It changes its argument, since returning JSON would turn integers into floats.
*/}}
{{- define "plimsoll.normalize" -}}
{{- $values := . -}}
{{- /* A section is missing if it was set to null, or after --reuse-values from a chart without it. */ -}}
{{- range list "agent" "apiService" "dashboard" "global" "image" "networkPolicy" "nodes" "prometheusRule"
  "proportional" "serviceAccount" "serviceMonitor" "tls" -}}
  {{- if not (kindIs "map" (get $values .)) }}{{ $_ := set $values . dict }}{{ end -}}
{{- end -}}
{{- $_ := set .apiService "create" (include "plimsoll.isTrue" (list "apiService.create" (dig "create" true .apiService))) -}}
{{- $_ = set .image "repository" (.image.repository | default "plimsoll") -}}

{{- /* The forms of metrics-server's charts. */ -}}
{{- if kindIs "map" .hostNetwork }}{{ $_ = set . "hostNetwork" .hostNetwork.enabled }}{{ end -}}
{{- $_ = set . "hostNetwork" (include "plimsoll.isTrue" (list "hostNetwork" .hostNetwork)) -}}
{{- if kindIs "map" .tls.existingSecret }}{{ $_ = set .tls "existingSecret" .tls.existingSecret.name }}{{ end -}}
{{- $secrets := list -}}
{{- range default list .imagePullSecrets -}}
  {{- $secrets = append $secrets (kindIs "map" . | ternary . (dict "name" (toString .))) -}}
{{- end -}}
{{- $_ = set . "imagePullSecrets" $secrets -}}

{{- /* Zero is a number of replicas, so `default` cannot tell what is unset. */ -}}
{{- range list "replicas" "replicaCount" -}}
  {{- if not (get $values . | toString | regexMatch "^[0-9]") }}{{ $_ = unset $values . }}{{ end -}}
{{- end -}}

{{- /* All the server's flags end up in extraArgs. Either value may be a list, or a map of flags by any key. */ -}}
{{- $args := list -}}
{{- range $name := list "args" "extraArgs" -}}
  {{- $previous := "" -}}
  {{- range get $values $name | default list -}}
    {{- $arg := toString . -}}
    {{- if and (eq $name "args") (or (regexMatch "^--secure[-_]port(=|$)" $arg) (regexMatch "^--secure[-_]port$" $previous)) -}}
      {{- /* Left out with a warning, since values written for metrics-server often have it. */ -}}
    {{- else if regexMatch "^--(secure[-_]port|controllers)(=|$)" $arg -}}
      {{- fail (printf "%s: in place of %q, set containerPort or controllers" $name $arg) -}}
    {{- else if regexMatch "^--(tls[-_](secret|cert[-_]file|private[-_]key[-_]file)|service[-_]name)(=|$)" $arg -}}
      {{- fail (printf "%s: in place of %q, set tls.existingSecret" $name $arg) -}}
    {{- else -}}
      {{- $args = append $args $arg -}}
    {{- end -}}
    {{- $previous = $arg -}}
  {{- end -}}
{{- end -}}
{{- $_ = set . "extraArgs" $args -}}
{{- end }}

{{/* "true" or nothing, for each of YAML's ways to say so, quoted or not. Takes (list NAME VALUE). */}}
{{- define "plimsoll.isTrue" -}}
{{- $text := last . | default false | toString | trim | lower -}}
{{- if has $text (list "true" "yes" "on" "1") }}true
{{- else if not (has $text (list "false" "no" "off" "0")) }}{{ fail (printf "%s: %q is not true or false" (first .) $text) }}
{{- end -}}
{{- end }}
