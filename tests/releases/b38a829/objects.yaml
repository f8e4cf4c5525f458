drainsBegan: "2026-12-29T22:15:56.104324791Z"
objects:
- apiVersion: v1
  kind: Namespace
  metadata:
    labels:
      kubernetes.io/metadata.name: fenced
    name: fenced
    uid: f87a7589-45d7-4d72-bdee-78e161bc279b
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
    uid: b4f762f1-6851-4242-91d4-f1c1754f9fa7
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
    uid: c68ce64d-6ae9-4992-96dd-a7dc8282d53f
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
    uid: 39fecf59-fa40-44d1-86da-b93e626ba118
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
    uid: 27b1817b-9f8c-4339-be65-432c477ed146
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
    uid: cc42b3d2-1758-45b5-8178-7083e1ebcabe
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
    uid: b6875afe-8807-4c6f-80c1-a0cfb2f9267e
  spec: {}
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      plimsoll.dev/drain: "{\"set\":[\"cordon\",\"label\"],\"started\":\"2026-12-29T22:15:57Z\",\"deadline\":\"2026-12-29T23:05:56Z\"}"
      plimsoll.dev/notices: "{\"notices\":[{\"source\":\"scheduled-events\",\"id\":\"2026-12-29T23:05:56Z/instance-event-0000000006b343cd4\",\"deadline\":\"2026-12-29T23:05:56Z\",\"boot\":\"\"}],\"taints\":[\"plimsoll.dev/terminating:NoSchedule\"],\"terminatesAt\":\"2026-12-29T23:05:56Z\"}"
      plimsoll.dev/terminates-at: "2026-12-29T23:05:56Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-1
      kubernetes.io/os: linux
      node.kubernetes.io/exclude-from-external-load-balancers: "true"
      node.kubernetes.io/instance-type: simulated
    name: node-1
    uid: 455fa2b6-b9b0-4840-b6e4-38a71e66cc4f
  spec:
    taints:
    - effect: NoSchedule
      key: plimsoll.dev/terminating
    unschedulable: true
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      plimsoll.dev/drain: "{\"set\":[\"taint\",\"cordon\",\"label\"],\"started\":\"2026-12-29T22:15:57Z\",\"deadline\":\"2026-12-29T22:16:57Z\"}"
      plimsoll.dev/drained: "2026-12-29T22:16:57Z"
      plimsoll.dev/terminates-at: "2026-12-29T22:16:57Z"
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-2
      kubernetes.io/os: linux
      node.kubernetes.io/exclude-from-external-load-balancers: "true"
      node.kubernetes.io/instance-type: simulated
    name: node-2
    uid: 3966db5e-d503-41f3-a4af-9746db9d71bb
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
    uid: 576241f6-f7c0-47ac-b467-8ab79c7ede5b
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
    uid: 3c9a1471-4cd0-4b95-b3c8-3f5f541ecd4d
- apiVersion: v1
  data:
    nodes: dry-run
  kind: ConfigMap
  metadata:
    name: plimsoll
    namespace: kube-system
    uid: 810e57d3-e944-4cf7-b383-6c23e7388c28
