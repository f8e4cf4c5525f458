# Lets the server read the ConfigMap of --quota-config. Both objects belong in that ConfigMap's
# namespace, wherever Plimsoll runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:quota-config
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kotary-config]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:quota-config
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "plimsoll:quota-config"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
