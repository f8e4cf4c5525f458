# What the affinity controller needs. It cannot delete a pod, so disruption budgets always hold.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:affinity
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:affinity
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:affinity"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
