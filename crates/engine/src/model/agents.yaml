# What well-known programs call on the kubelet, as read from their sources and charts in 2026.
#
#   images      repository suffixes, since registries get mirrored
#   configured  text that shows the program's configuration to be among what was read
#   needs       what it always calls, by get
#   handsOn     it calls no kubelet, but puts nodes/proxy in the roles that it creates
#   cues        text that changes that: it then also `needs` something, keeps needing `proxy` (with
#               the cure), or `hides` further configuration
#
# Text is a regular expression over arguments, NAME=value lines for the environment, and ConfigMaps.
# A value that comes from elsewhere reads as NAME=?.

# These hold for any program.
cues:
  - text: 'api/v1/nodes/[^/\n]*/proxy\b|(\}|%s|\$\w+|\))/proxy/(metrics|stats|pods|healthz|configz|logs)'
    proxy: >-
      calls the kubelet through the API server (/api/v1/nodes/NAME/proxy/…), where only nodes/proxy
      works. Make it call port 10250 directly; in a scrape configuration, drop the relabelling of
      __address__ and of __metrics_path__ to that route
  - text: ':10250/(exec|run|attach|portForward)/'
    purpose: NeedsExec
    proxy: runs commands through the kubelet. Give it pods/exec in the namespaces that it serves
  - text: '/containerLogs/'
    purpose: LogShipper
    proxy: reads container logs from the kubelet. Use pods/log, or the files in /var/log/pods
  - {text: ':10250/debug/', proxy: "calls the kubelet's /debug endpoints, which only nodes/proxy opens"}
  - {text: ':10250/healthz', needs: healthz}
  - {text: ':10250/configz', needs: configz}
  - {text: ':10250/(running)?pods', needs: pods}
  - {text: ':10250/metrics', needs: metrics}
  - {text: ':10250/stats', needs: stats}
  - {text: ':10250/logs', needs: log}

# Sidecars that never call the kubelet.
sidecars: [prometheus-config-reloader, configmap-reload, config-reloader, kube-rbac-proxy, istio/proxyv2, linkerd/proxy]
# Images that are as harmless in an init container, where their arguments are all that they do.
shells: [busybox, bash, alpine]

