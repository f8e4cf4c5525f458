drainsBegan: "2026-12-29T10:52:48.93344776Z"
objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: fenced
    name: fenced
    uid: 89d7980a-28ac-4399-9b03-30b1b12825ac
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: kept
    name: kept
    uid: 8297e7e6-0c81-43c9-b023-3117e4b90e30
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: rejected
    name: rejected
    uid: fb88d187-834b-4f22-87ba-6f169b3e7915
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: shop
    name: shop
    uid: 202da28a-f026-4137-be3e-5c9b8f08bb63
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: shrinking
    name: shrinking
    uid: 1defc58b-37de-408a-a9d4-ed28b6e1b684
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: team
      quota: managed
    name: team
    uid: 686ee0f2-7aac-4e60-a005-65f53570945c
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      disk: ssd
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-0
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: simulated
    name: node-0
    uid: 2650606b-3d36-4a65-98c8-4f2d8cf18c3e
  spec: {}
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      plimsoll.dev/drain: "{\"set\":[\"cordon\",\"label\"],\"started\":\"2026-12-29T10:52:49Z\",\"deadline\":\"2026-12-29T11:42:48Z\"}"
      plimsoll.dev/notices: "{\"notices\":[{\"source\":\"scheduled-events\",\"id\":\"2026-12-29T11:42:48Z/instance-event-0000000006b339cb8\",\"deadline\":\"2026-12-29T11:42:48Z\",\"boot\":\"\"}],\"taints\":[\"plimsoll.dev/terminating:NoSchedule\"],\"terminatesAt\":\"2026-12-29T11:42:48Z\"}"
      plimsoll.dev/terminates-at: "2026-12-29T11:42:48Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-1
      kubernetes.io/os: linux
      node.kubernetes.io/exclude-from-external-load-balancers: "true"
      node.kubernetes.io/instance-type: simulated
    name: node-1
    uid: 9eba6899-a7ae-4b5c-87a1-8f396f674d14
  spec:
    taints:
    - effect: NoSchedule
      key: plimsoll.dev/terminating
    unschedulable: true
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      plimsoll.dev/drain: "{\"set\":[\"taint\",\"cordon\",\"label\"],\"started\":\"2026-12-29T10:52:50Z\",\"deadline\":\"2026-12-29T10:53:50Z\"}"
      plimsoll.dev/drained: "2026-12-29T10:53:50Z"
      plimsoll.dev/terminates-at: "2026-12-29T10:53:50Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-2
      kubernetes.io/os: linux
      node.kubernetes.io/exclude-from-external-load-balancers: "true"
      node.kubernetes.io/instance-type: simulated
    name: node-2
    uid: 5a5e293e-e9e4-45ef-93c4-5da2ef60c489
  spec:
    taints:
    - effect: NoSchedule
      key: plimsoll.dev/terminating
    unschedulable: true
- apiVersion: v1
  data:
    linear: "{\"nodesPerReplica\":1}"
  kind: ConfigMap
  metadata:
    name: dns
    namespace: kube-system
    uid: c33c4cd4-9bc7-4cd5-ae39-81950374a73e
- apiVersion: v1
  data:
    capacity: "{cpu: 64, memory: 256Gi}"
    defaultClaimSpec: "{cpu: 1, memory: 2Gi}"
    ratioMaxAllocationCPU: "0.25"
    ratioMaxAllocationMemory: "0.5"
    ratioOverCommitCPU: "1.5"
    ratioOverCommitMemory: "1.25"
  kind: ConfigMap
  metadata:
    name: kotary-config
    namespace: kube-system
    uid: a619e0b8-aef1-41ef-b129-73143cb42b2d
- apiVersion: v1
  data:
    nodes: dry-run
  kind: ConfigMap
  metadata:
    name: plimsoll
    namespace: kube-system
    uid: a143b42d-3a0c-41cb-b906-366e37cb9d8e
