# Lets ordinary users read metrics.k8s.io.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:metrics-reader
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [get, list]
---
# Lets the server keep caBundle set.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:metrics-api
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.metrics.k8s.io, v1.metrics.k8s.io]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:metrics-api
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:metrics-api"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