- apiVersion: v1
  data:
    ca.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6VENDQVZLZ0F3SUJBZ0lVVjN4Wm4zazViY0w1ZUNuNmZwckhLME11c3VNd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVNE1qVTBPREkwT1RBZUZ3MHlOakV5TWpneQpNakUxTkRoYUZ3MHpNVEV5TWpneU1qRTFORGhhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFPREkxTkRneU5Ea3dkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFTOGQ2Z2xQUTJRYm1tVDEyN1MKZWNwUzlXSWVNNHppYUhyc09KaEw0YWgwZ3hCd2lGQTlrS1JEc01FckdxckRBdkdWSnVaRHN3Ymg1MzgzNE9MdQpxY0NJUFlybnFFeUNXN0NIbnBURGR0UVpMaVFKM3BVa1V0aW83emZIS3RUMVZScWpSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVWt0aHVOYm44WU1tLzdVWVJyVnlzdFVHaC9WMHdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3TnBBREJtQWpFQWp5SGd3bXJ2UWcvcGc1dWZtS0lIbzZENgpOTWI3OFllYkoxYllDeDNOTGFOUEhQdE81bEtQYXl1ZjVaVUpOS2lvQWpFQW0zMlJyd2RqUEhDejlJTG50eEU0CkExekxDNUxoZk4zaG9nUExMemZheUEvU25FRXFqQStHbDRGNUlSTG02eDcrCi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0KLS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6RENDQVZLZ0F3SUJBZ0lVU3hWd25DcFhOaW1va3EzZkFZTExkZVh1UEZzd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVNE1qVTJNRFEwTXpBZUZ3MHlOakV5TWpneQpNakUyTURCYUZ3MHpNVEV5TWpneU1qRTJNREJhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFPREkxTmpBME5ETXdkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFSdWI0NG0rOVRiNk92MFNjcCsKK0ZCb3VQdnZSMWRBR243eU85aHI1eTl0NFJ0bncxcDBWT1ZMbEgwM2NPRmhmMFd1Zm9KR1V1S2IvVWVFaFBaSQpHS0cxL0xZNjFla1Q1N0ZnNEVWRkJvNUJHOWVyK3V6TTZ6amdDQ1cxaGc2Ri92R2pSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVThoUzZ0RUxrQzVBUEpCYXFpYWxQL2FvekRIMHdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3Tm9BREJsQWpFQTA0dmRtbFEvMlFOS3JCUFZqK2w3MVdhbgpHWS9xTVlZOEx2c2pzWnBaN0ZHVW5JUVBrNm8wNldLcXNRa0l6cy8zQWpBdE1TcERVU253MGUvUEhrZFBOd1pYClYrbkp1eHpsKzQ2dVFlakFWOGRqcm9KdmZvUGMwbStLc1VRS1Y4VTlBYzg9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    next-ca.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6RENDQVZLZ0F3SUJBZ0lVU3hWd25DcFhOaW1va3EzZkFZTExkZVh1UEZzd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVNE1qVTJNRFEwTXpBZUZ3MHlOakV5TWpneQpNakUyTURCYUZ3MHpNVEV5TWpneU1qRTJNREJhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFPREkxTmpBME5ETXdkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFSdWI0NG0rOVRiNk92MFNjcCsKK0ZCb3VQdnZSMWRBR243eU85aHI1eTl0NFJ0bncxcDBWT1ZMbEgwM2NPRmhmMFd1Zm9KR1V1S2IvVWVFaFBaSQpHS0cxL0xZNjFla1Q1N0ZnNEVWRkJvNUJHOWVyK3V6TTZ6amdDQ1cxaGc2Ri92R2pSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVThoUzZ0RUxrQzVBUEpCYXFpYWxQL2FvekRIMHdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3Tm9BREJsQWpFQTA0dmRtbFEvMlFOS3JCUFZqK2w3MVdhbgpHWS9xTVlZOEx2c2pzWnBaN0ZHVW5JUVBrNm8wNldLcXNRa0l6cy8zQWpBdE1TcERVU253MGUvUEhrZFBOd1pYClYrbkp1eHpsKzQ2dVFlakFWOGRqcm9KdmZvUGMwbStLc1VRS1Y4VTlBYzg9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    next-ca.key: >-
      LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JRzJBZ0VBTUJBR0J5cUdTTTQ5QWdFR0JTdUJCQUFpQklHZU1JR2JBZ0VCQkRBa1FqYktjbDk1YWdBRFZjY0kKUmxGaEhHdjhNR0d3K1Vnb0x3dW4wVWNNNGVlYzhJa1dpOW5LMW0vbVNYY1pZbFdoWkFOaUFBUnViNDRtKzlUYgo2T3YwU2NwKytGQm91UHZ2UjFkQUduN3lPOWhyNXk5dDRSdG53MXAwVk9WTGxIMDNjT0ZoZjBXdWZvSkdVdUtiCi9VZUVoUFpJR0tHMS9MWTYxZWtUNTdGZzRFVkZCbzVCRzllcit1ek02empnQ0NXMWhnNkYvdkU9Ci0tLS0tRU5EIFBSSVZBVEUgS0VZLS0tLS0K
    signing-ca.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6VENDQVZLZ0F3SUJBZ0lVVjN4Wm4zazViY0w1ZUNuNmZwckhLME11c3VNd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVNE1qVTBPREkwT1RBZUZ3MHlOakV5TWpneQpNakUxTkRoYUZ3MHpNVEV5TWpneU1qRTFORGhhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFPREkxTkRneU5Ea3dkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFTOGQ2Z2xQUTJRYm1tVDEyN1MKZWNwUzlXSWVNNHppYUhyc09KaEw0YWgwZ3hCd2lGQTlrS1JEc01FckdxckRBdkdWSnVaRHN3Ymg1MzgzNE9MdQpxY0NJUFlybnFFeUNXN0NIbnBURGR0UVpMaVFKM3BVa1V0aW83emZIS3RUMVZScWpSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVWt0aHVOYm44WU1tLzdVWVJyVnlzdFVHaC9WMHdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3TnBBREJtQWpFQWp5SGd3bXJ2UWcvcGc1dWZtS0lIbzZENgpOTWI3OFllYkoxYllDeDNOTGFOUEhQdE81bEtQYXl1ZjVaVUpOS2lvQWpFQW0zMlJyd2RqUEhDejlJTG50eEU0CkExekxDNUxoZk4zaG9nUExMemZheUEvU25FRXFqQStHbDRGNUlSTG02eDcrCi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    signing-ca.key: >-
      LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JRzJBZ0VBTUJBR0J5cUdTTTQ5QWdFR0JTdUJCQUFpQklHZU1JR2JBZ0VCQkRDSExOQm5FWHEwYkJRN1BLajcKNExnRWlybEIwU0VEZG1NNDIxR202cDB3M3Q5dmRSR3lDTHVPeUdZNmhqM1BkUEdoWkFOaUFBUzhkNmdsUFEyUQpibW1UMTI3U2VjcFM5V0llTTR6aWFIcnNPSmhMNGFoMGd4QndpRkE5a0tSRHNNRXJHcXJEQXZHVkp1WkRzd2JoCjUzODM0T0x1cWNDSVBZcm5xRXlDVzdDSG5wVERkdFFaTGlRSjNwVWtVdGlvN3pmSEt0VDFWUm89Ci0tLS0tRU5EIFBSSVZBVEUgS0VZLS0tLS0K
    tls.crt: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUI1RENDQVdtZ0F3SUJBZ0lVUE90cmlFU1B2STVJQTQ4L1I2L2dPODg1M3B3d0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVNE1qVTBPREkwT1RBZUZ3MHlOakV5TWpneQpNakUxTkRoYUZ3MHlOekF6TWpreU1qRTFORGhhTUJNeEVUQVBCZ05WQkFNTUNIQnNhVzF6YjJ4c01IWXdFQVlICktvWkl6ajBDQVFZRks0RUVBQ0lEWWdBRXdnK1pkaDN0eE5BRzFaaU0rNTdCL2ZBYjNSRUJ0YXJJQi83S1Zydi8KTnJ1Q3k0YysycWllNW1IODE5ZVdkSkhaMmdjVXk0QWFFdTI5Qmlhb3Q0OFFoRWFlSlVuZEpFRlo4VkVFSGNBRwpzZCswSzdjcWd4My8ra1Q3YVd1ajBhNG5vMjB3YXpBZkJnTlZIU01FR0RBV2dCU1MyRzQxdWZ4Z3liL3RSaEd0ClhLeTFRYUg5WFRBakJnTlZIUkVFSERBYWdoaHdiR2x0YzI5c2JDNXJkV0psTFhONWMzUmxiUzV6ZG1Nd0RnWUQKVlIwUEFRSC9CQVFEQWdlQU1CTUdBMVVkSlFRTU1Bb0dDQ3NHQVFVRkJ3TUJNQW9HQ0NxR1NNNDlCQU1EQTJrQQpNR1lDTVFDRkJscHYzbHNEcVNEQWhwMEdtWkZKUDZTa1BBVVdCa2svaklVMHNyd3FzS3h6enVPSVNxV2gvdDU4ClhPZmxwN3NDTVFERnMzV2x6dWRZRVNtbnN3dk1WWWt5S3NBVUZWSlMzVE8yZTZrdVBpc3dXRU05RHpmZlZXL0sKNnFjTG5pcE1HSEE9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    tls.key: >-
      LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JRzJBZ0VBTUJBR0J5cUdTTTQ5QWdFR0JTdUJCQUFpQklHZU1JR2JBZ0VCQkREVTV5YnV5WDhxUjB4STdVZVIKSllzTGpnM3JwVmN5M0ZpRVh0SFNpWjFGc2dXY2Jrd2tZRUJCZW9rY0xmdUhabjZoWkFOaUFBVENENWwySGUzRQowQWJWbUl6N25zSDk4QnZkRVFHMXFzZ0gvc3BXdS84MnU0TExoejdhcUo3bVlmelgxNVowa2RuYUJ4VExnQm9TCjdiMEdKcWkzanhDRVJwNGxTZDBrUVZueFVRUWR3QWF4MzdRcnR5cURIZi82UlB0cGE2UFJyaWM9Ci0tLS0tRU5EIFBSSVZBVEUgS0VZLS0tLS0K
  kind: Secret
  metadata:
    name: plimsoll-tls
    namespace: kube-system
    uid: 150ffe53-07bf-49f5-b177-279d6bd56b72
  type: Opaque
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: plimsoll
    namespace: kube-system
    uid: 46f505f9-afd0-4da3-abb4-4a72cb307df0
  spec:
    acquireTime: "2026-12-29T22:15:48.283414Z"
    holderIdentity: process-16542_a33deabd7b633b1d
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2026-12-29T22:16:00.496732Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      plimsoll.dev/reservations: "{\"fenced\":{\"quotaVersion\":\"360\",\"amounts\":{\"cpu\":2000,\"memory\":4294967296}}}"
    name: plimsoll-quota
    namespace: kube-system
    uid: bd10be84-117b-408d-83b4-1b9b8f8979b4
  spec:
    renewTime: "2026-12-29T22:15:54.302179Z"
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    generation: 4
    name: dns
    namespace: kube-system
    uid: 95dc0f35-94a3-413f-9da3-9ce2c3bfeb20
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
    name: eager
    namespace: kube-system
    uid: 05dfecfa-b33f-4e5e-bad8-257806c3d65c
  spec:
    progressDeadlineSeconds: 600
    replicas: 3
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: eager
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: eager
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
    uid: 033ee9fc-3770-4ab4-aa87-c85454b8facc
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
    uid: 6bf2bc26-ccbe-486b-b123-d628aa71a431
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
    uid: 57927025-7653-4d32-a8da-b5dac49cfecf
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
      plimsoll.dev/fenced-version: "360"
    name: managed-quota
    namespace: fenced
    uid: 28ae5285-adb3-45f4-97d1-a7be668a6dbf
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
    uid: c2c7197a-3f5f-4587-94ee-3fd132371464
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
    uid: 3870aa16-bb5f-4f9a-9097-144e6dded26f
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
    uid: ba15ba6c-5f35-4ef8-9265-0ab6b6fefe82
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
    uid: 2a9d4965-9eb1-42c1-bea3-f75195fc0c8d
  spec:
    cpu: "2"
    memory: 4Gi
