apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.quota.plimsoll.dev
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  group: quota.plimsoll.dev
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: plimsoll, namespace: kube-system, port: 443}
