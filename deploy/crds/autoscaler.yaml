apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: autoscalers.plimsoll.dev
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  group: plimsoll.dev
  scope: Namespaced
  names: {kind: Autoscaler, listKind: AutoscalerList, plural: autoscalers, singular: autoscaler, categories: [all]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Reference, type: string, jsonPath: .status.reference}
        - {name: Targets, type: string, jsonPath: .status.targets}
        - {name: MinPods, type: integer, jsonPath: .spec.minReplicas}
        - {name: MaxPods, type: integer, jsonPath: .spec.maxReplicas}
        - {name: Replicas, type: integer, jsonPath: .status.currentReplicas}
        - {name: Desired, type: integer, jsonPath: .status.desiredReplicas, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: An Autoscaler scales a workload by the rules of an autoscaling/v2 HorizontalPodAutoscaler, but on every new sample instead of every 15 seconds.
          type: object
          required: [spec]
          properties:
            spec:
              description: The fields of a HorizontalPodAutoscaler's spec, and further fields for triggers, a formula, scaling to zero and proportional scaling.
              type: object
              required: [scaleTargetRef, maxReplicas]
              x-kubernetes-validations:
                - {rule: self.minReplicas <= self.maxReplicas, message: minReplicas must not exceed maxReplicas}
                - {rule: "self.scaleTargetRef.kind != 'DaemonSet'", message: a DaemonSet cannot be scaled}
                - rule: >-
                    self.minReplicas > 0 || !has(self.proportional) && (
                    has(self.triggers) && self.triggers.exists(it, it.type != 'cpu' && it.type != 'memory')
                    || has(self.metrics) && self.metrics.exists(it, has(it.object) || has(it.external)))
                  message: "minReplicas: 0 needs a trigger, an Object metric or an External one, and excludes proportional"
                - rule: >-
                    has(self.formula) || !has(self.metrics) || self.metrics.all(it,
                    (!has(it.pods) || has(it.pods.target)) && (!has(it.object) || has(it.object.target))
                    && (!has(it.external) || has(it.external.target)))
                  message: a metric needs a target, unless a formula names it
              properties:
                scaleTargetRef:
                  description: The workload to scale. It must be in the same namespace and have a /scale subresource.
                  type: object
                  required: [kind, name]
                  properties: &reference
                    apiVersion: {type: string, maxLength: 320, description: "The object's API version, such as apps/v1."}
                    kind: {type: string, minLength: 1, maxLength: 63, description: "The object's kind, such as Deployment."}
                    name: {type: string, minLength: 1, maxLength: 253, description: "The object's name."}
                minReplicas: {type: integer, format: int32, minimum: 0, default: 1, description: "The lowest replica count. With 0, the workload is scaled to zero once nothing has been active for cooldownSeconds."}
                maxReplicas: {type: integer, format: int32, minimum: 1, description: "The highest replica count."}
                dryRun:
                  description: If true, the Autoscaler calculates and reports a replica count but never scales the workload, so it can run beside an active HPA.
                  type: boolean
                warmUpSeconds:
                  description: How long after a pod first becomes Ready its metrics are ignored, unless no other pod counts. The default is 5.
                  type: integer
                  minimum: 0
                  maximum: 3600
                metrics:
                  description: The metrics to scale on. The highest replica count that any of them proposes is used. If there is no metric, trigger, formula or proportional field, the default is 80% CPU utilization.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [type]
                    x-kubernetes-validations:
                      - rule: >-
                          has(self.resource) == (self.type == 'Resource')
                          && has(self.containerResource) == (self.type == 'ContainerResource')
                          && has(self.pods) == (self.type == 'Pods')
                          && has(self.object) == (self.type == 'Object')
                          && has(self.external) == (self.type == 'External')
                        message: a metric must have the one field that its type names
                    properties:
                      type: {type: string, enum: [Resource, ContainerResource, Pods, Object, External], description: "The type of the metric. Set the field of the same name, and no other."}
                      resource:
                        description: The CPU or memory usage of the workload's pods.
                        type: object
                        required: [name, target]
                        properties:
                          name: &resourceName {type: string, enum: [cpu, memory], description: "The resource to measure."}
                          target: &resourceTarget
                            description: The usage to maintain.
                            type: object
                            required: [type]
                            oneOf:
                              - {properties: {type: {enum: [Utilization]}}, required: [averageUtilization]}
                              - &isAverage {properties: {type: {enum: [AverageValue]}}, required: [averageValue]}
                            properties:
                              type: {type: string, enum: [Utilization, AverageValue], description: "Utilization needs averageUtilization, and AverageValue needs averageValue."}
                              averageUtilization: {type: integer, format: int32, minimum: 1, description: "The target for the average usage, as a percentage of the requests."}
                              # Untyped, because an HPA takes a bare 0.5 too, and int-or-string does not.
                              averageValue: &quantity
                                description: The target, as a positive quantity such as 10, 0.5, 250m or 1Gi.
                                x-kubernetes-preserve-unknown-fields: true
                                # No number or string meets these bounds, and every other type ignores them.
                                not: &neitherNumberNorText {minimum: 1, maximum: 0, minLength: 1, maxLength: 0}
                                minimum: 0
                                exclusiveMinimum: true
                                maxLength: 40
                                pattern: '^[+]?(0*[1-9][0-9]*[.]?[0-9]*|0*[.]0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$'
                      containerResource:
                        description: The CPU or memory usage of one container in each of the workload's pods.
                        type: object
                        required: [name, container, target]
                        properties:
                          name: *resourceName
                          container: {type: string, minLength: 1, maxLength: 63, description: "The name of the container."}
                          target: *resourceTarget
                      pods:
                        description: A custom metric of the workload's pods, averaged over them.
                        type: object
                        required: [metric]
                        properties:
                          metric: &metric
                            description: The metric to read.
                            type: object
                            required: [name]
                            properties:
                              name: {type: string, maxLength: 200, pattern: '^[^/%\s]+$', description: "The name of the metric."}
                              selector:
                                description: A label selector that restricts which series of the metric count.
                                type: object
                                properties: &selector
                                  matchLabels: {type: object, maxProperties: 64, additionalProperties: {type: string}}
                                  matchExpressions:
                                    type: array
                                    maxItems: 64
                                    items:
                                      type: object
                                      required: [key, operator]
                                      properties:
                                        key: {type: string}
                                        operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                        values: {type: array, items: {type: string}}
                          target:
                            description: The value to maintain per pod. It is required unless the formula refers to this metric.
                            type: object
                            required: [type, averageValue]
                            properties:
                              type: {type: string, enum: [AverageValue], description: "The type of the target."}
                              averageValue: *quantity
                      object:
                        description: A custom metric of one object, such as a Service.
                        type: object
                        required: [describedObject, metric]
                        properties:
                          describedObject:
                            description: The object that the metric describes. It is a Pod, Service, Deployment, StatefulSet or ReplicaSet in the same namespace, or that Namespace.
                            type: object
                            required: [kind, name]
                            properties: *reference
                          metric: *metric
                          target: &valueTarget
                            description: The value to maintain. A metric that the formula refers to needs no target.
                            type: object
                            required: [type]
                            oneOf:
                              - {properties: {type: {enum: [Value]}}, required: [value]}
                              - *isAverage
                            properties:
                              type: {type: string, enum: [Value, AverageValue], description: "Value compares the metric with value. AverageValue divides the metric by the replica count and compares the result with averageValue."}
                              value: *quantity
                              averageValue: *quantity
                      external:
                        description: A metric from whichever server provides external.metrics.k8s.io. It is read every 15 seconds.
                        type: object
                        required: [metric]
                        properties:
                          metric: *metric
                          target: *valueTarget
                triggers:
                  description: Triggers in KEDA's format, which count as additional metrics. A trigger that connects to a server needs the scaledobject controller.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [type, metadata]
                    properties:
                      type: {type: string, maxLength: 63, description: "The type of the trigger, such as redis or cron."}
                      name: {type: string, maxLength: 63, description: "The name by which a formula refers to the trigger."}
                      metadata:
                        description: The trigger's parameters, which depend on its type. Numbers and booleans need no quotes.
                        type: object
                        maxProperties: 128
                        # Untyped, so that numbers and booleans need no quotes.
                        additionalProperties: {x-kubernetes-preserve-unknown-fields: true}
                      metricType: {type: string, enum: [AverageValue, Value, Utilization], description: "How the trigger's value is compared with its target. The default is AverageValue. Utilization is for cpu and memory triggers."}
                      useCachedMetrics: {type: boolean, description: "If true, a polling interval of more than 15 seconds also applies while the workload has pods. Otherwise, the trigger is then read at least every 15 seconds."}
                      authenticationRef:
                        description: The object that holds the trigger's credentials.
                        type: object
                        required: [name]
                        properties:
                          name: {type: string, maxLength: 253, description: "The object's name."}
                          kind: {type: string, enum: [TriggerAuthentication, ClusterTriggerAuthentication], description: "The object's kind. The default is TriggerAuthentication."}
                pollingIntervalSeconds:
                  description: The time between reads of a trigger. The default is 30 for SQS, PostgreSQL and Prometheus triggers, and 1 for the others.
                  type: integer
                  format: int32
                  minimum: 1
                envSourceContainerName:
                  description: The container whose environment variables a trigger's FromEnv parameters refer to. The default is the first container.
                  type: string
                  maxLength: 63
                formula:
                  description: A metric that is calculated from other metrics. The metrics and triggers that it refers to propose no replica count of their own.
                  type: object
                  required: [expression, target]
                  properties:
                    expression:
                      description: The expression, such as workers_busy / workers_total. A name refers to a trigger or to an entry of metrics. Any other name is a metric of the workload's pods, summed over them.
                      type: string
                      maxLength: 2048
                    target: *valueTarget
                fallback:
                  description: The replica count to propose for a metric that keeps failing. It does not apply to CPU and memory.
                  type: object
                  required: [failureThreshold, replicas]
                  properties:
                    failureThreshold: {type: integer, format: int32, minimum: 0, description: "The fallback applies after more than this many failures in a row. One failure is counted every 10 seconds, or every pollingIntervalSeconds if that is shorter."}
                    replicas: {type: integer, format: int32, minimum: 0, description: "The fallback replica count."}
                    behavior: {type: string, enum: [static, currentReplicas, currentReplicasIfHigher, currentReplicasIfLower, scalingModifiers], description: "What a failing metric proposes. The default, static, proposes replicas. currentReplicas proposes the current count, and currentReplicasIfHigher and currentReplicasIfLower the higher or the lower of the two. With scalingModifiers, the metric is nil in the formula, and a result of nil proposes replicas."}
                activationThreshold:
                  description: With a minReplicas of 0, the value above which the formula, an Object metric or an External metric is active. A trigger has its own threshold. The default is 0.
                  x-kubernetes-preserve-unknown-fields: true
                  not: *neitherNumberNorText
                  maxLength: 40
                cooldownSeconds:
                  description: With a minReplicas of 0, the time from the last activity until the workload is scaled to zero. The default is 300.
                  type: integer
                  format: int32
                  minimum: 0
                behavior:
                  description: Limits on the rate of scaling, as in a HorizontalPodAutoscaler.
                  type: object
                  properties:
                    scaleUp:
                      description: The rules for scaling up.
                      type: object
                      properties: &rules
                        stabilizationWindowSeconds: {type: integer, format: int32, minimum: 0, maximum: 3600, description: "How long earlier proposals are taken into account. The default is 0 for scaling up, and 300 for scaling down."}
                        selectPolicy: {type: string, enum: [Max, Min, Disabled], description: "Which policy applies. Max, the default, selects the one that allows the largest change, and Min the smallest. Disabled prevents scaling in this direction."}
                        tolerance:
                          description: The fraction by which a metric may differ from its target without causing scaling in this direction. The default is 0.1.
                          x-kubernetes-preserve-unknown-fields: true
                          not: *neitherNumberNorText
                          minimum: 0
                          maxLength: 40
                          pattern: '^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)[num]?$'
                        policies:
                          description: Limits on how much the replica count may change within a period.
                          type: array
                          minItems: 1
                          maxItems: 16
                          items:
                            type: object
                            required: [type, value, periodSeconds]
                            properties:
                              type: {type: string, enum: [Pods, Percent], description: "Whether value is a number of pods or a percentage of the replica count."}
                              value: {type: integer, format: int32, minimum: 1, description: "The largest change that is allowed within the period."}
                              periodSeconds: {type: integer, format: int32, minimum: 1, maximum: 1800, description: "The length of the period."}
                    scaleDown:
                      description: The rules for scaling down. The stabilization window is always at least 15 seconds.
                      type: object
                      properties: *rules
                proportional:
                  description: A replica count that follows the size of the cluster. The highest of this count and those of the metrics is used.
                  type: object
                  x-kubernetes-validations:
                    - {rule: has(self.linear) != has(self.ladder), message: give either linear or ladder}
                  properties:
                    nodeSelector:
                      description: A label selector for the nodes to count. By default, it selects all nodes.
                      type: object
                      properties: *selector
                    linear:
                      description: One replica for every so many cores or nodes, rounded up. If both are set, the higher count is used.
                      type: object
                      x-kubernetes-validations:
                        - rule: has(self.coresPerReplica) && self.coresPerReplica > 0.0 || has(self.nodesPerReplica) && self.nodesPerReplica > 0.0
                          message: give coresPerReplica or nodesPerReplica above 0
                        - rule: "!has(self.min) || !has(self.max) || self.max == 0 || self.min <= self.max"
                          message: min must not exceed max
                      properties:
                        coresPerReplica: {type: number, minimum: 0, description: "The number of allocatable cores for each replica."}
                        nodesPerReplica: {type: number, minimum: 0, description: "The number of nodes for each replica."}
                        min: {type: integer, format: int32, minimum: 0, description: "The lowest count. The default is 1, and 0 also means 1."}
                        max: {type: integer, format: int32, minimum: 0, description: "The highest count. The default is 0, which means no limit."}
                        preventSinglePointFailure: {type: boolean, description: "If true, the count is at least 2 when more than one node is counted."}
                        includeUnschedulableNodes: {type: boolean, description: "If true, nodes that are cordoned or not Ready are counted too."}
                    ladder:
                      description: A replica count that rises in steps. coresToReplicas has thresholds of allocatable cores, and nodesToReplicas of nodes. If both are set, the higher count is used.
                      type: object
                      x-kubernetes-validations:
                        - {rule: has(self.coresToReplicas) || has(self.nodesToReplicas), message: give coresToReplicas or nodesToReplicas}
                      properties:
                        coresToReplicas: &rungs
                          description: Pairs of a threshold and a replica count, in any order. The pair with the highest threshold that is reached applies. Below all thresholds, the pair with the lowest applies.
                          type: array
                          minItems: 1
                          maxItems: 256
                          items: {type: array, minItems: 2, maxItems: 2, items: {type: integer, format: int32, minimum: 0}}
                        nodesToReplicas: *rungs
                        includeUnschedulableNodes: {type: boolean, description: "If true, nodes that are cordoned or not Ready are counted too."}
            status:
              description: The fields of a HorizontalPodAutoscaler's status, and the reasons for the last decision.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, description: "The generation of the spec that this status reflects."}
                lastScaleTime: {type: string, format: date-time, description: "When the workload was last scaled."}
                lastScaleUpTime: {type: string, format: date-time, description: "When the workload was last scaled up."}
                lastScaleDownTime: {type: string, format: date-time, description: "When the workload was last scaled down."}
                lastActiveTime: {type: string, format: date-time, description: "When a trigger or a metric was last active. cooldownSeconds counts from this time."}
                currentReplicas: {type: integer, format: int32, description: "The workload's replica count at the last evaluation."}
                desiredReplicas: {type: integer, format: int32, description: "The replica count that the Autoscaler last calculated."}
                currentMetrics:
                  description: The last value of each metric, as in a HorizontalPodAutoscaler.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                conditions:
                  description: The Autoscaler's conditions, such as AbleToScale, ScalingActive and ScalingLimited.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                reference: {type: string, description: "The workload's kind and name, as kubectl get shows them."}
                targets: {type: string, description: "Each metric's value and target, as kubectl get shows them."}
                selector: {type: string, description: "The label selector of the workload's pods."}
                decision:
                  description: The calculation behind desiredReplicas, which plimsoll explain shows.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
