{{- $name := print (include "kubelet-access.name" .) "-grants" -}}
# The operator ends temporary access by deleting the grant that owns its binding. This policy keeps the
# operator's token from ending it early, and from making it last by orphaning the binding.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "kubelet-access.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [kubeletaccess.io]
        apiVersions: ["*"]
        resources: [kubeletaccessgrants]
        operations: [DELETE]
  matchConditions:
    - name: the-operator
      expression: request.userInfo.username == {{ include "kubelet-access.username" . | squote }}
  validations:
    # CEL has no clock. But the API server stamps each write to the status, and ignores a stamp sent with it.
    - message: the operator may delete a grant only after it has expired
      expression: >-
        oldObject.metadata.?managedFields.orValue([]).exists(entry, entry.?subresource.orValue('') == 'status' &&
          timestamp(entry.time) >= timestamp(oldObject.spec.expires))
    - message: the operator may delete a grant only together with its binding
      expression: request.options.?propagationPolicy.orValue('') == 'Background'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "kubelet-access.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
