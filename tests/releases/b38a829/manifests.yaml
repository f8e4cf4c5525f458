---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: autoscalers.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    categories:
    - all
    kind: Autoscaler
    listKind: AutoscalerList
    plural: autoscalers
    singular: autoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.reference
      name: Reference
      type: string
    - jsonPath: .status.targets
      name: Targets
      type: string
    - jsonPath: .spec.minReplicas
      name: MinPods
      type: integer
    - jsonPath: .spec.maxReplicas
      name: MaxPods
      type: integer
    - jsonPath: .status.currentReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Scales a workload as an autoscaling/v2 HorizontalPodAutoscaler does, on every
          fresh sample.
        properties:
          spec:
            description: >-
              A HorizontalPodAutoscaler's spec, with dryRun, warmUpSeconds and proportional
              added.
            properties:
              behavior:
                description: As in a HorizontalPodAutoscaler.
                properties:
                  scaleDown:
                    properties:
                      policies:
                        items:
                          properties:
                            periodSeconds:
                              format: int32
                              maximum: 1800
                              minimum: 1
                              type: integer
                            type:
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              format: int32
                              minimum: 1
                              type: integer
                          required:
                          - type
                          - value
                          - periodSeconds
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                      selectPolicy:
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        format: int32
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: >-
                          The share by which a value may miss its target without effect. The default is
                          0.1.
                        maxLength: 40
                        minimum: 0
                        not:
                          maxLength: 0
                          maximum: 0
                          minLength: 1
                          minimum: 1
                        pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)[num]?$
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  scaleUp:
                    properties:
                      policies:
                        items:
                          properties:
                            periodSeconds:
                              format: int32
                              maximum: 1800
                              minimum: 1
                              type: integer
                            type:
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              format: int32
                              minimum: 1
                              type: integer
                          required:
                          - type
                          - value
                          - periodSeconds
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                      selectPolicy:
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        format: int32
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: >-
                          The share by which a value may miss its target without effect. The default is
                          0.1.
                        maxLength: 40
                        minimum: 0
                        not:
                          maxLength: 0
                          maximum: 0
                          minLength: 1
                          minimum: 1
                        pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)[num]?$
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              dryRun:
                description: Decide and report, but never write. It can then run beside a live HPA.
                type: boolean
              maxReplicas:
                format: int32
                minimum: 1
                type: integer
              metrics:
                description: >-
                  The one that asks for the most replicas wins. With none, and no proportional
                  term, it is CPU at 80 %.
                items:
                  properties:
                    containerResource:
                      properties:
                        container:
                          maxLength: 63
                          minLength: 1
                          type: string
                        name:
                          enum:
                          - cpu
                          - memory
                          type: string
                        target:
                          oneOf:
                          - properties:
                              type:
                                enum:
                                - Utilization
                            required:
                            - averageUtilization
                          - properties:
                              type:
                                enum:
                                - AverageValue
                            required:
                            - averageValue
                          properties:
                            averageUtilization:
                              format: int32
                              minimum: 1
                              type: integer
                            averageValue:
                              description: A positive quantity, such as 10, 0.5, 250m or 1Gi.
                              exclusiveMinimum: true
                              maxLength: 40
                              minimum: 0
                              not:
                                maxLength: 0
                                maximum: 0
                                minLength: 1
                                minimum: 1
                              pattern: >-
                                ^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              enum:
                              - Utilization
                              - AverageValue
                              type: string
                          required:
                          - type
                          type: object
                      required:
                      - name
                      - container
                      - target
                      type: object
                    external:
                      properties:
                        metric:
                          properties:
                            name:
                              maxLength: 200
                              pattern: ^[^/%\s]+$
                              type: string
                            selector:
                              description: A label selector.
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        target:
                          oneOf:
                          - properties:
                              type:
                                enum:
                                - Value
                            required:
                            - value
                          - properties:
                              type:
                                enum:
                                - AverageValue
                            required:
                            - averageValue
                          properties:
                            averageValue:
                              description: A positive quantity, such as 10, 0.5, 250m or 1Gi.
                              exclusiveMinimum: true
                              maxLength: 40
                              minimum: 0
                              not:
                                maxLength: 0
                                maximum: 0
                                minLength: 1
                                minimum: 1
                              pattern: >-
                                ^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              enum:
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: A positive quantity, such as 10, 0.5, 250m or 1Gi.
                              exclusiveMinimum: true
                              maxLength: 40
                              minimum: 0
                              not:
                                maxLength: 0
                                maximum: 0
                                minLength: 1
                                minimum: 1
                              pattern: >-
                                ^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    object:
                      properties:
                        describedObject:
                          description: An object in the same namespace.
                          properties:
                            apiVersion:
                              maxLength: 320
                              type: string
                            kind:
                              maxLength: 63
                              minLength: 1
                              type: string
                            name:
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        metric:
                          properties:
                            name:
                              maxLength: 200
                              pattern: ^[^/%\s]+$
                              type: string
                            selector:
                              description: A label selector.
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        target:
                          oneOf:
                          - properties:
                              type:
                                enum:
                                - Value
                            required:
                            - value
                          - properties:
                              type:
                                enum:
                                - AverageValue
                            required:
                            - averageValue
                          properties:
                            averageValue:
                              description: A positive quantity, such as 10, 0.5, 250m or 1Gi.
                              exclusiveMinimum: true
                              maxLength: 40
                              minimum: 0
                              not:
                                maxLength: 0
                                maximum: 0
                                minLength: 1
                                minimum: 1
                              pattern: >-
                                ^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              enum:
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: A positive quantity, such as 10, 0.5, 250m or 1Gi.
                              exclusiveMinimum: true
                              maxLength: 40
                              minimum: 0
                              not:
                                maxLength: 0
                                maximum: 0
                                minLength: 1
                                minimum: 1
                              pattern: >-
                                ^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - describedObject
                      - metric
                      - target
                      type: object
                    pods:
                      properties:
                        metric:
                          properties:
                            name:
                              maxLength: 200
                              pattern: ^[^/%\s]+$
                              type: string
                            selector:
                              description: A label selector.
                              properties:
                                matchExpressions:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        target:
                          properties:
                            averageValue:
                              description: A positive quantity, such as 10, 0.5, 250m or 1Gi.
                              exclusiveMinimum: true
                              maxLength: 40
                              minimum: 0
                              not:
                                maxLength: 0
                                maximum: 0
                                minLength: 1
                                minimum: 1
                              pattern: >-
                                ^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              enum:
                              - AverageValue
                              type: string
                          required:
                          - type
                          - averageValue
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    resource:
                      properties:
                        name:
                          enum:
                          - cpu
                          - memory
                          type: string
                        target:
                          oneOf:
                          - properties:
                              type:
                                enum:
                                - Utilization
                            required:
                            - averageUtilization
                          - properties:
                              type:
                                enum:
                                - AverageValue
                            required:
                            - averageValue
                          properties:
                            averageUtilization:
                              format: int32
                              minimum: 1
                              type: integer
                            averageValue:
                              description: A positive quantity, such as 10, 0.5, 250m or 1Gi.
                              exclusiveMinimum: true
                              maxLength: 40
                              minimum: 0
                              not:
                                maxLength: 0
                                maximum: 0
                                minLength: 1
                                minimum: 1
                              pattern: >-
                                ^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              enum:
                              - Utilization
                              - AverageValue
                              type: string
                          required:
                          - type
                          type: object
                      required:
                      - name
                      - target
                      type: object
                    type:
                      enum:
                      - Resource
                      - ContainerResource
                      - Pods
                      - Object
                      - External
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: a metric must have the one field that its type names
                    rule: >-
                      has(self.resource) == (self.type == 'Resource') && has(self.containerResource)
                      == (self.type == 'ContainerResource') && has(self.pods) == (self.type == 'Pods')
                      && has(self.object) == (self.type == 'Object') && has(self.external) ==
                      (self.type == 'External')
                maxItems: 32
                type: array
              minReplicas:
                default: 1
                format: int32
                minimum: 1
                type: integer
              proportional:
                description: >-
                  A count that follows the cluster's size. It joins the metrics, and the highest
                  wins.
                properties:
                  ladder:
                    properties:
                      coresToReplicas:
                        description: Pairs of a threshold and the replicas from there up.
                        items:
                          items:
                            format: int32
                            minimum: 0
                            type: integer
                          maxItems: 2
                          minItems: 2
                          type: array
                        maxItems: 256
                        minItems: 1
                        type: array
                      includeUnschedulableNodes:
                        type: boolean
                      nodesToReplicas:
                        description: Pairs of a threshold and the replicas from there up.
                        items:
                          items:
                            format: int32
                            minimum: 0
                            type: integer
                          maxItems: 2
                          minItems: 2
                          type: array
                        maxItems: 256
                        minItems: 1
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - message: give coresToReplicas or nodesToReplicas
                      rule: has(self.coresToReplicas) || has(self.nodesToReplicas)
                  linear:
                    properties:
                      coresPerReplica:
                        minimum: 0
                        type: number
                      includeUnschedulableNodes:
                        type: boolean
                      max:
                        format: int32
                        minimum: 0
                        type: integer
                      min:
                        format: int32
                        minimum: 0
                        type: integer
                      nodesPerReplica:
                        minimum: 0
                        type: number
                      preventSinglePointFailure:
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: give coresPerReplica or nodesPerReplica above 0
                      rule: >-
                        has(self.coresPerReplica) && self.coresPerReplica > 0.0 ||
                        has(self.nodesPerReplica) && self.nodesPerReplica > 0.0
                    - message: min must not exceed max
                      rule: "!has(self.min) || !has(self.max) || self.max == 0 || self.min <= self.max"
                  nodeSelector:
                    description: A label selector.
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        maxProperties: 64
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either linear or ladder
                  rule: has(self.linear) != has(self.ladder)
              scaleTargetRef:
                description: An object in the same namespace.
                properties:
                  apiVersion:
                    maxLength: 320
                    type: string
                  kind:
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              warmUpSeconds:
                description: How long after it is first Ready a pod's values do not count. The default is 5.
                maximum: 3600
                minimum: 0
                type: integer
            required:
            - scaleTargetRef
            - maxReplicas
            type: object
            x-kubernetes-validations:
            - message: minReplicas must not exceed maxReplicas
              rule: self.minReplicas <= self.maxReplicas
            - message: a DaemonSet cannot be scaled
              rule: self.scaleTargetRef.kind != 'DaemonSet'
          status:
            description: A HorizontalPodAutoscaler's status, and the reasons for the last decision.
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentMetrics:
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              currentReplicas:
                format: int32
                type: integer
              decision:
                description: The arithmetic behind desiredReplicas, which plimsoll explain shows.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              desiredReplicas:
                format: int32
                type: integer
              lastScaleDownTime:
                format: date-time
                type: string
              lastScaleTime:
                format: date-time
                type: string
              lastScaleUpTime:
                format: date-time
                type: string
              observedGeneration:
                format: int64
                type: integer
              reference:
                description: The target, for kubectl's table.
                type: string
              selector:
                description: The label selector of the target's pods.
                type: string
              targets:
                description: Each metric's value and target, for kubectl's table.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: hpaaccelerations.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    kind: HPAAcceleration
    listKind: HPAAccelerationList
    plural: hpaaccelerations
    singular: hpaacceleration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.lastRaise.to
      name: Raised to
      type: integer
    - jsonPath: .status.lastRaise.time
      name: Last raise
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Plimsoll's report on the accelerated HPA of the same name. Plimsoll creates and
          deletes it.
        properties:
          status:
            properties:
              heldSamples:
                description: The samples that caused a raise. The HPA is served these until it has read them.
                properties:
                  items:
                    items:
                      properties:
                        containers:
                          items:
                            properties:
                              cpu:
                                type: string
                              memory:
                                type: string
                              name:
                                type: string
                            required:
                            - name
                            - cpu
                            - memory
                            type: object
                          type: array
                        milliValue:
                          format: int64
                          type: integer
                        name:
                          type: string
                        timestamp:
                          format: date-time
                          type: string
                        windowMilliseconds:
                          format: int64
                          type: integer
                      required:
                      - name
                      - timestamp
                      - windowMilliseconds
                      type: object
                    type: array
                  metric:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  readyPods:
                    format: int32
                    type: integer
                  replicas:
                    format: int32
                    type: integer
                  selector:
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - time
                - replicas
                - metric
                - selector
                - readyPods
                - items
                type: object
                x-kubernetes-map-type: atomic
              lastRaise:
                description: The last time that Plimsoll scaled the target up, or would have.
                properties:
                  cause:
                    type: string
                  dryRun:
                    type: boolean
                  from:
                    format: int32
                    type: integer
                  time:
                    format: date-time
                    type: string
                  to:
                    format: int32
                    type: integer
                type: object
                x-kubernetes-map-type: atomic
              message:
                type: string
              reason:
                description: Why it is Inactive, or why some metrics are left to the HPA.
                type: string
              state:
                description: Active, DryRun or Inactive.
                type: string
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: resourcequotaclaims.cagip.github.com
spec:
  group: cagip.github.com
  names:
    kind: ResourceQuotaClaim
    listKind: ResourceQuotaClaimList
    plural: resourcequotaclaims
    shortNames:
    - quotaclaim
    singular: resourcequotaclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cpu
      name: CPU
      type: string
    - jsonPath: .spec.memory
      name: RAM
      type: string
    - jsonPath: .status.phase
      name: Status
      type: string
    - jsonPath: .status.details
      name: Details
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Asks for the namespace's quota to be set. It is deleted once that is done.
        properties:
          spec:
            description: >-
              The whole quota, not an addition to it. A resource that is left out stays as it
              is.
            properties:
              cpu:
                description: The CPU that the namespace's pods may request, such as 4 or 2500m.
                pattern: ^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$
                x-kubernetes-int-or-string: true
              memory:
                description: The memory that they may request, such as 16Gi.
                pattern: ^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$
                x-kubernetes-int-or-string: true
            type: object
          status:
            properties:
              details:
                description: Why, with the numbers.
                type: string
              phase:
                description: REJECTED, PENDING, or ACCEPTED for a claim annotated plimsoll.dev/keep.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes/metrics
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - extension-apiserver-authentication
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:auth-delegator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:scraper
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:controllers
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - plimsoll
  resources:
  - leases
  verbs:
  - get
  - create
  - update
