{{- define "plimsoll.objects.prometheusrule" -}}
{{- if include "plimsoll.isTrue" (list "prometheusRule.enabled" .Values.prometheusRule.enabled) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: plimsoll
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict "app.kubernetes.io/name" "plimsoll") (default dict .Values.prometheusRule.labels) | toJson }}
spec: {{ .Files.Get "alerts.yaml" | fromYaml | toJson }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.prometheusrule") }}
