apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.diagnostics.plimsoll.dev
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  group: diagnostics.plimsoll.dev
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: plimsoll, namespace: kube-system, port: 443}