- apiGroups:
  - ""
  resourceNames:
  - plimsoll
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:controllers
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:controllers
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:affinity
rules:
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:affinity
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:affinity
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:autoscaler
rules:
- apiGroups:
  - plimsoll.dev
  resources:
  - autoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - plimsoll.dev
  resources:
  - autoscalers/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - plimsoll.dev
  resources:
  - hpaaccelerations
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - "*"
  resources:
  - "*/scale"
  verbs:
  - get
  - update
- apiGroups:
  - external.metrics.k8s.io
  resources:
  - "*"
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:autoscaler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:autoscaler
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: plimsoll:autoscaler-reader
rules:
- apiGroups:
  - plimsoll.dev
  resources:
  - autoscalers
  - hpaaccelerations
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: plimsoll:autoscaler-editor
rules:
- apiGroups:
  - plimsoll.dev
  resources:
  - autoscalers
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:drain
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
  - patch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - list
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:drain
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:drain
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:nodes
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  - machinesets
  verbs:
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments/scale
  verbs:
  - get
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - list
  - watch
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - "*"
  verbs:
  - get
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:nodes
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:proportional
  namespace: kube-system
rules:
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resourceNames:
  - dns
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - apps
  resourceNames:
  - dns
  resources:
  - deployments/scale
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:proportional
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:proportional
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota
rules:
- apiGroups:
  - cagip.github.com
  resources:
  - resourcequotaclaims
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - cagip.github.com
  resources:
  - resourcequotaclaims/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
  - watch
  - create
