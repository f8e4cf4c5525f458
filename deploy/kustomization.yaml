# The objects that `plimsoll manifests` prints by default. Name your own image in an overlay, with `images:`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/autoscaler.yaml
  - crds/hpa-acceleration.yaml
  - rbac/server.yaml
  - rbac/controllers.yaml
  - rbac/affinity.yaml
  - rbac/autoscaler.yaml
  - rbac/drain.yaml
  - rbac/placement.yaml
  - rbac/quota-config.yaml
  - rbac/api-custom.yaml
  - rbac/api-diagnostics.yaml
  - rbac/api-metrics.yaml
  - rbac/api-quota.yaml
  - server/certificate.yaml
  - server/service.yaml
  - server/deployment.yaml
  - ../apiservice
