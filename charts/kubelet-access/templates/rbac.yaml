{{- define "kubelet-access.rules.cluster" }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, clusterrolebindings, roles, rolebindings]
  verbs: [list, watch]
# To name what runs as a holder.
- apiGroups: [""]
  resources: [pods, serviceaccounts]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [list, watch]
# To know which subresources the kubelets ask about.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# To know which features are installed.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [kubelet-access-restraint, kubelet-access-warn, kubelet-access-deny, kubelet-access-paths]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicies]
  resourceNames: [kubelet-access-narrowing]
  verbs: [get]
- apiGroups: [kubeletaccess.io]
  resources: [kubeletaccesspolicies]
  verbs: [list, watch]
- apiGroups: [kubeletaccess.io]
  resources: [kubeletaccessreports]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [kubeletaccess.io]
  resources: [kubeletaccesspolicies/status, kubeletaccessreports/status]
  verbs: [update]
# To know which narrowing records are its own.
- apiGroups: [kubeletaccess.io]
  resources: [kubeletaccessreceipts]
  verbs: [list]
# To end temporary access. An admission policy refuses the deletion of a grant that has not expired.
- apiGroups: [kubeletaccess.io]
  resources: [kubeletaccessgrants]
  verbs: [list, watch, delete]
- apiGroups: [kubeletaccess.io]
  resources: [kubeletaccessgrants/status]
  verbs: [patch]
{{- end }}

{{- define "kubelet-access.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kubelet-access]
  verbs: [get, create, patch, update]
{{- end }}

{{- define "kubelet-access.rules.events" }}
# Events about cluster-scoped objects live in the namespace default.
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- $name := include "kubelet-access.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kubelet-access.metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- include "kubelet-access.grant" (dict "root" . "name" $name "namespace" "" "rules" (include "kubelet-access.rules.cluster" .)) }}
{{- include "kubelet-access.grant" (dict "root" . "name" (print $name "-lease") "namespace" .Release.Namespace "rules" (include "kubelet-access.rules.lease" .)) }}
{{- include "kubelet-access.grant" (dict "root" . "name" (print $name "-events") "namespace" "default" "rules" (include "kubelet-access.rules.events" .)) }}
