apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  annotations:
    cert-manager.io/inject-ca-from: kube-system/other
  name: v1beta1.metrics.k8s.io
spec:
  group: metrics.k8s.io
  groupPriorityMinimum: 100
  insecureSkipTLSVerify: true
  service:
    name: server-21012
    namespace: kube-system
    port: 21012
  version: v1beta1
  versionPriority: 100
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  annotations:
    plimsoll.dev/previous-provider: "{\"spec\":{\"group\":\"metrics.k8s.io\",\"groupPriorityMinimum\":100,\"insecureSkipTLSVerify\":true,\"service\":{\"name\":\"server-21012\",\"namespace\":\"kube-system\",\"port\":21012},\"version\":\"v1beta1\",\"versionPriority\":100},\"annotations\":{\"cert-manager.io/inject-ca-from\":\"kube-system/other\"}}"
  name: v1beta1.metrics.k8s.io
spec:
  caBundle: >-
    LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6RENDQVZLZ0F3SUJBZ0lVRVkzUG00UHJXMFVaMWxNNlJxL0lSM2pxSnU4d0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVME1UVTVOVEkzTURBZUZ3MHlOakV5TWpneApNRFV6TVRWYUZ3MHpNVEV5TWpneE1EVXpNVFZhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFOREUxT1RVeU56QXdkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFUV0xjU0k4LzljR1ZkaTJNb0MKUzIyZ1BiUjNBZVZid3JiRUMvUnRabXE3NjlFMmhOZ3dBeXNxT2ZCQnNJeTBZNmFxazJSV2s4S3VycWMrckJ4egp3cmFPQWQ3c3IrZzQzVW5RZnlHZ2taVktzUEZUNkVNZ2FnUUZaZHlSenVYN0srNmpSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVTB1WWVxVUYxMmVicXpZN3p6YTRWZ0pkVDdzUXdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3Tm9BREJsQWpFQXpSOUlVYTRCN2lOUkZPOWNmTkJqVlZCUwpWUFRpZS9xRW04RVlTK0oxdm81MTNZS3RlSmo2VkZFME9Kek5xekpSQWpBZWdJOU9DNStxQjByb0hBTDBnL0FsCk1EQXFnZDEyUlExY1RITGxPMXVUd2YwV085YU45bmYwRzV1V3lTVEh1UWM9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
  group: metrics.k8s.io
  groupPriorityMinimum: 100
  service:
    name: plimsoll
    namespace: kube-system
    port: 443
  version: v1beta1
  versionPriority: 100
