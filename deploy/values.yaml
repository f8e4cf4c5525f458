# values.schema.json describes every value.

image:
  # The default name is never pulled: load the image on the nodes, or name a repository of your own.
  repository: plimsoll
  # Default: the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  # Has no effect with the default repository.
  pullPolicy: ""
imagePullSecrets: []
# More labels for every object.
commonLabels: {}

# The APIs to register. Add external only if no other server provides external.metrics.k8s.io.
apis: [metrics, custom, diagnostics, quota]
# The controllers to run and to grant rights to: [none], or names, -names and "*".
controllers: ["*"]
# Scales workloads in the release's namespace with the size of the cluster.
proportional:
  # Such as [deployment/coredns]. With none, it is off.
  targets: []
  configMap: plimsoll-proportional
  # What to create a missing ConfigMap from, such as {linear: {nodesPerReplica: 16}}.
  defaultParams: {}
nodes:
  # For node groups in a management cluster: a Secret whose key `kubeconfig` reaches it. Also pass
  # --node-group-auto-discovery in extraArgs.
  cloudConfigSecret: ""
# More flags for `plimsoll serve`, such as --kubelet-insecure-tls.
extraArgs: []
# More environment variables for it, such as [{name: AWS_REGION, value: eu-west-1}].
extraEnv: []
# More volumes for it, such as one with the file of --kubelet-certificate-authority.
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  # Such as eks.amazonaws.com/role-arn, for IRSA.
  annotations: {}

# For an API server that cannot reach pods: true, or {enabled: true}. Null lets Helm take either form.
hostNetwork: null
# Default: 10250, or 10280 with hostNetwork, where the kubelet holds 10250.
containerPort: null

replicas: 2
# No limits: memory grows with the cluster, and a killed server stops every HPA.
resources:
  requests: {cpu: 50m, memory: 64Mi}
priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Default: off spot nodes and apart from each other, both by preference.
affinity: {}
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}

# Runs on every node if it has a cloud, reads usage, or both. See docs/guides/agent.md.
agent:
  # gce, aws or azure: marks each node when that cloud gives notice of termination.
  cloud: ""
  # Reads the CPU and memory of scaled pods from the node's cgroups, every second.
  usage: false
  # More flags for `plimsoll agent`, as --name=value. Its rights follow them.
  extraArgs: []
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 64Mi}
  priorityClassName: system-node-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  affinity: {}
  podAnnotations: {}
  podLabels: {}

tls:
  # A kubernetes.io/tls Secret to serve from, in place of Plimsoll's own CA. See certs/README.md.
  # Its name, or {name: NAME}. Null lets Helm take either form.
  existingSecret: null
apiService:
  # Set it to false while another provider still has one of the APIServices.
  create: true
  # With tls.existingSecret: its CA as PEM, or annotations that have the CA injected.
  caBundle: ""
  annotations: {}

serviceMonitor:
  # Needs the Prometheus Operator's CRDs.
  enabled: false
  labels: {}
  interval: 30s
  # Prometheus' ServiceAccount, which is then allowed to read /metrics.
  serviceAccount:
    name: ""
    namespace: ""
prometheusRule:
  # The alerts of alerts.yaml. Needs the Prometheus Operator's CRDs.
  enabled: false
  labels: {}
dashboard:
  # dashboard.json in a ConfigMap, for Grafana's sidecar.
  enabled: false
  namespace: ""
  labels: {}

networkPolicy:
  # Allows ingress only to Plimsoll's own ports.
  enabled: false
  # Who may reach the server. It must include the API server. Default: anyone.
  from: []
