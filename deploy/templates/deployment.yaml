{{- define "plimsoll.objects.deployment" -}}
{{- /* server/deployment.yaml, with the values set in it. */ -}}
{{- $deployment := .Files.Get "server/deployment.yaml" | fromYaml -}}
{{- $template := $deployment.spec.template -}}
{{- $pod := $template.spec -}}
{{- $container := first $pod.containers -}}
{{- $values := .Values -}}

{{- $_ := set $deployment.metadata "namespace" .Release.Namespace -}}
{{- $replicas := hasKey $values "replicas" | ternary $values.replicas $deployment.spec.replicas | int -}}
{{- if hasKey $values "replicaCount" -}}
  {{- if not (has $replicas (list (int $deployment.spec.replicas) (int $values.replicaCount))) -}}
    {{- fail "replicas and replicaCount differ; set only one of them" -}}
  {{- end -}}
  {{- $replicas = int $values.replicaCount -}}
{{- end -}}
{{- $_ = set $deployment.spec "replicas" $replicas -}}
{{- $_ = merge $template.metadata.labels (default dict $values.podLabels) -}}
{{- with $values.podAnnotations }}{{ $_ = set $template.metadata "annotations" . }}{{ end -}}
{{- with $values.affinity }}{{ $_ = set $pod "affinity" . }}{{ end -}}
{{- range list "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" -}}
  {{- $_ = unset $pod . -}}
  {{- if get $values . }}{{ $_ = set $pod . (get $values .) }}{{ end -}}
{{- end -}}

{{- $_ = set $container "image" (include "plimsoll.image" .) -}}
{{- with include "plimsoll.pullPolicy" . }}{{ $_ = set $container "imagePullPolicy" . }}{{ end -}}
{{- $_ = set $container "resources" (default dict $values.resources) -}}

{{- $port := 10250 -}}
{{- if $values.hostNetwork -}}
  {{- $port = 10280 -}}
  {{- $_ = set $pod "hostNetwork" true -}}
  {{- if include "plimsoll.controllers" . | splitList "," | has "scaledobject" -}}
    {{- $_ = set $pod "dnsPolicy" "ClusterFirstWithHostNet" -}}
  {{- end -}}
  {{- /* A node has the port only once, so a new pod may have to wait for an old one's place. */ -}}
  {{- $_ = set $deployment.spec.strategy.rollingUpdate "maxUnavailable" 1 -}}
{{- end -}}
{{- $port = $values.containerPort | default $port | int -}}
{{- $_ = set (first $container.ports) "containerPort" $port -}}

{{- $controllers := include "plimsoll.items" $values.controllers | default "none" -}}
{{- $args := list -}}
{{- range $container.args -}}
  {{- if hasPrefix "--secure-port=" . -}}
    {{- $args = append $args (printf "--secure-port=%d" $port) -}}
  {{- else if hasPrefix "--custom-metrics=" . -}}
    {{- $args = append $args (printf "--custom-metrics=%t" (pick (include "plimsoll.apis" $ | fromYaml) "custom" "external" | empty | not)) -}}
  {{- else if hasPrefix "--controllers=" . -}}
    {{- $args = append $args (printf "--controllers=%s" $controllers) -}}
  {{- else if and (hasPrefix "--tls-secret=" .) $values.tls.existingSecret -}}
    {{- $args = concat $args (list "--tls-cert-file=/tls/tls.crt" "--tls-private-key-file=/tls/tls.key") -}}
  {{- else -}}
    {{- $args = append $args . -}}
  {{- end -}}
{{- end -}}
{{- with include "plimsoll.items" $values.proportional.targets -}}
  {{- $args = concat $args (list (print "--namespace=" $.Release.Namespace) (print "--configmap=" $values.proportional.configMap) (print "--target=" .)) -}}
  {{- with $values.proportional.defaultParams }}{{ $args = append $args (print "--default-params=" (toJson .)) }}{{ end -}}
{{- end -}}
{{- if $values.nodes.cloudConfigSecret -}}
  {{- if not (join " " $values.extraArgs | regexMatch "--node[-_]group[-_]auto[-_]discovery") -}}
    {{- fail "nodes.cloudConfigSecret needs --node-group-auto-discovery in extraArgs" -}}
  {{- end -}}
  {{- $args = append $args "--cloud-config=/management/kubeconfig" -}}
{{- end -}}
{{- $_ = set $container "args" (concat $args $values.extraArgs) -}}
{{- $_ = set $container "env" (concat $container.env (default list $values.extraEnv)) -}}

{{- with $values.tls.existingSecret -}}
  {{- $_ = set $pod "volumes" (list (dict "name" "tls" "secret" (dict "secretName" .))) -}}
  {{- $_ = set $container "volumeMounts" (list (dict "name" "tls" "mountPath" "/tls" "readOnly" true)) -}}
{{- end -}}

{{- /* Optional, since the metrics APIs must start without it. */ -}}
{{- with $values.nodes.cloudConfigSecret -}}
  {{- $volume := dict "name" "management" "secret" (dict "secretName" . "optional" true) -}}
  {{- $mount := dict "name" "management" "mountPath" "/management" "readOnly" true -}}
  {{- $_ = set $pod "volumes" (append (default list $pod.volumes) $volume) -}}
  {{- $_ = set $container "volumeMounts" (append (default list $container.volumeMounts) $mount) -}}
{{- end -}}

{{- with $values.extraVolumes }}{{ $_ = set $pod "volumes" (concat (default list $pod.volumes) .) }}{{ end -}}
{{- with $values.extraVolumeMounts -}}
  {{- $_ = set $container "volumeMounts" (concat (default list $container.volumeMounts) .) -}}
{{- end -}}

{{ toYaml $deployment }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.deployment") }}
