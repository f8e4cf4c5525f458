{{/*
A line for each value that the chart does not know. Takes (list PREFIX VALUES).
A template cannot read values.schema.json, so the names are repeated here, and a test compares the two.
*/}}
{{- define "plimsoll.unknownValues" -}}
{{- $known := dict
  "" (list "image" "imagePullSecrets" "commonLabels" "apis" "controllers" "proportional" "nodes" "extraArgs"
    "args" "extraEnv" "extraVolumes" "extraVolumeMounts" "serviceAccount" "hostNetwork" "containerPort"
    "replicas" "replicaCount" "resources" "priorityClassName" "nodeSelector" "tolerations" "affinity"
    "topologySpreadConstraints" "podAnnotations" "podLabels" "agent" "tls" "apiService" "serviceMonitor"
    "prometheusRule" "dashboard" "networkPolicy" "global")
  "image." (list "repository" "tag" "digest" "pullPolicy")
  "proportional." (list "targets" "configMap" "defaultParams")
  "nodes." (list "cloudConfigSecret")
  "serviceAccount." (list "annotations")
  "agent." (list "cloud" "usage" "extraArgs" "resources" "priorityClassName" "nodeSelector" "tolerations" "affinity"
    "podAnnotations" "podLabels")
  "tls." (list "existingSecret")
  "tls.existingSecret." (list "name")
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

{{/* A line for each value that has no effect, or that may keep the pods from starting. */}}
{{- define "plimsoll.warnings" -}}
{{- $values := .Values -}}
{{- include "plimsoll.unknownValues" (list "" .GivenValues) -}}
{{- if include "plimsoll.isDefaultRepository" . }}
WARNING: image.repository is not set, so the pods start only on nodes that have {{ include "plimsoll.image" . | toJson }} loaded.
  {{- if ne ($values.image.pullPolicy | default "Never") "Never" }}
WARNING: image.pullPolicy has no effect, since the default image.repository is never pulled.
  {{- end -}}
{{- end -}}
{{- /* The rest of global belongs to other charts. */ -}}
{{- if $values.global.imageRegistry }}
WARNING: global.imageRegistry has no effect. Put the registry in image.repository.
{{- end -}}
{{- if $values.global.imagePullSecrets }}
WARNING: global.imagePullSecrets has no effect. Set imagePullSecrets.
{{- end -}}
{{- if toJson $values.args | regexMatch `"--secure[-_]port[="]` }}
WARNING: --secure-port in args has no effect. Set containerPort.
{{- end -}}
{{- if and $values.hostNetwork (eq (int $values.containerPort) 10250) }}
WARNING: containerPort 10250 is the kubelet's port, so with hostNetwork the server cannot listen on it. Remove containerPort.
{{- end -}}
{{- if and $values.agent.extraArgs (not $values.agent.cloud) (not (include "plimsoll.isTrue" (list "agent.usage" $values.agent.usage))) }}
WARNING: agent.extraArgs has no effect, since no agent runs without agent.cloud or agent.usage.
{{- end -}}
{{- end }}