- apiVersion: v1
  data:
    ca.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6VENDQVZLZ0F3SUJBZ0lVV0l0VmJ1WUgxdjZPTEVDSGVyT3lHdmY3M1RVd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVME1UVTJNalkyT1RBZUZ3MHlOakV5TWpneApNRFV5TkRKYUZ3MHpNVEV5TWpneE1EVXlOREphTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFOREUxTmpJMk5qa3dkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFUdmNndG9DZkEwcGlldFZqRFgKVytMVEZxVU1haWRkVUp6aXhmQWZ5REp2M0YwMVRzazJldHhvQnRsNVNDYklybzNxYi9aUnVEOXBHVzBVU2ZZWgpVQkZUS1E0Z1JUU2xzWWxLNFM3cnhCbGVpbkNoVklqZWJaN2Fya08ySklkUzZneWpSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVVRoRWgwR0pETkEwYmRNRm11QW81c2dZVVYzRXdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3TnBBREJtQWpFQXdBeXNLSGNoR2tSSnpaL0I3ZnQ3SmhRdwpaVXgrcyswekMvWVhPa2duN0p0b0J4bjVLdW9BTEZiOUEzdCtLalo3QWpFQW5ORWdSVVNiNlFJNVl1YzRZNU1TCmFQZjk3dlczYnFPbitoRStLbmRmMDkwcjQzNXExejIrWkZPcVlnSElPeGI3Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0KLS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6RENDQVZLZ0F3SUJBZ0lVUGFMeW51Qzl4a2lBcGo1bFg2WWVycmNObFRrd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVME1UVTNNRFEyTkRBZUZ3MHlOakV5TWpneApNRFV5TlRCYUZ3MHpNVEV5TWpneE1EVXlOVEJhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFOREUxTnpBME5qUXdkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFTT2trRzlmcmhiajZ0clEyWnkKRjVlQ0Y0YTJ4T29Nb0FBb3pvSkZoSTFqdmtiKysvM0VmejZjcHUvOTYvRVhua2F0VTNMYXU1TDBSdGtMTUQyaApXaFVvdFVzVERIdjdzY0FpUklRUFZFbUFLM3FQZmNlR3NZbnVSLzdmNXZKRDc3R2pSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVXppM09IWFdnMVI3Z2dwSU1pVUMzVzdUemFIVXdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3Tm9BREJsQWpBaEcxSy9MUHJ0OGJWZ255cUc0blBQSktjSwpqUE1lanVpcktNN3FOb1M1VWJ4T0VveUtCMXFFTCtpUCtzbE00ZG9DTVFEL1RBWExCYnlISTBnN011cVU0eFk4ClY0OXhSYkY1U21BZlNsaVpnSVF3TSs4d2prUmlqaGNMWGZlQjh3S0wrMHc9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    next-ca.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6RENDQVZLZ0F3SUJBZ0lVUGFMeW51Qzl4a2lBcGo1bFg2WWVycmNObFRrd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVME1UVTNNRFEyTkRBZUZ3MHlOakV5TWpneApNRFV5TlRCYUZ3MHpNVEV5TWpneE1EVXlOVEJhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFOREUxTnpBME5qUXdkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFTT2trRzlmcmhiajZ0clEyWnkKRjVlQ0Y0YTJ4T29Nb0FBb3pvSkZoSTFqdmtiKysvM0VmejZjcHUvOTYvRVhua2F0VTNMYXU1TDBSdGtMTUQyaApXaFVvdFVzVERIdjdzY0FpUklRUFZFbUFLM3FQZmNlR3NZbnVSLzdmNXZKRDc3R2pSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVXppM09IWFdnMVI3Z2dwSU1pVUMzVzdUemFIVXdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3Tm9BREJsQWpBaEcxSy9MUHJ0OGJWZ255cUc0blBQSktjSwpqUE1lanVpcktNN3FOb1M1VWJ4T0VveUtCMXFFTCtpUCtzbE00ZG9DTVFEL1RBWExCYnlISTBnN011cVU0eFk4ClY0OXhSYkY1U21BZlNsaVpnSVF3TSs4d2prUmlqaGNMWGZlQjh3S0wrMHc9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    next-ca.key: >-
      LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JRzJBZ0VBTUJBR0J5cUdTTTQ5QWdFR0JTdUJCQUFpQklHZU1JR2JBZ0VCQkRBdHFzZHd3dUh6VFRDN2VxQkcKQllIVlVWL0o3ZUVSNExlWDR5WlJJVFYzdjE0VnFWZTN5Z01hUVcrcjByaGE5RGloWkFOaUFBU09ra0c5ZnJoYgpqNnRyUTJaeUY1ZUNGNGEyeE9vTW9BQW96b0pGaEkxanZrYisrLzNFZno2Y3B1Lzk2L0VYbmthdFUzTGF1NUwwClJ0a0xNRDJoV2hVb3RVc1RESHY3c2NBaVJJUVBWRW1BSzNxUGZjZUdzWW51Ui83ZjV2SkQ3N0U9Ci0tLS0tRU5EIFBSSVZBVEUgS0VZLS0tLS0K
    signing-ca.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6VENDQVZLZ0F3SUJBZ0lVV0l0VmJ1WUgxdjZPTEVDSGVyT3lHdmY3M1RVd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVME1UVTJNalkyT1RBZUZ3MHlOakV5TWpneApNRFV5TkRKYUZ3MHpNVEV5TWpneE1EVXlOREphTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFOREUxTmpJMk5qa3dkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFUdmNndG9DZkEwcGlldFZqRFgKVytMVEZxVU1haWRkVUp6aXhmQWZ5REp2M0YwMVRzazJldHhvQnRsNVNDYklybzNxYi9aUnVEOXBHVzBVU2ZZWgpVQkZUS1E0Z1JUU2xzWWxLNFM3cnhCbGVpbkNoVklqZWJaN2Fya08ySklkUzZneWpSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVVRoRWgwR0pETkEwYmRNRm11QW81c2dZVVYzRXdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3TnBBREJtQWpFQXdBeXNLSGNoR2tSSnpaL0I3ZnQ3SmhRdwpaVXgrcyswekMvWVhPa2duN0p0b0J4bjVLdW9BTEZiOUEzdCtLalo3QWpFQW5ORWdSVVNiNlFJNVl1YzRZNU1TCmFQZjk3dlczYnFPbitoRStLbmRmMDkwcjQzNXExejIrWkZPcVlnSElPeGI3Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    signing-ca.key: >-
      LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JRzJBZ0VBTUJBR0J5cUdTTTQ5QWdFR0JTdUJCQUFpQklHZU1JR2JBZ0VCQkRBTU41aDJ3VTlVb1U3NWdYSWcKWnh2TG05czhkTEhtSldUcmdkNEw3ejh3NUp2TXJJaUIyQUhQZlcwYzVHVFFqRitoWkFOaUFBVHZjZ3RvQ2ZBMApwaWV0VmpEWFcrTFRGcVVNYWlkZFVKeml4ZkFmeURKdjNGMDFUc2syZXR4b0J0bDVTQ2JJcm8zcWIvWlJ1RDlwCkdXMFVTZllaVUJGVEtRNGdSVFNsc1lsSzRTN3J4QmxlaW5DaFZJamViWjdhcmtPMkpJZFM2Z3c9Ci0tLS0tRU5EIFBSSVZBVEUgS0VZLS0tLS0K
    tls.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUI0ekNDQVdtZ0F3SUJBZ0lVZDAyVTJ6K0dVR1dPRnRya3l5S2tKU25EUzJzd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVME1UVTJNalkyT1RBZUZ3MHlOakV5TWpneApNRFV5TkRKYUZ3MHlOekF6TWpreE1EVXlOREphTUJNeEVUQVBCZ05WQkFNTUNIQnNhVzF6YjJ4c01IWXdFQVlICktvWkl6ajBDQVFZRks0RUVBQ0lEWWdBRTMwM01OQ3o3YzU5dGN0eGh2bDBuWmlYaXFCcW5PaU14eHR3Um4vMUIKUXFCeG5VcVBFak1BOW9pdEd1SzVLQUZoSmlLTXNGa1NKRWVZS3F3aWEyLzhOa1Azb2l4cGhWSmF0eGVMOUxWMwpKTHRYT1lwOFEvelBlWGt2SEttVVhYd3JvMjB3YXpBZkJnTlZIU01FR0RBV2dCUk9FU0hRWWtNMERSdDB3V2E0CkNqbXlCaFJYY1RBakJnTlZIUkVFSERBYWdoaHdiR2x0YzI5c2JDNXJkV0psTFhONWMzUmxiUzV6ZG1Nd0RnWUQKVlIwUEFRSC9CQVFEQWdlQU1CTUdBMVVkSlFRTU1Bb0dDQ3NHQVFVRkJ3TUJNQW9HQ0NxR1NNNDlCQU1EQTJnQQpNR1VDTUdiSDZMdXhOK3pGS1NkZEU4NEM0dENWektJajJNU3VoSmF6a1RTcVEycXR5aEtXYTU0eS8xVnhXcm5TCmVTQVRjZ0l4QVBvK1REaFo5ZTF1RmFWVmM1bzN6MGhTQWdlYWx4RE9wT0N3M0c1ditnQzJOY2grZ1dTM3p1ZWYKbXkxYStLOUl6dz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    tls.key: >-
      LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JRzJBZ0VBTUJBR0J5cUdTTTQ5QWdFR0JTdUJCQUFpQklHZU1JR2JBZ0VCQkRBQks3T0dxSGtnaERJRU1xTEcKdmttbU5zYlppdzJRRHJ3elVsUlE5djhoUWtIM1NOOHRSVit0RXFDbFlHbkgwMWVoWkFOaUFBVGZUY3cwTFB0egpuMjF5M0dHK1hTZG1KZUtvR3FjNkl6SEczQkdmL1VGQ29IR2RTbzhTTXdEMmlLMGE0cmtvQVdFbUlveXdXUklrClI1Z3FyQ0pyYi93MlEvZWlMR21GVWxxM0Y0djB0WGNrdTFjNWlueEQvTTk1ZVM4Y3FaUmRmQ3M9Ci0tLS0tRU5EIFBSSVZBVEUgS0VZLS0tLS0K
  kind: Secret
  metadata:
    name: plimsoll-tls
    namespace: kube-system
    uid: 63170bd3-88d5-461d-99a6-7a5a24d93698
  type: Opaque
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: plimsoll
    namespace: kube-system
    uid: 4519be5a-5972-4413-aadd-27a9049941a6
  spec:
    acquireTime: "2026-12-29T10:52:42.690589Z"
    holderIdentity: process-13838_24f96d6760065e4e
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2026-12-29T10:52:48.740163Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      plimsoll.dev/reservations: "{\"fenced\":{\"quotaVersion\":\"349\",\"amounts\":{\"cpu\":2000,\"memory\":4294967296}}}"
    name: plimsoll-quota
    namespace: kube-system
    uid: c30d6c09-0dea-4a31-8e50-cced3ff05add
  spec:
    renewTime: "2026-12-29T10:52:47.132819Z"
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    generation: 4
    name: dns
    namespace: kube-system
    uid: 82819f2c-681a-4223-b799-eb6da69d7df2
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: dns
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: dns
      spec:
        containers:
        - image: lab.local/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 50m
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    generation: 2
    name: web
    namespace: kube-system
    uid: 58988b02-7fb2-4f46-b90d-f8c2c23bbc21
  spec:
    progressDeadlineSeconds: 600
    replicas: 4
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: lab.local/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            requests:
              cpu: 50m
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    generation: 1
    labels:
      pod-template-hash: abc
    name: surging
    namespace: shop
    uid: 0e7182f5-c0c3-44e9-af5e-767b169f3d73
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: surging
        pod-template-hash: abc
    template:
      metadata:
        labels:
          app: surging
          pod-template-hash: abc
      spec:
        containers:
        - image: lab.local/app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    replicas: 0
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    generation: 1
    name: guarded
    namespace: shop
    uid: 1f59db71-9d1e-417d-a1b7-2f41932f53a2
  spec:
    minAvailable: 1
    selector:
      matchLabels:
        app: guarded
  status:
    currentHealthy: 0
    desiredHealthy: 0
    disruptionsAllowed: 0
    expectedPods: 0
    observedGeneration: 1
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    annotations:
      plimsoll.dev/fenced-version: "349"
    name: managed-quota
    namespace: fenced
    uid: b669bfd4-4616-4ee0-9dc6-9ffb04a2e0e5
  spec:
    hard:
      cpu: "1"
      memory: 4Gi
  status: {}
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    labels:
      creator: kotary-controller
    name: managed-quota
    namespace: kept
    uid: b2597384-ce21-45bb-b98e-7bac8f9ae9cb
  spec:
    hard:
      cpu: "5"
      memory: 4Gi
  status: {}
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    labels:
      creator: kotary-controller
    name: managed-quota
    namespace: shrinking
    uid: 14d40c2c-89d4-4138-a807-5423ca480d5e
  spec:
    hard:
      cpu: "4"
      memory: 4Gi
  status: {}
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    labels:
      creator: kotary-controller
    name: managed-quota
    namespace: team
    uid: 55f4e28c-b1dc-402c-9cd0-168c55aca02d
  spec:
    hard:
      cpu: "1"
      memory: 2Gi
  status: {}
