{{- /*
Neither aggregates into view, edit or admin. Reports show which accounts are worth stealing, and
whoever edits a policy grants exceptions.
*/}}
{{- if .Values.userRoles.enabled }}
{{- range $role := list "viewer" "editor" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubelet-access.name" $ }}-{{ $role }}
  labels: {{- include "kubelet-access.labels" $ | nindent 4 }}
rules:
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccessgrants, kubeletaccesspolicies, kubeletaccessreceipts, kubeletaccessreports]
    verbs: [get, list, watch]
  {{- if eq $role "editor" }}
  - apiGroups: [kubeletaccess.io]
    resources: [kubeletaccesspolicies]
    verbs: [create, update, patch, delete]
  {{- end }}
{{- end }}
{{- end }}
