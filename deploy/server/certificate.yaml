# The server fills this Secret with its CA and certificate. It ships empty because the right to
# create a Secret cannot be limited to one name.
apiVersion: v1
kind: Secret
metadata:
  name: plimsoll-tls
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:certificate
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [plimsoll-tls]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:certificate
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "plimsoll:certificate"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
