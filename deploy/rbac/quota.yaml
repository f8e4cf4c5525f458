# What the quota controller needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:quota
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [cagip.github.com]
    resources: [resourcequotaclaims]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [cagip.github.com]
    resources: [resourcequotaclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [resourcequotas]
    resourceNames: [managed-quota]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:quota
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:quota"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
---
# The Lease in which grants are reserved.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:quota-ledger
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [plimsoll-quota]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:quota-ledger
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "plimsoll:quota-ledger"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:claim-reader
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [cagip.github.com]
    resources: [resourcequotaclaims]
    verbs: [get, list, watch]
---
# A namespace's admins may claim. Kubernetes' own roles do not let them edit the quota.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:claim-editor
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [cagip.github.com]
    resources: [resourcequotaclaims]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
