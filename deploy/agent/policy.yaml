# RBAC cannot say "its own Node", so these policies do. They need Kubernetes 1.30.
# `plimsoll manifests` and the chart set the user's name, ownTaints and ownAnnotations.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsoll-agent-node
  labels:
    app.kubernetes.io/name: plimsoll-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: is-agent
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:plimsoll-agent'
  variables:
    - name: ownTaints
      expression: '["plimsoll.dev/terminating:NoSchedule"]'
    - name: ownAnnotations
      expression: '["plimsoll.dev/terminates-at","plimsoll.dev/notices"]'
    # Each of these is a pair, before and after. Walking the keys covers fields that are yet to come.
    - name: taints
      expression: >-
        [oldObject, object].map(node, node.?spec.?taints.orValue([])
        .filter(taint, !(taint.key + ':' + taint.effect in variables.ownTaints)))
    - name: annotations
      expression: "[oldObject, object].map(node, dyn(node.metadata.?annotations.orValue({})))"
    - name: metadata
      expression: "[dyn(oldObject.metadata), dyn(object.metadata)]"
    - name: spec
      expression: "[dyn(oldObject.spec), dyn(object.spec)]"
  validations:
    - message: the agent may change only the Node that its pod is on
      reason: Forbidden
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: the agent may change only its own taints
      reason: Forbidden
      expression: variables.taints[0] == variables.taints[1]
    - message: the agent may change only its own annotations
      reason: Forbidden
      expression: >-
        variables.annotations.all(side, side.all(key, key in variables.ownAnnotations ||
        variables.annotations.all(other, key in other && other[key] == side[key])))
    - message: the agent may change no metadata but annotations
      reason: Forbidden
      expression: >-
        variables.metadata.all(side, side.all(key, key in ['annotations', 'managedFields'] ||
        variables.metadata.all(other, key in other && other[key] == side[key])))
    - message: the agent may change nothing in the spec but taints
      reason: Forbidden
      expression: >-
        variables.spec.all(side, side.all(key, key == 'taints' ||
        variables.spec.all(other, key in other && other[key] == side[key])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsoll-agent-node
  labels:
    app.kubernetes.io/name: plimsoll-agent
spec:
  policyName: plimsoll-agent-node
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsoll-agent-events
  labels:
    app.kubernetes.io/name: plimsoll-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [events.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [events]}
  matchConditions:
    - name: is-agent
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:plimsoll-agent'
  validations:
    - message: the agent may report only on the Node that its pod is on
      reason: Forbidden
      expression: >-
        object.regarding.kind == 'Node' && !has(object.related) &&
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.regarding.name]
    - message: the agent may report only in its own name
      reason: Forbidden
      expression: object.reportingController == 'plimsoll-agent'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsoll-agent-events
  labels:
    app.kubernetes.io/name: plimsoll-agent
spec:
  policyName: plimsoll-agent-events
  validationActions: [Deny]
