{{- /*
As templates, so that `helm upgrade` upgrades them. Reports and grants go with the release: nothing would keep
the first true, or end the second. Receipts stay, since `restore` goes by them.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/kubeletaccess*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if and $.Values.crds.keep (has $crd.spec.names.kind (list "KubeletAccessPolicy" "KubeletAccessReceipt")) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false") }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
