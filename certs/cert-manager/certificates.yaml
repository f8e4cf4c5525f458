# A CA that lasts, so that renewing the serving certificate leaves caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: plimsoll-self-signed, namespace: kube-system}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: plimsoll-ca, namespace: kube-system}
spec:
  isCA: true
  commonName: plimsoll-ca
  duration: 87600h
  secretName: plimsoll-ca
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: plimsoll-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: plimsoll-ca, namespace: kube-system}
spec:
  ca: {secretName: plimsoll-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: plimsoll-serving, namespace: kube-system}
spec:
  dnsNames: [plimsoll.kube-system.svc]
  usages: [digital signature, server auth]
  secretName: plimsoll-serving
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {name: plimsoll-ca}
