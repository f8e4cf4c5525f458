{{- define "plimsoll.objects.servicemonitor" -}}
{{- if include "plimsoll.isTrue" (list "serviceMonitor.enabled" .Values.serviceMonitor.enabled) }}
{{- $monitor := .Values.serviceMonitor }}
{{- $labels := merge dict (default dict $monitor.labels) (default dict $monitor.additionalLabels) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: plimsoll
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict "app.kubernetes.io/name" "plimsoll") $labels | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
  endpoints:
    - port: https
      scheme: https
      # In Plimsoll's series, the label namespace names a tenant's namespace.
      honorLabels: true
      {{- with $monitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: plimsoll.{{ .Release.Namespace }}.svc
        ca:
          secret:
            name: {{ .Values.tls.existingSecret | default "plimsoll-tls" | quote }}
            key: ca.crt
{{- if .Values.agent.cloud }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: plimsoll-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict "app.kubernetes.io/name" "plimsoll-agent") $labels | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll-agent
  podMetricsEndpoints:
    - port: metrics
      {{- with $monitor.interval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}
{{- if (default dict $monitor.serviceAccount).name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:scraper
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:scraper"}
subjects:
  - kind: ServiceAccount
    name: {{ quote $monitor.serviceAccount.name }}
    namespace: {{ $monitor.serviceAccount.namespace | default .Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.servicemonitor") }}
