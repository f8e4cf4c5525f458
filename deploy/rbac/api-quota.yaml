# Lets ordinary users ask quota.plimsoll.dev. A review stores nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:quota-reader
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [quota.plimsoll.dev]
    resources: [clustercapacities, namespaceusages]
    verbs: [get, list]
  - apiGroups: [quota.plimsoll.dev]
    resources: [claimreviews]
    verbs: [create]
---
# Lets the server answer, and keep caBundle set.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:quota-api
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [""]
    resources: [namespaces, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.quota.plimsoll.dev]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:quota-api
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:quota-api"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
