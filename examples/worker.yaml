# Redis, and a worker that runs only while the list "jobs" has items, for `cargo cluster`.
# That cluster has no DNS, so Redis listens on the node's address.
apiVersion: v1
kind: Namespace
metadata: {name: queue}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: redis, namespace: queue}
spec:
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      hostNetwork: true
      containers:
        - name: redis
          image: redis:lab
          command: [redis-server, --protected-mode, "no", --save, ""]
          readinessProbe:
            tcpSocket: {port: 6379}
            periodSeconds: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: queue}
spec:
  replicas: 0
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: worker
          image: redis:lab
          args: [-c, "while sleep 3; do redis-cli -h 10.200.0.1 rpop jobs; done"]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker, namespace: queue}
spec:
  scaleTargetRef: {name: worker}
  cooldownPeriod: 10
  triggers:
    - type: redis
      metadata: {address: "10.200.0.1:6379", listName: jobs, listLength: "5"}
