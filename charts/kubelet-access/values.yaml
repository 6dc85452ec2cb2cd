# For a parent chart that has `condition: kubelet-access.enabled`. The chart itself does not read it.
enabled: true

# One replica leads and the others stand by. 0 installs everything but the pod.
replicaCount: 1

image:
  # No image is published. Build one, push it, and name it here.
  repository: kubelet-access
  # Defaults to the chart's appVersion.
  tag: ""
  # Takes the place of the tag, as in sha256:0123…
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # Turn off to manage the files in crds/ yourself.
  install: true
  # Keeps your policies, and the receipts of narrowed roles, when the release is uninstalled.
  keep: true

narrowing:
  # Lets the operator edit roles where a policy asks, under an admission policy that restrains it.
  # It can then also read ConfigMaps, and the custom resources that configure agents.
  # Read docs/security.md first.
  enabled: false
  rolesPerMinute: 10
  # Keeps a narrowed role narrowed when Helm, Flux, Argo CD or kubectl writes nodes/proxy to it again.
  # It needs MutatingAdmissionPolicy, which is on by default from Kubernetes 1.36. See docs/upgrades.md.
  atAdmission: false

admission:
  # Lets the operator keep the admission guard that a policy's `admission` and `paths` ask for.
  enabled: false
  # Usernames that the guard lets through, such as a provider's add-on manager.
  exemptUsers: []

audit:
  # Receives the API server's audit webhook. See docs/audit.md.
  enabled: false
  port: 8443
  # A fixed address for the receiver's Service, since the API server cannot resolve its name.
  clusterIP: ""
  # A Secret with tls.crt, tls.key and token. Without one the chart makes its own, which only Helm
  # itself keeps from one rendering to the next: with Argo CD, set this.
  existingSecret: ""
  # The names under which the API server calls kubelets, if not one of the usual ones. No role that
  # one of them holds is narrowed, also with the feed off.
  apiServerUsers: []

openreports:
  # Also writes the results as openreports.io ClusterReports, for Policy Reporter and others. The chart
  # does not install their CRD. See docs/openreports.md.
  enabled: false

log:
  # text or json
  format: text
  # error, warn, info or debug
  level: info

metrics:
  # Serves /metrics, /healthz and /readyz.
  port: 8080
  # The label by which the alerts and the dashboard tell clusters apart. It need not exist.
  clusterLabel: cluster
  # These two need the Prometheus Operator's CRDs. Set the labels that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    labels: {}
    # Defaults to that of Prometheus.
    interval: ""
  prometheusRule:
    enabled: false
    labels: {}
    # Where responders can read docs/runbooks.md. Each alert adds the anchor of its section.
    runbookUrl: docs/runbooks.md
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    # Defaults to the release's.
    namespace: ""
    labels: {grafana_dashboard: "1"}
    annotations: {}

networkPolicy:
  # Closes all but the ports below. Each list of peers allows anyone while it is empty.
  enabled: false
  # Metrics, and so alerts, name roles only while this restricts who can read them.
  metricsFrom: []
  # The API server is on the host network, where no pod selector finds it: use an ipBlock.
  auditFrom: []
  # The endpoints of the Service default/kubernetes, not its cluster IP.
  apiServerTo: []
  apiServerPorts: [443, 6443]

podDisruptionBudget:
  # Has a drain evict one replica at a time. Left out while there are fewer than two.
  enabled: true

userRoles:
  # The ClusterRoles kubelet-access-viewer and kubelet-access-editor, bound to nobody.
  enabled: true

# The request covers the largest cluster in docs/performance.md, where the audit feed takes 100m more
# CPU. The limit leaves room for very large roles and audit batches.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 192Mi}

# Sets no user, since OpenShift assigns its own and refuses any other. The image's user is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
priorityClassName: ""