- apiGroups:
  - ""
  resourceNames:
  - managed-quota
  resources:
  - resourcequotas
  verbs:
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:quota
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota-ledger
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - plimsoll-quota
  resources:
  - leases
  verbs:
  - get
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota-ledger
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:quota-ledger
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: plimsoll:claim-reader
rules:
- apiGroups:
  - cagip.github.com
  resources:
  - resourcequotaclaims
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  name: plimsoll:claim-editor
rules:
- apiGroups:
  - cagip.github.com
  resources:
  - resourcequotaclaims
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota-config
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - kotary-config
  resources:
  - configmaps
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota-config
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:quota-config
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: plimsoll:diagnostics-reader
rules:
- apiGroups:
  - diagnostics.plimsoll.dev
  resources:
  - nodetargets
  - podtargets
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:diagnostics-api
rules:
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1.diagnostics.plimsoll.dev
  resources:
  - apiservices
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:diagnostics-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:diagnostics-api
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: plimsoll:metrics-reader
rules:
- apiGroups:
  - metrics.k8s.io
  resources:
  - nodes
  - pods
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:metrics-api
rules:
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1beta1.metrics.k8s.io
  - v1.metrics.k8s.io
  resources:
  - apiservices
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:metrics-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:metrics-api
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: plimsoll:quota-reader
rules:
- apiGroups:
  - quota.plimsoll.dev
  resources:
  - clustercapacities
  - namespaceusages
  verbs:
  - get
  - list
