{{- define "plimsoll.objects.apiservices" -}}
{{- if .Values.apiService.create }}
{{- range include "plimsoll.apis" . | fromYaml }}
{{- range . }}
{{- $parts := splitn "." 2 . }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ . }}
  labels:
    app.kubernetes.io/name: plimsoll
  {{- with $.Values.apiService.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  group: {{ $parts._1 }}
  version: {{ $parts._0 }}
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: plimsoll, namespace: {{ quote $.Release.Namespace }}, port: 443}
  {{- with $.Values.apiService.caBundle }}
  caBundle: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.apiservices") }}
