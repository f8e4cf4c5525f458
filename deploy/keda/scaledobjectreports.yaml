apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scaledobjectreports.plimsoll.dev
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  group: plimsoll.dev
  scope: Namespaced
  names: {kind: ScaledObjectReport, listKind: ScaledObjectReportList, plural: scaledobjectreports, singular: scaledobjectreport}
  versions:
    - name: v1
      served: true
      storage: true
      # Only Plimsoll writes this kind, so its status is no subresource, and one request can create it.
      additionalPrinterColumns:
        - {name: Reference, type: string, jsonPath: .status.reference}
        - {name: Targets, type: string, jsonPath: .status.targets}
        - {name: Replicas, type: integer, jsonPath: .status.currentReplicas}
        - {name: Desired, type: integer, jsonPath: .status.desiredReplicas}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A ScaledObjectReport is Plimsoll's report on the ScaledObject of the same name. It is deleted together with that ScaledObject.
          type: object
          properties:
            status:
              description: The same fields as in an Autoscaler's status.
              type: object
              x-kubernetes-map-type: atomic
              x-kubernetes-preserve-unknown-fields: true
