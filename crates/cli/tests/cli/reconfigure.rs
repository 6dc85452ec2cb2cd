//! `fix --reconfigure`.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{rendering::helm_release, support::*};

const ALLOY: &str = r#"discovery.kubernetes "nodes" {
  role = "node"
}

discovery.relabel "all" {
  targets = discovery.kubernetes.nodes.targets
}

discovery.relabel "cadvisor" {
  targets = discovery.relabel.all.output
  rule {
    target_label = "__address__" // the API server
    replacement  = "kubernetes.default.svc:443" /* OPS-1 */
  }
  rule {
    source_labels = ["__meta_kubernetes_node_name"]
    replacement   = "/api/v1/nodes/${1}/proxy/metrics/cadvisor"
    target_label  = "__metrics_path__"
  }
}

prometheus.scrape "cadvisor" {
  targets           = discovery.relabel.cadvisor.output
  scheme            = "https"
  bearer_token_file = "/var/run/secrets/kubernetes.io/serviceaccount/token"
  forward_to        = []
  tls_config {
    server_name = "kubernetes"
  }
}
"#;

fn scraper(config: &str) -> String {
    granted("agent", "nodes, nodes/proxy") + &prometheus("agent", config)
}

fn moved() -> String {
    granted("agent", "nodes, nodes/metrics") + &prometheus("agent", &dialling("/metrics/cadvisor"))
}

#[test]
fn a_job_is_moved_with_its_path_and_its_comments() {
    let before = scraper(&detouring());
    assert_eq!(run("fix -", &before).stdout, before);
    let ran = run("fix - --reconfigure", &before);
    assert_eq!((ran.code, ran.stdout), (0, moved()));
    assert_contains(&ran.stderr, "apply the grant first");
}

#[test]
fn each_stage_can_be_made_by_itself() {
    let both = granted("agent", "nodes, nodes/proxy").replace(
        "[get]\n",
        "[get]\n- apiGroups: ['']\n  resources: [nodes/metrics]\n  verbs: [get]\n",
    );
    let granted = run("fix - --reconfigure --until grant", scraper(&detouring()));
    assert_eq!(
        (granted.code, &granted.stdout),
        (0, &(both.clone() + &prometheus("agent", &detouring())))
    );
    let configured = run("fix - --reconfigure --until configuration", &granted.stdout);
    assert_eq!(
        (configured.code, &configured.stdout),
        (0, &(both + &prometheus("agent", &dialling("/metrics/cadvisor"))))
    );
    assert_eq!(run("scan -", run("fix -", configured.stdout).stdout).code, 0);
}

#[test]
fn certificate_checks_are_never_turned_off_unasked() {
    let checking =
        |tls: &str| scraper(&detouring().replace("    insecure_skip_verify: true\n", tls));
    let before = checking("    ca_file: /ca.crt\n    server_name: kubernetes\n");
    let ran = run("fix - --reconfigure", &before);
    assert_eq!((ran.code, &ran.stdout), (1, &before));
    assert_contains(&ran.stderr, "Choose with --kubelet-tls");
    let after = |tls| moved().replace("insecure_skip_verify: true", tls);
    assert_eq!(
        run("fix - --reconfigure --kubelet-tls verify", &before).stdout,
        after("ca_file: /ca.crt")
    );
    assert_eq!(
        run("fix - --reconfigure --kubelet-tls skip", &before).stdout,
        after("ca_file: /ca.crt\n        insecure_skip_verify: true")
    );
}

#[test]
fn nothing_is_changed_where_the_result_is_not_certain() {
    let job = detouring();
    let copying = "  - {source_labels: [__metrics_path__], target_label: path}\n";
    let unknown =
        "- {job_name: b, bearer_token_file: /t, http_sd_configs: [{url: 'http://a.example'}]}\n";
    for (config, reason) in [
        (job.clone() + copying, "so its labels would change"),
        (job.replace("${1}/", "${1}:9100/"), "make the job dial it on the node itself"),
        (job.clone() + "  - {action: labeldrop, regex: inst.*}\n", "so its labels would change"),
        (job.replace("role: node", "role: pod"), "not just the nodes"),
        (
            job.replace("role: node", "role: node, api_server: 'https://a.example'"),
            "not just the nodes",
        ),
        (job.replace("metrics/cadvisor", "debug/pprof"), "is not narrowed (ProxyNeeded)"),
        (
            job.replace("  relabel_configs:\n", "  relabel_configs: &all\n")
                + "- {job_name: b, relabel_configs: *all}\n",
            "anchor",
        ),
        (job.clone() + unknown, "Nothing shows what is enough"),
    ] {
        let ran = run("fix - --reconfigure", scraper(&config));
        assert_eq!((ran.code, &ran.stdout), (1, &scraper(&config)), "{ran:?}");
        assert_contains(&ran.stderr, reason);
    }
}

