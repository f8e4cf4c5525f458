apiVersion: v1
kind: Service
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  selector:
    app.kubernetes.io/name: plimsoll
  ports:
    - {name: https, port: 443, targetPort: https, protocol: TCP, appProtocol: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  maxUnavailable: 1
  # A replica that is down anyway must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
