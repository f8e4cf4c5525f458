# What the server needs to take usage from agents. The agent itself needs no right for it.
# The server fills this ConfigMap with its certificate's fingerprint, which the agents trust.
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-server-fingerprints
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:agent-usage
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-server-fingerprints]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:agent-usage
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "plimsoll:agent-usage"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
---
# To tell which pods an HPA names.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:agent-usage
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:agent-usage
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:agent-usage"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