- apiVersion: cagip.github.com/v1
  kind: ResourceQuotaClaim
  metadata:
    annotations:
      plimsoll.dev/decided-generation: 2/0bea7791-a12f-4058-9270-14778cad4d28
      plimsoll.dev/keep: "true"
    generation: 2
    name: wish
    namespace: kept
    uid: 0bea7791-a12f-4058-9270-14778cad4d28
  spec:
    cpu: "5"
    memory: 4Gi
  status:
    details: Granted 5 of CPU and 4Gi of Memory (generation 2)
    phase: ACCEPTED
- apiVersion: cagip.github.com/v1
  kind: ResourceQuotaClaim
  metadata:
    annotations:
      plimsoll.dev/decided-generation: 2/03c4327a-d116-443f-a7f1-20495d373ca1
    generation: 2
    name: wish
    namespace: rejected
    uid: 03c4327a-d116-443f-a7f1-20495d373ca1
  spec:
    cpu: "20"
    memory: 4Gi
  status:
    details: Exceeded CPU allocation limit claiming 20 but limited to 16 (generation 2)
    phase: REJECTED
- apiVersion: cagip.github.com/v1
  kind: ResourceQuotaClaim
  metadata:
    generation: 1
    name: wish
    namespace: shrinking
    uid: 2ba8588f-0dcd-4c95-8f9e-aa25ca97dfde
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
    uid: abead7de-d7c1-4a41-90a8-741401067bfb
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
    - lastTransitionTime: "2026-12-29T22:15:51Z"
      message: the count is worked out, but not written
      reason: DryRun
      status: "True"
      type: AbleToScale
    - lastTransitionTime: "2026-12-29T22:15:51Z"
      message: "absent: no pod has a value; web-0: no such series; the nearest names are queue (some programs list a labelled metric only after its first event)"
      reason: FailedGetPodsMetric
      status: "False"
      type: ScalingActive
    - lastTransitionTime: "2026-12-29T22:15:51Z"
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
        failure: "no pod has a value; web-0: no such series; the nearest names are queue (some programs list a labelled metric only after its first event)"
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
      time: "2026-12-29T22:15:51Z"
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
    uid: 03453be5-26e0-47fc-ad80-bf651e59d5eb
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
    - lastTransitionTime: "2026-12-29T22:15:51Z"
      message: a higher count, 4, was proposed within the last 5m0s
      reason: ScaleDownStabilized
      status: "True"
      type: AbleToScale
    - lastTransitionTime: "2026-12-29T22:15:53Z"
      message: a count was worked out
      reason: ValidMetricFound
      status: "True"
      type: ScalingActive
    - lastTransitionTime: "2026-12-29T22:15:52Z"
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
        until: "2026-12-29T22:20:52Z"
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
      time: "2026-12-29T22:15:53Z"
    desiredReplicas: 4
    lastScaleDownTime: "2026-12-29T22:15:51Z"
    lastScaleTime: "2026-12-29T22:15:51Z"
    observedGeneration: 1
    reference: Deployment/web
    selector: app=web
    targets: "cpu: 0%/50%"
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      prometheus.io/port: "21003"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: eager
    name: eager
    namespace: kube-system
    uid: 9f1fd7ed-298c-42cb-91d9-f3500eb2b028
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
        name: kube-api-access-kpr2j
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
    - name: kube-api-access-kpr2j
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
      app: shipper
    name: shipper
    namespace: kube-system
    uid: 94a27f84-ef97-4072-a0e7-5f58d0e5b755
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
        name: kube-api-access-6ffbw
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
    - name: kube-api-access-6ffbw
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
      prometheus.io/port: "21003"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-0
    namespace: kube-system
    uid: a4b196b9-f632-4178-a1b2-068d28b64e94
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
        name: kube-api-access-6zf6l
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
    - name: kube-api-access-6zf6l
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
      prometheus.io/port: "21003"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-1
    namespace: kube-system
    uid: 65b57d3e-22fc-4a77-8fdf-3e3577e38149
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
        name: kube-api-access-99r4z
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
    - name: kube-api-access-99r4z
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
      prometheus.io/port: "21003"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-2
    namespace: kube-system
    uid: 30e93177-6adc-432d-b02b-415d7c921a1a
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
        name: kube-api-access-jnp6w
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
    - name: kube-api-access-jnp6w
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
      prometheus.io/port: "21003"
      prometheus.io/scrape: "true"
    generation: 1
    labels:
      app: web
    name: web-3
    namespace: kube-system
    uid: d0025607-2199-461b-a84e-1e12b1acf21c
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
        name: kube-api-access-nj94q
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
    - name: kube-api-access-nj94q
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
    uid: 616157d0-1937-4aa7-b0ba-5a1cc6e32547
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
        name: kube-api-access-czs6v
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
    - name: kube-api-access-czs6v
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
      prometheus.io/port: "21003"
      prometheus.io/scrape: "true"
    generation: 1
    name: picky
    namespace: shop
    uid: 897098b6-3637-4aa0-a206-a972b5e0fddb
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
        name: kube-api-access-w46vm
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
    - name: kube-api-access-w46vm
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
    uid: 5f9964a4-c30e-4a63-8daf-99bd27dfbf5f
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
        name: kube-api-access-lcbpw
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
    - name: kube-api-access-lcbpw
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
    uid: a3b0c00a-a9ab-464c-ad7b-f3a6cf257909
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
        name: kube-api-access-lsf9s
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
    - name: kube-api-access-lsf9s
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
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    annotations:
      plimsoll.dev/accelerate: "true"
    name: eager
    namespace: kube-system
    uid: 4b786f25-aed1-4be1-ad3a-c985f2d0d4e4
  spec:
    maxReplicas: 4
    metrics:
    - pods:
        metric:
          name: queue
        target:
          averageValue: "1"
          type: AverageValue
      type: Pods
    minReplicas: 1
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: eager
  status:
    conditions:
    - lastTransitionTime: null
      reason: ValidMetricFound
      status: "True"
      type: ScalingActive
    currentMetrics: null
    desiredReplicas: 1
- apiVersion: plimsoll.dev/v1
  kind: HPAAcceleration
  metadata:
    generation: 3
    name: eager
    namespace: kube-system
    ownerReferences:
    - apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      name: eager
      uid: 4b786f25-aed1-4be1-ad3a-c985f2d0d4e4
    uid: 2b598d03-95bf-4c18-99a7-2ac0c2d5fd70
  status:
    heldSamples:
      items:
      - milliValue: 3000
        name: eager
        timestamp: "2026-12-29T22:15:59Z"
        windowMilliseconds: 0
      metric:
        pods:
          metric:
            name: queue
          target:
            averageValue: "1"
            type: AverageValue
        type: Pods
      readyPods: 1
      replicas: 3
      selector: app=eager
      time: "2026-12-29T22:15:59Z"
    lastRaise:
      cause: queue is 3, with a target of 1
      dryRun: false
      from: 1
      time: "2026-12-29T22:15:59Z"
      to: 3
    state: Active
