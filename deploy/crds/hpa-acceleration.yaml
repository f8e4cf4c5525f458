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
          description: Plimsoll's report on the accelerated HPA of the same name. Plimsoll creates and deletes it.
          type: object
          properties:
            status:
              type: object
              properties:
                state: {type: string, description: "Active, DryRun or Inactive."}
                reason: {type: string, description: "Why it is Inactive, or why some metrics are left to the HPA."}
                message: {type: string}
                lastRaise:
                  description: The last time that Plimsoll scaled the target up, or would have.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    time: {type: string, format: date-time}
                    from: {type: integer, format: int32}
                    to: {type: integer, format: int32}
                    cause: {type: string}
                    dryRun: {type: boolean}
                heldSamples:
                  description: The samples that caused a raise. The HPA is served these until it has read them.
                  type: object
                  x-kubernetes-map-type: atomic
                  required: [time, replicas, metric, selector, readyPods, items]
                  properties:
                    time: {type: string, format: date-time}
                    replicas: {type: integer, format: int32}
                    metric: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    selector: {type: string}
                    readyPods: {type: integer, format: int32}
                    items:
                      type: array
                      items:
                        type: object
                        required: [name, timestamp, windowMilliseconds]
                        properties:
                          name: {type: string}
                          timestamp: {type: string, format: date-time}
                          windowMilliseconds: {type: integer, format: int64}
                          milliValue: {type: integer, format: int64}
                          containers:
                            type: array
                            items:
                              type: object
                              required: [name, cpu, memory]
                              properties:
                                name: {type: string}
                                cpu: {type: string}
                                memory: {type: string}
