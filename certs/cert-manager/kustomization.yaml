apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../deploy
  - certificates.yaml
components:
  - ../mounted
patches:
  - target: {kind: APIService}
    patch: |
      - op: add
        path: /metadata/annotations
        value: {cert-manager.io/inject-ca-from: kube-system/plimsoll-serving}
