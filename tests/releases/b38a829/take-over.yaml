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
    name: server-21009
    namespace: kube-system
    port: 21009
  version: v1beta1
  versionPriority: 100
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  annotations:
    plimsoll.dev/previous-provider: "{\"spec\":{\"group\":\"metrics.k8s.io\",\"groupPriorityMinimum\":100,\"insecureSkipTLSVerify\":true,\"service\":{\"name\":\"server-21009\",\"namespace\":\"kube-system\",\"port\":21009},\"version\":\"v1beta1\",\"versionPriority\":100},\"annotations\":{\"cert-manager.io/inject-ca-from\":\"kube-system/other\"}}"
  name: v1beta1.metrics.k8s.io
spec:
  caBundle: >-
    LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ6RENDQVZLZ0F3SUJBZ0lVVGJZZUFpaS9reWZVMERVbHhZbTdxdHB1NStNd0NnWUlLb1pJemowRUF3TXcKSkRFaU1DQUdBMVVFQXd3WmNHeHBiWE52Ykd3dFkyRkFNVGM1T0RVNE1qVTRPVGd6TnpBZUZ3MHlOakV5TWpneQpNakUyTWpsYUZ3MHpNVEV5TWpneU1qRTJNamxhTUNReElqQWdCZ05WQkFNTUdYQnNhVzF6YjJ4c0xXTmhRREUzCk9UZzFPREkxT0RrNE16Y3dkakFRQmdjcWhrak9QUUlCQmdVcmdRUUFJZ05pQUFTS3FnbkZoYVF1RUplc1N3OUMKUjBFTWh1UDVjTk11UkRzUURMQVlGUE1vMkhtellxT1VaTGRsc0JDLzlCMkowWTEzRUNua2ExNFo5SUduSFhxSwpXeXVwRVlabnhWUTRhYVBWYkFNYjhqNVZ1T3NPekRMWHM3dkM4cTgvdE9HZzFpdWpSVEJETUE0R0ExVWREd0VCCi93UUVBd0lDQkRBZEJnTlZIUTRFRmdRVWRHSXBOdVJiRWt5YjBxUUNCemhQNC95M1hiUXdFZ1lEVlIwVEFRSC8KQkFnd0JnRUIvd0lCQURBS0JnZ3Foa2pPUFFRREF3Tm9BREJsQWpFQXVzSXVpQlFuWUlhd3lPejl1MHVjQ2Z6Rwo2ZXRWV1dMUjAzZERwYTdQYlY4cUFhOTdJcG02dWVOZU9KckxOVmhLQWpBTW9nS05UZEczY2djVCs2cFlKYnVZCmQvcXRpVFZTdUhpMm1paksrN3VrLzVLeWtNeWNuTUlhOVlseE9lRnVLaVk9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
  group: metrics.k8s.io
  groupPriorityMinimum: 100
  service:
    name: plimsoll
    namespace: kube-system
    port: 443
  version: v1beta1
  versionPriority: 100
