# What the agent needs. agent/policy.yaml confines its writes to its own marks on its own Node.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:agent
  labels:
    app.kubernetes.io/name: plimsoll-agent
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:agent
  labels:
    app.kubernetes.io/name: plimsoll-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:agent"}
subjects:
  - {kind: ServiceAccount, name: plimsoll-agent, namespace: kube-system}
---
# A Node's Events are kept in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:agent
  namespace: default
  labels:
    app.kubernetes.io/name: plimsoll-agent
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:agent
  namespace: default
  labels:
    app.kubernetes.io/name: plimsoll-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "plimsoll:agent"}
subjects:
  - {kind: ServiceAccount, name: plimsoll-agent, namespace: kube-system}