- apiVersion: cagip.github.com/v1
  kind: ResourceQuotaClaim
  metadata:
    generation: 1
    name: wish
    namespace: fenced
    uid: 31e2cfe2-0dde-4efd-9144-e8c9367e8d2d
  spec:
    cpu: "2"
    memory: 4Gi
- apiVersion: cagip.github.com/v1
  kind: ResourceQuotaClaim
  metadata:
    annotations:
      plimsoll.dev/decided-generation: 2/b1c1a846-4186-4154-878b-3a2de8a296bf
      plimsoll.dev/keep: "true"
    generation: 2
    name: wish
    namespace: kept
    uid: b1c1a846-4186-4154-878b-3a2de8a296bf
  spec:
    cpu: "5"
    memory: 4Gi
  status:
    details: Granted 5 of CPU and 4Gi of Memory
    phase: ACCEPTED
- apiVersion: cagip.github.com/v1
  kind: ResourceQuotaClaim
  metadata:
    annotations:
      plimsoll.dev/decided-generation: 2/06301e2f-e24c-412b-a7de-025ff86a543b
    generation: 2
    name: wish
    namespace: rejected
    uid: 06301e2f-e24c-412b-a7de-025ff86a543b
  spec:
    cpu: "20"
    memory: 4Gi
  status:
    details: Exceeded CPU allocation limit claiming 20 but limited to 16
    phase: REJECTED
