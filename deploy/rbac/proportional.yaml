# What proportional scaling needs. `plimsoll manifests` and the chart add rules for its ConfigMap and
# for each target's /scale, by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:proportional
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:proportional
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "plimsoll:proportional"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
