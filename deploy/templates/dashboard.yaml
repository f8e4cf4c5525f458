{{- define "plimsoll.objects.dashboard" -}}
{{- if include "plimsoll.isTrue" (list "dashboard.enabled" .Values.dashboard.enabled) }}
{{- $dashboard := .Values.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{ merge (dict "app.kubernetes.io/name" "plimsoll") (default dict $dashboard.labels) (dict "grafana_dashboard" "1") | toJson }}
data:
  plimsoll.json: {{ .Files.Get "dashboard.json" | toJson }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.dashboard") }}
