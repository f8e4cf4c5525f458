# One replica for every 100 requests a second. The pods export the counter http_requests_total, and
# have the annotations prometheus.io/scrape: "true" and prometheus.io/port.
apiVersion: plimsoll.dev/v1
kind: Autoscaler
metadata:
  name: api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 2
  maxReplicas: 50
  # These pods take half a minute after they are Ready to get their full share of the traffic.
  warmUpSeconds: 30
  metrics:
    - type: Pods
      pods:
        metric: {name: http_requests_per_second}
        target: {type: AverageValue, averageValue: 100}
