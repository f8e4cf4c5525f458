status:
  phase: Running
  podIP: 127.128.0.1
  startTime: "2026-01-01T00:00:00Z"
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:09Z"}
    - {type: PodScheduled, status: "False", reason: Unschedulable}
  containerStatuses:
    - name: app
      state: {running: {startedAt: "2026-01-01T00:00:05Z"}}
      allocatedResources: {cpu: 900m}
      resources: {requests: {memory: 3Gi}}
  initContainerStatuses: [{name: proxy, state: {waiting: {}}}]
  ephemeralContainerStatuses: [{name: debug, state: {running: {}}}]
