# Lets ordinary users read diagnostics.plimsoll.dev.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:diagnostics-reader
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [diagnostics.plimsoll.dev]
    resources: [nodetargets, podtargets]
    verbs: [get, list]
---
# Lets the server keep caBundle set.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:diagnostics-api
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.diagnostics.plimsoll.dev]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:diagnostics-api
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:diagnostics-api"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
