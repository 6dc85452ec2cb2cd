# What manifests may assume of any cluster: the upstream roles that reach the kubelet, and those that
# others can aggregate into. Rules that do not bear on the kubelet are left out.
- metadata: {name: cluster-admin}
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]
- metadata: {name: "system:kubelet-api-admin"}
  rules:
    # `fix --split` copies this role, so it is whole.
    - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [nodes], verbs: [proxy]}
    - {apiGroups: [""], resources: [nodes/log, nodes/metrics, nodes/proxy, nodes/stats], verbs: ["*"]}
    - {apiGroups: [""], resources: [nodes/configz, nodes/healthz, nodes/pods], verbs: ["*"]}
- metadata: {name: "system:monitoring"}
  rules: [{apiGroups: [""], resources: [nodes/metrics], verbs: [get]}]
- metadata: {name: "system:controller:generic-garbage-collector"}
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [delete, get, list, patch, update, watch]}]
- metadata: {name: "system:controller:namespace-controller"}
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [delete, deletecollection, get, list, watch]}]
- metadata: {name: admin}
  aggregationRule:
    clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}}]
- metadata: {name: edit, labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}}
  aggregationRule:
    clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}}]
- metadata: {name: view, labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}}
  aggregationRule:
    clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]

# These give no kubelet access, so a binding to one is no gap.
- metadata: {name: "system:auth-delegator"}
- metadata: {name: "system:basic-user"}
- metadata: {name: "system:certificates.k8s.io:certificatesigningrequests:nodeclient"}
- metadata: {name: "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"}
- metadata: {name: "system:certificates.k8s.io:kube-apiserver-client-approver"}
- metadata: {name: "system:certificates.k8s.io:kube-apiserver-client-kubelet-approver"}
- metadata: {name: "system:certificates.k8s.io:kubelet-serving-approver"}
- metadata: {name: "system:certificates.k8s.io:legacy-unknown-approver"}
- metadata: {name: "system:controller:attachdetach-controller"}
- metadata: {name: "system:controller:certificate-controller"}
- metadata: {name: "system:controller:clusterrole-aggregation-controller"}
- metadata: {name: "system:controller:cronjob-controller"}
- metadata: {name: "system:controller:daemon-set-controller"}
- metadata: {name: "system:controller:deployment-controller"}
- metadata: {name: "system:controller:disruption-controller"}
- metadata: {name: "system:controller:endpoint-controller"}
- metadata: {name: "system:controller:endpointslice-controller"}
- metadata: {name: "system:controller:endpointslicemirroring-controller"}
- metadata: {name: "system:controller:ephemeral-volume-controller"}
- metadata: {name: "system:controller:expand-controller"}
- metadata: {name: "system:controller:horizontal-pod-autoscaler"}
- metadata: {name: "system:controller:job-controller"}
- metadata: {name: "system:controller:legacy-service-account-token-cleaner"}
- metadata: {name: "system:controller:node-controller"}
- metadata: {name: "system:controller:persistent-volume-binder"}
- metadata: {name: "system:controller:pod-garbage-collector"}
- metadata: {name: "system:controller:pv-protection-controller"}
- metadata: {name: "system:controller:pvc-protection-controller"}
- metadata: {name: "system:controller:replicaset-controller"}
- metadata: {name: "system:controller:replication-controller"}
- metadata: {name: "system:controller:resource-claim-controller"}
- metadata: {name: "system:controller:resourcequota-controller"}
- metadata: {name: "system:controller:root-ca-cert-publisher"}
- metadata: {name: "system:controller:route-controller"}
- metadata: {name: "system:controller:selinux-warning-controller"}
- metadata: {name: "system:controller:service-account-controller"}
- metadata: {name: "system:controller:service-cidrs-controller"}
- metadata: {name: "system:controller:service-controller"}
- metadata: {name: "system:controller:statefulset-controller"}
- metadata: {name: "system:controller:ttl-after-finished-controller"}
- metadata: {name: "system:controller:ttl-controller"}
- metadata: {name: "system:controller:validatingadmissionpolicy-status-controller"}
- metadata: {name: "system:controller:volumeattributesclass-protection-controller"}
- metadata: {name: "system:discovery"}
- metadata: {name: "system:heapster"}
- metadata: {name: "system:kube-aggregator"}
- metadata: {name: "system:kube-controller-manager"}
- metadata: {name: "system:kube-dns"}
- metadata: {name: "system:kube-scheduler"}
- metadata: {name: "system:node"}
- metadata: {name: "system:node-bootstrapper"}
- metadata: {name: "system:node-problem-detector"}
- metadata: {name: "system:node-proxier"}
- metadata: {name: "system:persistent-volume-provisioner"}
- metadata: {name: "system:public-info-viewer"}
- metadata: {name: "system:service-account-issuer-discovery"}
- metadata: {name: "system:volume-scheduler"}

# What the three roles for people allow, as far as it lets one become somebody else.
- metadata: {name: "system:aggregate-to-view", labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
  rules: [{apiGroups: [""], resources: [pods, pods/log], verbs: [get, list, watch]}]
- metadata: {name: "system:aggregate-to-edit", labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}}
  rules:
    - {apiGroups: [""], resources: [pods, pods/exec, secrets], verbs: [get, list, watch, create, update, patch]}
    - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
    - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
    - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [create, update, patch]}
- metadata: {name: "system:aggregate-to-admin", labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}}
  rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create, update, patch]}]