- apiVersion: cagip.github.com/v1
  kind: ResourceQuotaClaim
  metadata:
    generation: 1
    name: wish
    namespace: shrinking
    uid: d638839e-e48a-4107-8dd0-62abcfe06289
  spec:
    cpu: "2"
    memory: 4Gi
  status:
    details: Awaiting lower CPU consumption claiming 2 but current total of CPU request is 3
    phase: PENDING
- apiVersion: plimsoll.dev/v1
  kind: Autoscaler
  metadata:
    generation: 1
    name: trial
    namespace: kube-system
    uid: 348383d2-e128-46b2-b646-eaff880bffab
  spec:
    dryRun: true
    maxReplicas: 4
    metrics:
    - pods:
        metric:
          name: absent
        target:
          averageValue: "1"
          type: AverageValue
      type: Pods
    minReplicas: 1
    proportional:
      linear:
        nodesPerReplica: 1
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: web
    warmUpSeconds: 10
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T10:52:44Z"
      message: the count is worked out, but not written
      reason: DryRun
      status: "True"
      type: AbleToScale
    - lastTransitionTime: "2026-12-29T10:52:45Z"
      message: "absent: no pod has a value; web-0: no such series"
      reason: FailedGetPodsMetric
      status: "False"
      type: ScalingActive
    - lastTransitionTime: "2026-12-29T10:52:45Z"
      message: no policy or bound holds the count
      reason: DesiredWithinRange
      status: "False"
      type: ScalingLimited
    currentMetrics:
    - type: ""
    currentReplicas: 4
    decision:
      currentReplicas: 4
      desiredReplicas: 4
      holds:
      - message: a metric has no value, so nothing shrinks
        reason: MetricFailed
      metrics:
      - arithmetic: []
        countedPods: 0
        failure: "no pod has a value; web-0: no such series"
        leftOut:
        - count: 4
          pods:
          - web-0
          - web-1
          - web-2
          - web-3
          reason: NoSample
        name: absent
        target: "1"
      - arithmetic:
        - 48 cores call for 1, and 3 nodes for 3
        current: 3 nodes
        leftOut: []
        name: proportional
        proposal: 3
        target: cluster size
      proposal: 3
      time: "2026-12-29T10:52:45Z"
    desiredReplicas: 4
    observedGeneration: 1
    reference: Deployment/web
    selector: app=web
    targets: "absent: <unknown>/1, proportional: 3 nodes/cluster size"
