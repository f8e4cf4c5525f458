# Keeps the Deployment web near 60 % of its CPU requests. Every container needs a CPU request.
apiVersion: plimsoll.dev/v1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