#[test]
fn rules_that_do_not_see_the_route_are_no_obstacle() {
    let first = "  relabel_configs:\n  - {action: hashmod, modulus: 2, source_labels: [__address__], target_label: shard}\n  - {action: labeldrop, regex: beta_.*}\n";
    let with = |text: String| text.replace("      relabel_configs:\n", &indented(first, 4));
    assert_eq!(run("fix - --reconfigure", with(scraper(&detouring()))).stdout, with(moved()));
    let secret = |config: &str| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata:\n  a: \"{}\"\n",
            BASE64_STANDARD.encode(config)
        )
    };
    assert_eq!(
        run("fix - --reconfigure", secret(&detouring())).stdout,
        secret(&dialling("/metrics/cadvisor"))
    );
}

#[test]
fn only_the_holders_of_roles_that_get_narrowed_are_moved() {
    let other = |config: &str| granted("other", "nodes/proxy") + &prometheus("other", config);
    let ran = run("fix - --reconfigure --role agent", scraper(&detouring()) + &other(&detouring()));
    assert_eq!((ran.code, ran.stdout), (0, moved() + &other(&detouring())));
    let stuck = other(&detouring().replace("role: node", "role: pod"));
    let ran = run("fix - --reconfigure", scraper(&detouring()) + &stuck);
    assert_eq!((ran.code, ran.stdout), (1, moved() + &stuck));

    let sharing = granted("other", "nodes/proxy")
        + &running("other", "prom/prometheus", "/etc/prometheus")
            .replace("configMap: {name: other}", "configMap: {name: agent}");
    let before = scraper(&detouring()) + &sharing;
    let ran = run("fix - --reconfigure --role agent", &before);
    assert_eq!((ran.code, &ran.stdout), (2, &before));
    assert_contains(
        &ran.stderr,
        "nothing was changed: afterwards Prometheus in Deployment obs/other needs nodes/metrics",
    );
}

