{{- define "plimsoll.objects.agent" -}}
{{- /* The files of agent/, with the values set in them. The rights follow the agent's flags. */ -}}
{{- $agent := .Values.agent -}}
{{- $cloud := $agent.cloud | default "" | toString | trim | lower -}}
{{- $usage := include "plimsoll.isTrue" (list "agent.usage" $agent.usage) -}}
{{- if or $cloud $usage -}}
{{- if not (has $cloud (list "" "gce" "aws" "azure")) -}}
  {{- fail (printf "agent.cloud: %q is not one of gce, aws, azure" $cloud) -}}
{{- end -}}
{{- $daemonSet := .Files.Get "agent/daemonset.yaml" | fromYaml -}}
{{- $template := $daemonSet.spec.template -}}
{{- $pod := $template.spec -}}
{{- $container := first $pod.containers -}}

{{- $args := $container.args -}}
{{- with $cloud }}{{ $args = append $args (print "--cloud=" .) }}{{ end -}}
{{- if $usage }}{{ $args = append $args "--usage" }}{{ end -}}
{{- $flags := dict -}}
{{- range default list $agent.extraArgs -}}
  {{- $arg := toString . | trim -}}
  {{- $parts := splitn "=" 2 $arg -}}
  {{- $name := replace "_" "-" $parts._0 -}}
  {{- if or (not (regexMatch "^-\\S+$" $name)) (has $name (list "--cloud" "--node-name" "--usage")) -}}
    {{- fail (printf "agent.extraArgs: %q is not one flag, as --name=value, other than --cloud, --usage and --node-name" $arg) -}}
  {{- end -}}
  {{- if and (not $cloud) (has $name (list "--taint" "--annotation" "--reboot-pid" "--taint-on-rebalance")) -}}
    {{- fail (printf "agent.extraArgs: %s needs agent.cloud" $name) -}}
  {{- end -}}
  {{- $_ := set $flags $name (default "" $parts._1 | nospace) -}}
  {{- $args = append $args $arg -}}
{{- end -}}

{{- $taints := list "plimsoll.dev/terminating:NoSchedule" -}}
{{- with get $flags "--taint" -}}
  {{- $effects := dict "noschedule" "NoSchedule" "prefernoschedule" "PreferNoSchedule" "noexecute" "NoExecute" -}}
  {{- $effect := splitList ":" . | last | lower | get $effects | required "agent.extraArgs: expected --taint=KEY:VALUE:EFFECT" -}}
  {{- $taints = append $taints (printf "%s:%s" (regexFind "^[^:=]*" .) $effect) -}}
{{- end -}}
{{- $annotations := list "plimsoll.dev/terminates-at" "plimsoll.dev/notices" (get $flags "--annotation") | compact -}}
{{- range list "--taint" "--annotation" -}}
  {{- if get $flags . | hasPrefix "plimsoll.dev/" -}}
    {{- fail (printf "agent.extraArgs: %s takes no key under plimsoll.dev/" .) -}}
  {{- end -}}
{{- end -}}

{{- if $cloud -}}
{{- range .Files.Get "agent/policy.yaml" | splitList "\n---\n" -}}
  {{- $object := fromYaml . -}}
  {{- range $object.spec.matchConditions -}}
    {{- $_ := set . "expression" (replace ":kube-system:" (printf ":%s:" $.Release.Namespace) .expression) -}}
  {{- end -}}
  {{- range $object.spec.variables -}}
    {{- if eq .name "ownTaints" }}{{ $_ := set . "expression" (toJson $taints) }}{{ end -}}
    {{- if eq .name "ownAnnotations" }}{{ $_ := set . "expression" (toJson $annotations) }}{{ end -}}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{ include "plimsoll.file" (list $ "rbac/agent.yaml") }}
{{- else }}
{{- /* Only the ServiceAccount, which gives the agent an identity and no right. */}}
{{- $account := .Files.Get "rbac/agent.yaml" | splitList "\n---\n" | first | fromYaml -}}
{{- $_ := set $account.metadata "namespace" .Release.Namespace -}}
{{- $_ = set $pod "hostNetwork" false -}}
{{- $_ = set $pod "automountServiceAccountToken" false }}
---
{{ toYaml $account }}
{{- end }}
{{- if $usage }}
{{ include "plimsoll.file" (list $ "agent/usage.yaml") }}
{{- end }}

{{- $_ := set $daemonSet.metadata "namespace" .Release.Namespace -}}
{{- $_ = merge $template.metadata.labels (default dict $agent.podLabels) -}}
{{- with $agent.podAnnotations }}{{ $_ = set $template.metadata "annotations" . }}{{ end -}}
{{- with .Values.imagePullSecrets }}{{ $_ = set $pod "imagePullSecrets" . }}{{ end -}}
{{- range $kind, $rules := default dict $agent.affinity }}{{ $_ = set $pod.affinity $kind $rules }}{{ end -}}
{{- range list "nodeSelector" "priorityClassName" -}}
  {{- $_ = unset $pod . -}}
  {{- if get $agent . }}{{ $_ = set $pod . (get $agent .) }}{{ end -}}
{{- end -}}
{{- if kindIs "slice" $agent.tolerations }}{{ $_ = set $pod "tolerations" $agent.tolerations }}{{ end -}}
{{- if get $flags "--reboot-pid" -}}
  {{- if ne $cloud "gce" }}{{ fail "agent.extraArgs: --reboot-pid is for gce" }}{{ end -}}
  {{- /* Root may signal root's processes without any capability, unless AppArmor confines it. */ -}}
  {{- $_ = set $pod "hostPID" true -}}
  {{- $_ = set $pod.securityContext "runAsNonRoot" false -}}
  {{- $_ = set $pod.securityContext "runAsUser" 0 -}}
  {{- $_ = set $pod.securityContext "appArmorProfile" (dict "type" "Unconfined") -}}
{{- end -}}
{{- with get $flags "--metrics-port" -}}
  {{- $_ = set (first $container.ports) "containerPort" (int .) -}}
  {{- if not (int .) }}{{ $_ = set $container "ports" list }}{{ end -}}
{{- end -}}
{{- if $usage -}}
  {{- $fields := .Files.Get "agent/usage-pod.yaml" | fromYaml -}}
  {{- with get $flags "--usage-port" }}{{ $_ = set $fields.port "containerPort" (int .) }}{{ end -}}
  {{- $_ = set $container "ports" (append $container.ports $fields.port) -}}
  {{- $_ = set $container "volumeMounts" $fields.volumeMounts -}}
  {{- $_ = set $pod "volumes" $fields.volumes -}}
{{- end -}}
{{- $_ = set $container "image" (include "plimsoll.image" .) -}}
{{- with include "plimsoll.pullPolicy" . }}{{ $_ = set $container "imagePullPolicy" . }}{{ end -}}
{{- $_ = set $container "resources" (default dict $agent.resources) -}}
{{- $_ = set $container "args" $args }}
---
{{ toYaml $daemonSet }}
{{- /* A NetworkPolicy does not apply to a pod on the host's network. */ -}}
{{- if and (not $cloud) (include "plimsoll.isTrue" (list "networkPolicy.enabled" .Values.networkPolicy.enabled)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plimsoll-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: plimsoll-agent}
spec:
  podSelector: {{ toJson $daemonSet.spec.selector }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}]
    - ports: [{port: usage}]
      {{- if not .Values.hostNetwork }}
      from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: plimsoll}}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.agent") }}