- apiVersion: plimsoll.dev/v1
  kind: Autoscaler
  metadata:
    generation: 1
    name: web
    namespace: kube-system
    uid: b51c7584-60d6-4727-bb10-a82e1b85d683
  spec:
    maxReplicas: 4
    metrics:
    - resource:
        name: cpu
        target:
          averageUtilization: 50
          type: Utilization
      type: Resource
    minReplicas: 1
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: web
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T10:52:44Z"
      message: a higher count, 4, was proposed within the last 5m0s
      reason: ScaleDownStabilized
      status: "True"
      type: AbleToScale
    - lastTransitionTime: "2026-12-29T10:52:47Z"
      message: a count was worked out
      reason: ValidMetricFound
      status: "True"
      type: ScalingActive
    - lastTransitionTime: "2026-12-29T10:52:46Z"
      message: no policy or bound holds the count
      reason: DesiredWithinRange
      status: "False"
      type: ScalingLimited
    currentMetrics:
    - resource:
        current:
          averageUtilization: 0
          averageValue: 1m
        name: cpu
      type: Resource
    currentReplicas: 4
    decision:
      currentReplicas: 4
      desiredReplicas: 4
      holds:
      - message: a higher count, 4, was proposed within the last 5m0s
        reason: ScaleDownStabilized
        until: "2026-12-29T10:57:47Z"
      metrics:
      - arithmetic:
        - 0.00 of the target × 4 pods, rounded up, is 0
        countedPods: 4
        current: 0%
        leftOut: []
        name: cpu
        proposal: 0
        target: 50%
      proposal: 0
      time: "2026-12-29T10:52:47Z"
    desiredReplicas: 4
    lastScaleTime: "2026-12-29T10:52:44Z"
    observedGeneration: 1
    reference: Deployment/web
    selector: app=web
    targets: "cpu: 0%/50%"
