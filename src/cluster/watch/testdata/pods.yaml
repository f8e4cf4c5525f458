# Between them, these pods set every field that Plimsoll reads.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: boxed}
handler: boxed
overhead: {podFixed: {cpu: 50m}}
---
apiVersion: v1
kind: Pod
metadata:
  name: busy
  labels: {app: web}
  annotations: {prometheus.io/scrape: "true", plimsoll.dev/node-affinity: RequiredDuringExecution}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]
spec:
  nodeName: a
  runtimeClassName: boxed
  priorityClassName: system-cluster-critical
  terminationGracePeriodSeconds: 70
  nodeSelector: {disk: ssd}
  tolerations: [{key: team, operator: Equal, value: red, effect: NoSchedule}, {operator: Exists}]
  volumes: [{name: scratch, emptyDir: {medium: Memory}}, {name: data, persistentVolumeClaim: {claimName: a}}]
  initContainers:
    - {name: proxy, image: a, restartPolicy: Always, resources: {requests: {cpu: 100m}}}
    - {name: setup, image: a, resources: {requests: {memory: 2Gi}}}
  containers:
    - name: app
      image: a
      ports: [{name: web, containerPort: 80}, {containerPort: 53, hostPort: 54, protocol: UDP, hostIP: 127.0.0.2}]
      resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {example.com/gpu: 1}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: zone, operator: In, values: [x, z]}]
            matchFields: [{key: metadata.name, operator: NotIn, values: [b]}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, namespaces: [shop], labelSelector: {matchLabels: {app: db}}}
        - topologyKey: kubernetes.io/hostname
          namespaceSelector: {}
          labelSelector: {matchExpressions: [{key: app, operator: Exists}]}
---
apiVersion: v1
kind: Pod
metadata: {name: waiting, annotations: {note: spoil me}}
spec:
  containers: [{name: app, image: a}]
  volumes: [{name: host, hostPath: {path: /a}}]
  resources: {requests: {cpu: 2}}
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
---
apiVersion: v1
kind: Pod
metadata: {name: sociable}
spec:
  containers: [{name: app, image: a}]
  volumes: [{name: scratch, emptyDir: {}}]
  affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: stateful}
spec:
  containers: [{name: app, image: a}]
  volumes:
    - name: data
      ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: claiming}
spec:
  containers: [{name: app, image: a}]
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
---
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  containers: [{name: app, image: a}]
