# What the scheduler's filters read besides nodes and pods. The nodes and affinity controllers simulate them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:placement
  labels:
    app.kubernetes.io/name: plimsoll
rules:
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:placement
  labels:
    app.kubernetes.io/name: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "plimsoll:placement"}
subjects:
  - {kind: ServiceAccount, name: plimsoll, namespace: kube-system}
