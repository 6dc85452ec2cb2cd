{{- define "kubelet-access.name" -}}
{{- /* A parent chart's alias becomes the chart's name, and may be no valid name for an object. */ -}}
{{- $chart := .Chart.Name | lower | replace "_" "-" -}}
{{- if contains $chart .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-%s" .Release.Name $chart | trunc 53 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{- define "kubelet-access.username" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "kubelet-access.name" . }}
{{- end }}

{{- define "kubelet-access.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubelet-access.labels" -}}
{{ include "kubelet-access.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace that bears the release's name. */}}
{{- define "kubelet-access.metadata" -}}
name: {{ include "kubelet-access.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "kubelet-access.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the root context, a name, a namespace ("" for the cluster) and the rules as text. */}}
{{- define "kubelet-access.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "kubelet-access.labels" .root | nindent 4 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "kubelet-access.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubelet-access.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* Takes the root context and the path of the rules or the dashboard. Renames the label `cluster` in it. */}}
{{- define "kubelet-access.withClusterLabel" -}}
{{- $label := .root.Values.metrics.clusterLabel | default "cluster" -}}
{{- $text := .root.Files.Get .path -}}
{{- range $place := list "(%s)" "(%s," ",%s)" "{%s=~" "{{%s}}" -}}
{{- $text = replace (printf $place "cluster") (printf $place $label) $text -}}
{{- end -}}
{{ $text }}
{{- end }}

{{/* All that a narrowing may add, as a CEL list. */}}
{{- define "kubelet-access.fineGrained" -}}
['nodes/metrics', 'nodes/stats', 'nodes/log', 'nodes/pods', 'nodes/healthz', 'nodes/configz', 'nodes/statusz']
{{- end }}

{{/* Not empty if the NetworkPolicy names who may scrape, and none of those peers stands for every pod. */}}
{{- define "kubelet-access.restrictsMetrics" -}}
{{- $policy := .Values.networkPolicy -}}
{{- $restricts := and $policy.enabled (not (empty $policy.metricsFrom)) -}}
{{- range $peer := $policy.metricsFrom -}}
{{- $selects := false -}}
{{- range $selector := list $peer.namespaceSelector $peer.podSelector | compact -}}
{{- $selects = or $selects $selector.matchLabels $selector.matchExpressions -}}
{{- end -}}
{{- $isEveryPod := and (kindIs "map" $peer.namespaceSelector) (not $selects) -}}
{{- if or $isEveryPod (hasSuffix "/0" (dig "ipBlock" "cidr" "" $peer)) -}}
{{- $restricts = false -}}
{{- end -}}
{{- end -}}
{{- if $restricts }}true{{ end -}}
{{- end }}
