# `plimsoll manifests --agent CLOUD` and the chart add --cloud. With --agent-usage, they add --usage and usage-pod.yaml.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: plimsoll-agent
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll-agent
spec:
  # There are no probes: the agent exits if one of its loops ends. This keeps one that exits at once
  # from being rolled out everywhere.
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: plimsoll-agent
    spec:
      serviceAccountName: plimsoll-agent
      priorityClassName: system-node-critical
      enableServiceLinks: false
      # From a pod's own network, GKE hides the notices and AWS's tokens do not arrive. An agent
      # that only reads usage has its own network.
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector:
        kubernetes.io/os: linux
      # These nodes run no DaemonSet's pods, or have no metadata service.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, hybrid]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
      # Its own taint too, which it has to be there to remove.
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: plimsoll:0.1.0
          args:
            - agent
            - --bind-address=$(POD_IP)
            - --metrics-port=10281
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
            - name: NODE_IP
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: status.hostIP}
            - name: POD_IP
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: status.podIP}
          ports:
            - {name: metrics, containerPort: 10281, protocol: TCP}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
