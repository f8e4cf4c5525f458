apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hpaaccelerations.plimsoll.dev
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  group: plimsoll.dev
  scope: Namespaced
  names: {kind: HPAAcceleration, listKind: HPAAccelerationList, plural: hpaaccelerations, singular: hpaacceleration}
  versions:
    - name: v1
      served: true
      storage: true
      # Only Plimsoll writes this kind, so its status is no subresource, and one request can create it.
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Raised to, type: integer, jsonPath: .status.lastRaise.to}
        - {name: Last raise, type: date, jsonPath: .status.lastRaise.time}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: An HPAAcceleration is Plimsoll's report on the accelerated HPA of the same name. Plimsoll creates and deletes it.
          type: object
          properties:
            status:
              description: The state of the HPA's acceleration.
              type: object
              properties:
                state: {type: string, description: "The state of the acceleration, which is Active, DryRun or Inactive."}
                reason: {type: string, description: "Why the state is Inactive, or why some metrics are left to the HPA."}
                message: {type: string, description: "A human-readable explanation of the state and the reason."}
                lastRaise:
                  description: The last time that Plimsoll scaled the workload up ahead of the HPA, or would have in a dry run.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    time: {type: string, format: date-time, description: "When the scale-up happened."}
                    from: {type: integer, format: int32, description: "The replica count before the scale-up."}
                    to: {type: integer, format: int32, description: "The replica count after the scale-up."}
                    cause: {type: string, description: "Why the workload was scaled up."}
                    dryRun: {type: boolean, description: "True if the scale-up was only reported."}
                heldSamples:
                  description: The samples that caused a scale-up. Plimsoll serves them to the HPA until the HPA has read them.
                  type: object
                  x-kubernetes-map-type: atomic
                  required: [time, replicas, metric, selector, readyPods, items]
                  properties:
                    time: {type: string, format: date-time, description: "When the scale-up was decided."}
                    replicas: {type: integer, format: int32, description: "The replica count after the scale-up."}
                    metric: {type: object, x-kubernetes-preserve-unknown-fields: true, description: "The metric, as it is written in the HPA's spec."}
                    selector: {type: string, description: "The label selector of the workload's pods."}
                    readyPods: {type: integer, format: int32, description: "The number of Ready pods at the time of the scale-up."}
                    items:
                      description: One sample for each pod, or for the object of an Object metric.
                      type: array
                      items:
                        type: object
                        required: [name, timestamp, windowMilliseconds]
                        properties:
                          name: {type: string, description: "The name of the pod or the object."}
                          timestamp: {type: string, format: date-time, description: "When the sample was taken."}
                          windowMilliseconds: {type: integer, format: int64, description: "The length of the period that the sample covers."}
                          milliValue: {type: integer, format: int64, description: "The value of a custom metric, in thousandths."}
                          containers:
                            description: The usage of each container, for a resource metric.
                            type: array
                            items:
                              type: object
                              required: [name, cpu, memory]
                              properties:
                                name: {type: string, description: "The name of the container."}
                                cpu: {type: string, description: "The container's CPU usage."}
                                memory: {type: string, description: "The container's memory usage."}
