{{- define "plimsoll.objects.networkpolicy" -}}
{{- if include "plimsoll.isTrue" (list "networkPolicy.enabled" .Values.networkPolicy.enabled) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plimsoll
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: plimsoll}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: plimsoll}}
  # Egress is left open, since the server scrapes pods in every namespace and reads triggers anywhere.
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      {{- with .Values.networkPolicy.from }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
{{- include "plimsoll.render" (list . "plimsoll.objects.networkpolicy") }}
