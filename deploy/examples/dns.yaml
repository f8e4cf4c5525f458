# Scales CoreDNS by the cluster's size and by its query rate; the higher count wins.
# Stop any cluster-proportional-autoscaler for it first, or the two will overwrite each other.
# The rate needs CoreDNS's port 9153 to be announced, as kubeadm's kube-dns Service does.
apiVersion: plimsoll.dev/v1
kind: Autoscaler
metadata:
  name: coredns
  namespace: kube-system
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coredns}
  minReplicas: 2
  maxReplicas: 100
  proportional:
    linear: {coresPerReplica: 256, nodesPerReplica: 16}
  metrics:
    - type: Pods
      pods:
        metric: {name: coredns_dns_requests_per_second}
        target: {type: AverageValue, averageValue: 5000}
