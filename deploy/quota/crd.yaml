# Kotary's kind, field for field. A cluster may have it from Kotary, so no removal takes it away.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcequotaclaims.cagip.github.com
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: cagip.github.com
  scope: Namespaced
  names:
    kind: ResourceQuotaClaim
    listKind: ResourceQuotaClaimList
    plural: resourcequotaclaims
    singular: resourcequotaclaim
    shortNames: [quotaclaim]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: CPU, type: string, jsonPath: .spec.cpu}
        - {name: RAM, type: string, jsonPath: .spec.memory}
        - {name: Status, type: string, jsonPath: .status.phase}
        - {name: Details, type: string, jsonPath: .status.details}
      schema:
        openAPIV3Schema:
          description: A ResourceQuotaClaim asks for its namespace's quota to be set. It is deleted once the quota is set, unless it has the annotation plimsoll.dev/keep.
          type: object
          properties:
            spec:
              description: The total quota to set, not an amount to add. A resource that is left out keeps its current quota.
              type: object
              properties:
                cpu:
                  description: The CPU that the namespace's pods may request in total, such as 4 or 2500m.
                  x-kubernetes-int-or-string: true
                  pattern: '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'
                memory:
                  description: The memory that the namespace's pods may request in total, such as 16Gi.
                  x-kubernetes-int-or-string: true
                  pattern: '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'
            status:
              description: The decision on the claim.
              type: object
              properties:
                phase: {type: string, description: "REJECTED or PENDING, or ACCEPTED for a claim that has the annotation plimsoll.dev/keep."}
                details: {type: string, description: "The reason for the decision, with the amounts involved."}
