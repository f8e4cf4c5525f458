{{/*
A line for each value that the chart does not know. Takes (list PREFIX VALUES).
A template cannot read values.schema.json, so the names are repeated here, and a test compares the two.
*/}}
{{- define "plimsoll.unknownValues" -}}
{{- $known := dict
  "" (list "image" "imagePullSecrets" "commonLabels" "apis" "controllers" "proportional" "nodes" "extraArgs"
    "args" "extraEnv" "serviceAccount" "hostNetwork" "containerPort" "replicas" "replicaCount"
    "resources" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints"
    "podAnnotations" "podLabels" "agent" "tls" "apiService" "serviceMonitor" "prometheusRule"
    "dashboard" "networkPolicy" "global")
  "image." (list "repository" "tag" "digest" "pullPolicy")
  "proportional." (list "targets" "configMap" "defaultParams")
  "nodes." (list "cloudConfigSecret")
  "serviceAccount." (list "annotations")
  "agent." (list "cloud" "usage" "extraArgs" "resources" "priorityClassName" "nodeSelector" "tolerations" "affinity"
    "podAnnotations" "podLabels")
  "tls." (list "existingSecret")
  "apiService." (list "create" "caBundle" "annotations")
  "serviceMonitor." (list "enabled" "labels" "additionalLabels" "interval" "serviceAccount")
  "serviceMonitor.serviceAccount." (list "name" "namespace")
  "prometheusRule." (list "enabled" "labels")
  "dashboard." (list "enabled" "namespace" "labels")
  "networkPolicy." (list "enabled" "from")
  "hostNetwork." (list "enabled")
-}}
{{- $prefix := first . -}}
{{- range $name, $value := last . -}}
  {{- if not (has $name (get $known $prefix)) }}
WARNING: the value {{ print $prefix $name | toJson }} is not one of this chart's, and has no effect.
  {{- else if and (hasKey $known (print $prefix $name ".")) (kindIs "map" $value) -}}
    {{- include "plimsoll.unknownValues" (list (print $prefix $name ".") $value) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* A line for each value that has no effect, and one for an image that will not be pulled. */}}
{{- define "plimsoll.warnings" -}}
{{- include "plimsoll.unknownValues" (list "" .Values) -}}
{{- if and (eq .Values.image.repository "plimsoll") (not .Values.image.pullPolicy) }}
WARNING: image.repository is not set, so the pods start only on nodes that have {{ include "plimsoll.image" . | toJson }} loaded.
{{- end -}}
{{- end }}
