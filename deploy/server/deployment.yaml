apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
  template:
    metadata:
      labels:
        app.kubernetes.io/name: plimsoll
    spec:
      serviceAccountName: plimsoll
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          # Off spot nodes, as Karpenter, EKS, AKS and GKE label them.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
                  - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
                  - {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
                  - {key: cloud.google.com/gke-spot, operator: DoesNotExist}
                  - {key: cloud.google.com/gke-preemptible, operator: DoesNotExist}
        # Apart, by node and then by zone. A spread constraint would ignore nodes without a zone.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {app.kubernetes.io/name: plimsoll}}
                matchLabelKeys: [pod-template-hash]
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector: {matchLabels: {app.kubernetes.io/name: plimsoll}}
                matchLabelKeys: [pod-template-hash]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: plimsoll
          image: plimsoll:0.1.0
          args:
            - serve
            - --tls-secret=plimsoll-tls
            - --metric-resolution=15s
            - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
            - --kubelet-use-node-status-port
            # Outlasts the time that proxies take to drop a stopping replica.
            - --shutdown-delay-duration=10s
            - --secure-port=10250
            - --custom-metrics=true
            - --controllers=*
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
          ports:
            - {name: https, containerPort: 10250, protocol: TCP}
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 3
            timeoutSeconds: 3
          # No limits: memory grows with the cluster, and a killed server stops every HPA.
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
