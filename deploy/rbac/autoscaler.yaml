# What the autoscaler controller needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:autoscaler
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [plimsoll.dev]
    resources: [autoscalers]
    verbs: [list, watch]
  - apiGroups: [plimsoll.dev]
    resources: [autoscalers/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # For accelerated HPAs. Plimsoll never writes an HPA itself.
  - apiGroups: [plimsoll.dev]
    resources: [hpaaccelerations]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get, update]
  - apiGroups: [external.metrics.k8s.io]
    resources: ["*"]
    verbs: [list]
  # For the condition FitsQuota.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:autoscaler
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:autoscaler"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
---
# Whoever may read or change an HPA may do the same with an Autoscaler.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:autoscaler-reader
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [plimsoll.dev]
    resources: [autoscalers, hpaaccelerations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:autoscaler-editor
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [plimsoll.dev]
    resources: [autoscalers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