#[test]
fn every_kind_of_scraper_is_moved() {
    let with_arguments = |text: String, arguments: &str| {
        text.replace("name: main,", &format!("name: main, args: [{arguments}],"))
    };
    let collector = |receiver: &str, name: &str| {
        let config = format!(
            "receivers:\n{}service:\n  pipelines:\n    metrics: {{receivers: [{name}]}}\n",
            indented(receiver, 2)
        );
        with_arguments(
            running("agent", "otel/opentelemetry-collector-contrib", "/conf"),
            "--config=/conf/c.yaml",
        ) + &config_map("agent", "c.yaml", &config)
    };
    let resources = "---\napiVersion: monitoring.coreos.com/v1\nkind: Prometheus\nmetadata: {name: p, namespace: obs}\n\
        spec: {serviceAccountName: agent, scrapeConfigSelector: {}}\n---\n\
        apiVersion: monitoring.coreos.com/v1alpha1\nkind: ScrapeConfig\nmetadata: {name: s, namespace: obs}\nspec:\n  scheme: HTTPS\n  \
        authorization: {credentials: {name: t, key: token}}\n  kubernetesSDConfigs: [{role: Node}]\n  relabelings:\n  \
        - {targetLabel: __address__, replacement: 'kubernetes.default.svc:443'}\n  \
        - {sourceLabels: [__meta_kubernetes_node_name], targetLabel: __metrics_path__, replacement: /api/v1/nodes/$1/proxy/metrics/cadvisor}\n";
    let embedded =
        format!("prometheus:\n  config:\n{}", indented(&detouring().replace("${1}", "$$1"), 4));
    let vmagent = with_arguments(
        running("agent", "victoriametrics/vmagent", "/conf"),
        "-promscrape.config=/conf/c.yaml",
    );
    let alloy = with_arguments(running("agent", "grafana/alloy", "/conf"), "run, /conf/c.alloy");
    for (holder, expected) in [
        (
            collector(&embedded, "prometheus"),
            &["[nodes/metrics]", "metrics_path: /metrics/cadvisor"][..],
        ),
        (
            collector(
                "kubeletstats/a:\n  auth_type: kubeConfig\n  endpoint: node-1",
                "kubeletstats/a",
            ),
            &[
                "[nodes/stats]",
                "auth_type: serviceAccount\n        endpoint: \"https://node-1:10250\"\n        insecure_skip_verify: true",
            ],
        ),
        (
            vmagent + &config_map("agent", "c.yaml", &detouring()),
            &["[nodes/metrics]", "metrics_path: /metrics/cadvisor"],
        ),
        (
            resources.into(),
            &[
                "[nodes/metrics]",
                "relabelings: []\n  metricsPath: /metrics/cadvisor\n  tlsConfig:\n    insecureSkipVerify: true",
            ],
        ),
        (
            alloy + &config_map("agent", "c.alloy", ALLOY),
            &[
                "[nodes/metrics]",
                "output\n      // the API server\n      /* OPS-1 */\n      rule {",
                "= \"/metrics/cadvisor\"",
                "tls_config {\n        insecure_skip_verify = true\n      }",
            ],
        ),
    ] {
        let ran = run(
            "fix - --reconfigure --kubelet-tls skip",
            granted("agent", "nodes/proxy") + &holder,
        );
        assert_eq!(ran.code, 0, "{holder}{}", ran.stderr);
        expected.iter().for_each(|part| assert_contains(&ran.stdout, part));
        assert!(
            !ran.stdout.contains("proxy") && !ran.stdout.contains("__address__"),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn configuration_is_found_behind_a_generator_and_in_a_chart_s_values() {
    let holder = running("agent", "prom/prometheus", "/etc/prometheus");
    let role = granted("agent", "nodes/proxy");
    let generator = "resources: [all.yaml]\nconfigMapGenerator: [{name: agent, namespace: obs, files: [prometheus.yml]}]";
    let folder = folder_with(&[
        ("kustomization.yaml", generator),
        ("all.yaml", &(role.clone() + &holder)),
        ("prometheus.yml", &detouring()),
        ("unused.yml", &detouring()),
    ]);
    let ran = run_with_tools(&folder, "fix . --reconfigure --write");
    assert_eq!(
        (ran.code, read(&folder, "prometheus.yml"), read(&folder, "unused.yml")),
        (0, dialling("/metrics/cadvisor"), detouring()),
        "{ran:?}"
    );

    let template = role
        + &holder
        + &config_map("agent", "prometheus.yml", "{{- toYaml .Values.config | nindent 4 }}");
    let release = |config: &str| {
        helm_release(&format!(
            "chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository}}}}}}\nvalues:\n  config:\n{}",
            indented(config, 4)
        ))
    };
    let folder = folder_with(&[
        ("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("chart/templates/a.yaml", &template),
        ("release.yaml", &release(&detouring())),
    ]);
    assert_eq!(run_with_tools(&folder, "fix . --reconfigure --write").code, 1);
    assert_eq!(read(&folder, "release.yaml"), release(&detouring()));
    let ran = run_with_tools(&folder, "fix . --reconfigure -o flux --write");
    assert_eq!(ran.code, 0, "{ran:?}");
    assert!(read(&folder, "release.yaml").starts_with(&release(&dialling("/metrics/cadvisor"))));
    assert_eq!(run_with_tools(&folder, "scan . --strict").stdout, "No violations in 1 role.\n");
}

#[test]
fn a_chart_s_own_values_are_rewritten_once_its_template_has_the_grant() {
    let values = |config: &str| format!("config:\n{}", indented(config, 2));
    let config = config_map("agent", "prometheus.yml", "{{- toYaml .Values.config | nindent 4 }}");
    for (resources, code, expected) in [
        ("nodes/proxy", 1, detouring()),
        ("nodes/proxy, nodes/metrics", 0, dialling("/metrics/cadvisor")),
    ] {
        let template = granted("agent", resources)
            + &running("agent", "prom/prometheus", "/etc/prometheus")
            + &config;
        let folder = folder_with(&[
            ("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
            ("templates/a.yaml", &template),
            ("values.yaml", &values(&detouring())),
        ]);
        let ran = run_with_tools(&folder, "fix . --reconfigure --until configuration --write");
        assert_eq!((ran.code, read(&folder, "values.yaml")), (code, values(&expected)), "{ran:?}");
    }
}

#[test]
fn a_file_that_is_named_is_rewritten_without_its_role() {
    let values = |config: &str| {
        format!(
            "# mine\nserverFiles:\n  prometheus.yml:\n{}extra: |\n{}",
            indented(config, 4),
            indented(&config[16..], 2)
        )
    };
    let folder = folder_with(&[("values.yaml", &values(&detouring())), ("c.alloy", ALLOY)]);
    let ran =
        run_in(&folder, "fix values.yaml c.alloy --reconfigure --kubelet-tls verify --write", "");
    assert_eq!(
        (ran.code, read(&folder, "values.yaml")),
        (0, values(&dialling("/metrics/cadvisor"))),
        "{ran:?}"
    );
    assert_contains(&read(&folder, "c.alloy"), "tls_config {\n  }");
    assert_contains(&ran.stderr, "Before this is rolled out, give it get on nodes/metrics");
}

#[test]
fn several_files_are_all_written_or_none_is() {
    let files = [
        ("a.yaml", prometheus("agent", &detouring())),
        ("b.yaml", granted("agent", "nodes/proxy")),
    ];
    let folder = folder_with(&files.each_ref().map(|(name, text)| (*name, &**text)));
    fs::hard_link(folder.path().join("b.yaml"), folder.path().join("link.txt")).unwrap();
    let ran = run_in(&folder, "fix . --reconfigure --write", "");
    assert_eq!((ran.code, read(&folder, "a.yaml")), (2, files[0].1.clone()));
    assert_contains(&ran.stderr, "No file was changed");
}