agents:
  - name: Prometheus
    images: [prometheus/prometheus, prom/prometheus, victoriametrics/vmagent]
    purpose: MetricsScraper
    configured: 'scrape_configs"?:'
    needs: [metrics]
    cues:
      - {text: 'scrape_config_files"?:\s*\[?\s*(-|"|/)', hides: true}

  - name: Alloy
    images: [grafana/alloy]
    purpose: MetricsScraper
    configured: '\b(prometheus|discovery|loki|otelcol)\.[a-z_.]+\s+"'
    needs: [metrics]
    chartValues: [rbac.clusterRules]
    cues:
      - {text: 'discovery\.kubelet', needs: pods}
      - {text: '\b(remotecfg\s*\{|import\.(git|http|file)\s)', hides: true}

  - name: OpenTelemetry Collector
    images: [opentelemetry-collector-contrib, opentelemetry-collector-k8s, splunk-otel-collector]
    purpose: MetricsScraper
    configured: 'receivers"?:'
    needs: [stats]
    cues:
      - {text: 'extra_metadata_labels|(request|limit)_utilization', needs: pods}
      - text: '(?s)kubelet_?stats.*auth_type"?:\s*["'']?kubeConfig'
        proxy: "reaches the kubelet through the API server. Set the receiver's auth_type to serviceAccount"

  - name: OpenTelemetry Operator
    images: [opentelemetry-operator]
    handsOn: true

  - name: Datadog
    images: [datadoghq.com/agent, datadoghq/agent, datadog/agent]
    purpose: MetricsScraper
    configured: '\bDD_[A-Z_]+='
    readsEnvironment: true
    needs: [pods, stats, metrics, healthz, configz]
    chartValues: &datadog
      - datadog.kubelet.fineGrainedAuthorization=true
      - operator.clusterRole.kubeletFineGrainedAuthorization=true
    cues:
      - text: '(?i)DD_EKS_FARGATE=(true|1|\?)|eks_fargate:\s*true'
        proxy: runs on Fargate, where a pod cannot reach its own kubelet
      - text: '(?i)K8S_CONTAINER_USE_KUBELET_API(=|:\s*)(true|1|\?)'
        purpose: LogShipper
        proxy: reads container logs from the kubelet. Turn off DD_LOGS_CONFIG_K8S_CONTAINER_USE_KUBELET_API

  - name: Datadog Operator
    images: [datadoghq.com/operator, datadoghq/operator, datadog/operator]
    chartValues: *datadog
    handsOn: true

  - name: New Relic
    images: [newrelic/nri-kubernetes]
    purpose: MetricsScraper
    configured: 'NRI_KUBERNETES_|\bkubelet:'
    needs: [healthz, pods, stats, metrics]
    chartValues: [rbac.kubeletFineGrainedAuth=true]
    doubt: falls back to the API server by itself wherever it cannot reach the kubelet

  - name: Fluent Bit
    images: [fluent-bit, aws-for-fluent-bit]
    purpose: LogShipper
    configured: '(?i)\[INPUT\]|\bpipeline:'
    cues:
      - {text: '(?i)use_kubelet"?[:\s]+["'']?(on|true|yes|\$)', needs: pods}

  - name: CloudWatch agent
    images: [cloudwatch-agent]
    purpose: MetricsScraper
    configured: metrics_collected
    needs: [pods, stats, metrics]
    proxyOnFargate: true

  - name: Telegraf
    images: [telegraf]
    purpose: MetricsScraper
    configured: '\[\[inputs\.'
    needs: [stats, pods]

  - name: Elastic
    images: [elastic-agent, metricbeat]
    purpose: MetricsScraper
    needs: [stats]
    doubt: has needs that are only inferred

  - name: Netdata
    images: [netdata/netdata]
    purpose: MetricsScraper
    configured: 'NETDATA_[A-Z_]+=|\[global\]'
    readsEnvironment: true
    needs: [metrics]
    cues:
      - {text: USE_KUBELET_FOR_PODS_METADATA, needs: pods}

  - name: Promtail
    images: [grafana/promtail]
    purpose: LogShipper
    configured: 'scrape_configs"?:'

  - name: metrics-server
    images: [metrics-server]
    purpose: MetricsScraper
    configured: '--(kubelet-|metric-resolution|secure-port|cert-dir)'
    needs: [metrics]

  - name: SPIRE agent
    images: [spiffe/spire-agent]
    purpose: PodLister
    configured: WorkloadAttestor
    needs: [pods]

  - name: OpenCost
    images: [opencost/opencost]
    purpose: MetricsScraper
    configured: 'PROMETHEUS_SERVER_ENDPOINT=|NODESTATS_'
    readsEnvironment: true
    needs: [stats]
    proxyOnFargate: true
    cues:
      - text: '(?i)NODESTATS_FORCE_KUBE_PROXY=(true|1|\?)'
        proxy: is told to go through the API server. Unset NODESTATS_FORCE_KUBE_PROXY

  - name: Trivy Operator
    images: [aquasec/trivy-operator, aquasecurity/trivy-operator]
    configured: &scanner-off 'OPERATOR_INFRA_ASSESSMENT_SCANNER_ENABLED=false'
    chartValues: [operator.infraAssessmentScannerEnabled=false]
    proxy: runs a Job that reads /configz through the API server
    unless: *scanner-off

  - name: Inspektor Gadget
    images: [inspektor-gadget]
    needs: [configz]
    doubt: needs nodes/proxy in builds from before August 2026

  - name: Dynatrace
    images: [dynatrace-operator, dynatrace-logmodule, dynatrace-activegate, linux/activegate]
    chartValues: [rbac.kubeletFineGrainedAuthz=true]
    proxy: is closed source, so it is assumed to need nodes/proxy. The chart value covers the log module only
