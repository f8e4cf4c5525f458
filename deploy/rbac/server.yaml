# What the server needs whatever it serves. Nothing here can change a workload or a node.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes/metrics]
    verbs: [get]
  # The CAs of the server's callers. Kubernetes' own Role for this needs a binding in kube-system,
  # which kustomize would move along with everything else.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:auth-delegator
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
---
# Bound to nobody: bind it to whatever scrapes Plimsoll's own metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:scraper
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
