# Makes the server read its certificate from the Secret plimsoll-serving, and leave caBundle alone.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: plimsoll}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/1, value: --tls-secret=plimsoll-tls}
      - {op: replace, path: /spec/template/spec/containers/0/args/1, value: --tls-cert-file=/tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/2, value: --tls-private-key-file=/tls/tls.key}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts
        value: [{name: tls, mountPath: /tls, readOnly: true}]
      - op: add
        path: /spec/template/spec/volumes
        value: [{name: tls, secret: {secretName: plimsoll-serving}}]
  - target: {name: "plimsoll-tls|plimsoll:certificate"}
    patch: |
      $patch: delete
      kind: Any
      metadata: {name: any}