- apiGroups:
  - quota.plimsoll.dev
  resources:
  - claimreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota-api
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1.quota.plimsoll.dev
  resources:
  - apiservices
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:quota-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:quota-api
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll-tls
  namespace: kube-system
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:certificate
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - plimsoll-tls
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll:certificate
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:certificate
subjects:
- kind: ServiceAccount
  name: plimsoll
  namespace: kube-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll
  namespace: kube-system
spec:
  ports:
  - appProtocol: https
    name: https
    port: 443
    protocol: TCP
    targetPort: https
  selector:
    app.kubernetes.io/name: plimsoll
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll
  namespace: kube-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
  strategy:
    rollingUpdate:
      maxSurge: 100%
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: plimsoll
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: karpenter.sh/capacity-type
                operator: NotIn
                values:
                - spot
              - key: eks.amazonaws.com/capacityType
                operator: NotIn
                values:
                - SPOT
              - key: kubernetes.azure.com/scalesetpriority
                operator: NotIn
                values:
                - spot
              - key: cloud.google.com/gke-spot
                operator: DoesNotExist
              - key: cloud.google.com/gke-preemptible
                operator: DoesNotExist
            weight: 100
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: plimsoll
              matchLabelKeys:
              - pod-template-hash
              topologyKey: kubernetes.io/hostname
            weight: 100
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: plimsoll
              matchLabelKeys:
              - pod-template-hash
              topologyKey: topology.kubernetes.io/zone
            weight: 50
      containers:
      - args:
        - serve
        - --tls-secret=plimsoll-tls
        - --metric-resolution=15s
        - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
        - --kubelet-use-node-status-port
        - --shutdown-delay-duration=10s
        - --secure-port=10250
        - --custom-metrics=false
        - --controllers=*,quota,nodes
        - --namespace=kube-system
        - --configmap=dns
        - --target=deployment/dns
        - --default-params={"linear":{"nodesPerReplica":1}}
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        image: plimsoll:0.1.0
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /livez
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 5
        name: plimsoll
        ports:
        - containerPort: 10250
          name: https
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 3
          timeoutSeconds: 3
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: plimsoll
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll-agent-node
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:kube-system:plimsoll-agent'
    name: is-agent
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - nodes
  validations:
  - expression: >-
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      == [object.metadata.name]
    message: the agent may change only the Node that its pod is on
    reason: Forbidden
  - expression: variables.taints[0] == variables.taints[1]
    message: the agent may change only its own taints
    reason: Forbidden
  - expression: >-
      variables.annotations.all(side, side.all(key, key in variables.ownAnnotations
      || variables.annotations.all(other, key in other && other[key] == side[key])))
    message: the agent may change only its own annotations
    reason: Forbidden
  - expression: >-
      variables.metadata.all(side, side.all(key, key in ['annotations',
      'managedFields'] || variables.metadata.all(other, key in other && other[key] == side[key])))
    message: the agent may change no metadata but annotations
    reason: Forbidden
  - expression: >-
      variables.spec.all(side, side.all(key, key == 'taints' ||
      variables.spec.all(other, key in other && other[key] == side[key])))
    message: the agent may change nothing in the spec but taints
    reason: Forbidden
  variables:
  - expression: "[\"plimsoll.dev/terminating:NoSchedule\"]"
    name: ownTaints
  - expression: "[\"plimsoll.dev/terminates-at\",\"plimsoll.dev/notices\"]"
    name: ownAnnotations
  - expression: "[oldObject, object].map(node, node.?spec.?taints.orValue([]) .filter(taint, !(taint.key + ':' + taint.effect in variables.ownTaints)))"
    name: taints
  - expression: "[oldObject, object].map(node, dyn(node.metadata.?annotations.orValue({})))"
    name: annotations
  - expression: "[dyn(oldObject.metadata), dyn(object.metadata)]"
    name: metadata
  - expression: "[dyn(oldObject.spec), dyn(object.spec)]"
    name: spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll-agent-node