- apiVersion: v1
  kind: Pod
  metadata:
    generation: 1
    labels:
      app: shipper
    name: shipper
    namespace: kube-system
    uid: 0343ffa2-c091-41a9-8379-a58a2f72e2f7
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-45x8z
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-45x8z
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      prometheus.io/port: "21006"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-0
    namespace: kube-system
    uid: b215beca-96d9-449d-ae1a-51e177023f0d
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources:
        requests:
          cpu: "1"
          memory: 64Mi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-f6p7w
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-0
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-f6p7w
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      prometheus.io/port: "21006"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-1
    namespace: kube-system
    uid: 97301da8-e028-4a1e-8437-f8d5819b3f69
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources:
        requests:
          cpu: "1"
          memory: 64Mi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-7blr5
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-0
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-7blr5
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      prometheus.io/port: "21006"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-2
    namespace: kube-system
    uid: e9fafe42-25d9-464f-bd87-c6c71fcfb86f
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources:
        requests:
          cpu: "1"
          memory: 64Mi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-sb5cw
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-0
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-sb5cw
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      prometheus.io/port: "21006"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-3
    namespace: kube-system
    uid: ffd4961c-1697-4348-a5e8-1da2dcf403f6
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources:
        requests:
          cpu: "1"
          memory: 64Mi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-54rcr
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-0
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-54rcr
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    generation: 1
    labels:
      app: guarded
    name: guarded
    namespace: shop
    uid: 153f4f37-29fa-47c4-8d32-2394f3abfb57
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-q5scm
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-q5scm
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      plimsoll.dev/node-affinity: RequiredDuringExecution
      prometheus.io/port: "21006"
      prometheus.io/scrape: "true"
    generation: 1
    name: picky
    namespace: shop
    uid: f4f08d8d-0bef-4d84-8e90-8f1c93540621
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-mns2b
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-0
    nodeSelector:
      disk: ssd
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-mns2b
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      plimsoll.dev/surge: "true"
    generation: 1
    labels:
      app: surging
      plimsoll.dev/detached: abc
    name: surging
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: surging
      uid: "1"
    uid: d3ace8c9-4dd2-4953-b468-8deb14055bc5
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-5x592
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-5x592
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
- apiVersion: v1
  kind: Pod
  metadata:
    generation: 1
    name: large
    namespace: shrinking
    uid: c14cfd18-de99-4c4e-b37d-e8252e24c804
  spec:
    containers:
    - image: lab.local/app:1
      imagePullPolicy: IfNotPresent
      name: app
      resources:
        requests:
          cpu: "3"
          memory: 1Gi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-wtbmj
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node-0
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-wtbmj
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