spec:
  policyName: plimsoll-agent-node
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll-agent-events
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:kube-system:plimsoll-agent'
    name: is-agent
  matchConstraints:
    resourceRules:
    - apiGroups:
      - events.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - events
  validations:
  - expression: >-
      object.regarding.kind == 'Node' && !has(object.related) &&
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) ==
      [object.regarding.name]
    message: the agent may report only on the Node that its pod is on
    reason: Forbidden
  - expression: object.reportingController == 'plimsoll-agent'
    message: the agent may report only in its own name
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll-agent-events
spec:
  policyName: plimsoll-agent-events
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll-agent
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll:agent
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll:agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:agent
subjects:
- kind: ServiceAccount
  name: plimsoll-agent
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll:agent
  namespace: default
rules:
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll:agent
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:agent
subjects:
- kind: ServiceAccount
  name: plimsoll-agent
  namespace: kube-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/name: plimsoll-agent
  name: plimsoll-agent
  namespace: kube-system
spec:
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: plimsoll-agent
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
                - hybrid
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      containers:
      - args:
        - agent
        - --bind-address=$(POD_IP)
        - --metrics-port=10281
        - --cloud=aws
        - --metadata-url=http://127.0.0.1:1
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.nodeName
        - name: NODE_IP
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: status.hostIP
        - name: POD_IP
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: status.podIP
        image: plimsoll:0.1.0
        name: agent
        ports:
        - containerPort: 10281
          name: metrics
          protocol: TCP
        resources:
          limits:
            memory: 64Mi
          requests:
            cpu: 5m
            memory: 16Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: Default
      enableServiceLinks: false
      hostNetwork: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: plimsoll-agent
      tolerations:
      - operator: Exists
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
    type: RollingUpdate
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: v1.diagnostics.plimsoll.dev
spec:
  group: diagnostics.plimsoll.dev
  groupPriorityMinimum: 100
  service:
    name: plimsoll
    namespace: kube-system
    port: 443
  version: v1
  versionPriority: 100
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: v1beta1.metrics.k8s.io
spec:
  group: metrics.k8s.io
  groupPriorityMinimum: 100
  service:
    name: plimsoll
    namespace: kube-system
    port: 443
  version: v1beta1
  versionPriority: 100
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: v1.metrics.k8s.io
spec:
  group: metrics.k8s.io
  groupPriorityMinimum: 100
  service:
    name: plimsoll
    namespace: kube-system
    port: 443
  version: v1
  versionPriority: 100
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  labels:
    app.kubernetes.io/name: plimsoll
  name: v1.quota.plimsoll.dev
spec:
  group: quota.plimsoll.dev
  groupPriorityMinimum: 100
  service:
    name: plimsoll
    namespace: kube-system
    port: 443
  version: v1
  versionPriority: 100
