//! What the chart offers to those who run the operator.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::PathBuf,
    process::Child,
};

use chrono::{SecondsFormat, TimeDelta, Utc};
use kubelet_access_e2e::*;
use serde_json::{Value, json};

const ALERTS: &str = "charts/kubelet-access/files/alerts.yaml";
const DASHBOARD: &str = "charts/kubelet-access/files/dashboard.json";
const ALERT_TESTS: &str = "e2e/tests/cluster/alerts.yaml";
const FLEET_ALERT_TESTS: &str = "e2e/tests/cluster/fleet_alerts.yaml";
const NAME_ROLES: &str = "--name-roles-in-metrics";

fn text(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

fn document(path: &str) -> Value {
    serde_saphyr::from_str(&text(path)).unwrap()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with("kubelet_access_")).collect()
}

struct Prometheus {
    process: Child,
    address: String,
}

impl Prometheus {
    fn scraping(cluster: &Cluster, operators: &[&Operator]) -> Self {
        let targets: Vec<_> = operators.iter().map(|operator| operator.address()).collect();
        Self::start(cluster, repository(ALERTS), json!([{"targets": targets}]))
    }

    fn start(cluster: &Cluster, rules: PathBuf, static_configs: Value) -> Self {
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [{"job_name": "any", "static_configs": static_configs}],
        });
        let address = free_address();
        let mut prometheus = command("prometheus");
        prometheus.args(["--config.file", &cluster.write("prometheus.yaml", config.to_string())]);
        prometheus.args(["--web.listen-address", &address]);
        prometheus.arg("--storage.tsdb.path").arg(cluster.path("tsdb"));
        prometheus.stderr(File::create(cluster.path("prometheus.log")).unwrap());
        let this = Self { process: prometheus.spawn().unwrap(), address };
        until(|| this.ask("up"), |ran| ran.code == 0);
        this
    }

    fn ask(&self, query: &str) -> Ran {
        let url = format!("http://{}/api/v1/query", self.address);
        // As Grafana fills them in, with every cluster chosen.
        let query = query.replace("$__rate_interval", "5m").replace("$cluster", ".*");
        let query = format!("query={query}");
        run(command("curl").args(["-sS", "--fail-with-body", "--data-urlencode", &query, &url]), "")
    }

    /// Each series as its label values and then its value, in order. An error fails the test.
    #[track_caller]
    fn query(&self, query: &str) -> Vec<String> {
        let answer: Value = self.ask(query).ok().parse().unwrap();
        let line = |series: &Value| {
            let words = series["metric"].as_object().unwrap().values().chain([&series["value"][1]]);
            words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        };
        let mut lines: Vec<_> = items(&answer["data"]["result"]).map(line).collect();
        lines.sort();
        lines
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn the_dashboard_and_the_alerts_read_a_real_prometheus() {
    let cluster = Cluster::with_chart("--set audit.enabled=true");
    let expires = (Utc::now() + TimeDelta::days(3)).to_rfc3339_opts(SecondsFormat::Secs, true);
    let expiring = with(exception("shell", user("builder")), "expires", expires.into());
    cluster.apply(json!([
        proxy_role("shell"),
        binding("shell", "shell", &[user("builder")]),
        proxy_role("stray"),
        binding("stray", "stray", &[user("stranger")]),
        // Nothing lets it read the kubelet's pods.
        role("logs", &[rule("nodes/metrics", "get")]),
        binding("logs", "logs", &[user("shipper")]),
        policy("all", json!({"exceptions": [expiring]})),
        with(narrowing("trial", "stray", &["metrics"]), "spec.narrowing.mode", json!("DryRun")),
    ]));

    // Without its rights at first, so that watches fail and are counted.
    let rights = "clusterrolebinding kubelet-access";
    let subjects = cluster.get(rights)["subjects"].take();
    cluster.patch(rights, json!({"subjects": []}));
    let receiving = |address: &str| cluster.spawn_operator(&cluster.receiver_flags(address));
    let receiver = free_address();
    let first = receiving(&receiver);
    until(|| first.http("/metrics"), |it| it.contains("kubelet_access_watch_failures_total{"));
    cluster.patch(rights, json!({"subjects": subjects}));
    // A standby, which must not double any count.
    let second = receiving(&free_address());
    first.await_ready();
    second.await_ready();
    let exec = proxied_call("stranger", "n1", "/exec/bank/vault/main");
    let [pods, proxy] = ["pods", "proxy"].map(|it| direct_call("shipper", "n1", it, false));
    cluster.send_audit_events(&receiver, &[exec, pods, proxy]);
    let prometheus = Prometheus::scraping(&cluster, &[&first, &second]);

    let dashboard = document(DASHBOARD);
    let panel = |title: &str| {
        let panel = items(&dashboard["panels"]).find(|it| it["title"] == title).unwrap();
        prometheus.query(panel["targets"][0]["expr"].as_str().unwrap())
    };
    let shows = |title: &str, line: &str| {
        until(|| panel(title), |lines| lines.iter().any(|it| it == line));
    };
    shows(
        "Replicas",
        &cluster.cli("--version").ok().replace("kubelet-access ", "").replace('\n', " 2"),
    );
    shows("Current leaders", "1");
    shows("Violations", "1");
    shows("Excepted", "1");
    shows("Invalid policies", "0");
    shows("Violations by severity", "Critical 1");
    shows("Roles by verdict", "Excepted 1");
    shows("Exceptions to review", "expiring 1");
    shows("Admission guards", "down 0");
    shows("API server faults", "RbacNotEnforced 0");
    shows("Audit losses", "oversized 0");
    shows("Violations by cluster", "1");
    assert_eq!(panel("Clusters without a current leader"), [""; 0]);
    let phase = cluster.report("stray")["narrowing"]["phase"].take();
    shows("Narrowing by phase", &format!("{} 1", phase.as_str().unwrap()));
    let hours = |title| {
        let seconds: f64 = until(|| panel(title), |lines| lines.len() == 1)[0].parse().unwrap();
        (seconds / 3600.0).round()
    };
    assert_eq!((hours("Next expiry"), hours("Audit feed silent for")), (72.0, 0.0));

    // The exec came before the first scrape, so its counter was never seen to rise.
    eventually(
        || prometheus.query("count by (alertname, role) (ALERTS{alertstate='firing'})"),
        [
            "KubeletAccessExceptionExpiring 1",
            "KubeletAccessExecSeen 1",
            "KubeletAccessMissingGrant 1",
            "KubeletAccessNewViolation 1",
        ],
    );
    // Any pod can read this.
    let served = first.http("/metrics");
    assert!(!served.contains("stray") && !served.contains("\"logs\""), "{served}");

    let mut queries = each(&document(ALERTS)["groups"][0]["rules"], "expr");
    queries.extend(items(&dashboard["panels"]).flat_map(|panel| each(&panel["targets"], "expr")));
    for query in &queries {
        prometheus.query(query);
        assert!(!metric_names(query).is_empty(), "{query}");
        for name in metric_names(query) {
            assert!(!prometheus.query(name).is_empty(), "there is no {name}");
        }
    }

    let exported = prometheus.query("group by (__name__) ({__name__=~'kubelet_access_.+'})");
    assert_eq!(metric_names(&exported.join(" ")), metric_names(&text("docs/operating.md")));
}

#[test]
fn every_alert_fires_when_it_should_and_only_then() {
    run(command("promtool").args(["check", "rules", "--lint-fatal", ALERTS]), "").ok();
    run(command("promtool").args(["test", "rules", ALERT_TESTS, FLEET_ALERT_TESTS]), "").ok();

    let tests = document(ALERT_TESTS);
    let cases = items(&tests["tests"]).flat_map(|test| items(&test["alert_rule_test"]));
    let tested: Vec<_> =
        cases.map(|it| (&it["alertname"], items(&it["exp_alerts"]).count() > 0)).collect();
    for rule in items(&document(ALERTS)["groups"][0]["rules"]) {
        for fires in [true, false] {
            assert!(tested.contains(&(&rule["alert"], fires)), "{}: {fires}", rule["alert"]);
        }
    }
}

#[test]
fn every_alert_links_to_its_section_of_the_runbooks() {
    let values = "metrics.prometheusRule.enabled=true,metrics.prometheusRule.runbookUrl=/wiki/page";
    let (plain, moved) = (document(ALERTS), rendered("prometheusrule", values)["spec"].take());
    for (rules, page) in [(plain, "docs/runbooks.md"), (moved, "/wiki/page")] {
        for rule in items(&rules["groups"][0]["rules"]) {
            let alert = rule["alert"].as_str().unwrap();
            assert_contains(text("docs/runbooks.md"), &format!("\n## {alert}\n"));
            let link = format!("{page}#{}", alert.to_lowercase());
            assert_eq!(rule["annotations"]["runbook_url"], link);
        }
    }
}

#[test]
fn one_prometheus_tells_clusters_apart_by_the_label_that_is_chosen() {
    let cluster = Cluster::with_chart("");
    let odd = "a\"b\\c {{ 1 }}";
    cluster.create(json!([proxy_role(odd), binding("odd", odd, &[user("stranger")])]));
    let leader = cluster.spawn_operator(NAME_ROLES);
    leader.await_evaluation();
    // To Prometheus, the standby is a cluster whose leader has died.
    let standby = cluster.operator();
    let site = |name, operator: &Operator| json!({"targets": [operator.address()], "labels": {"site": name}});
    let values = "metrics.clusterLabel=site,metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true";
    let rules = cluster.write("rules.yaml", rendered("prometheusrule", values)["spec"].to_string());
    let sites = json!([site("east", &leader), site("west", &standby)]);
    let prometheus = Prometheus::start(&cluster, rules.into(), sites);
    let alerts = || prometheus.query("count by (alertname, role, site) (ALERTS)");
    let violation = format!("KubeletAccessNewViolation {odd} east 1");
    eventually(alerts, [&*violation, "KubeletAccessOperatorDown west 1"]);

    let dashboard = rendered("dashboard", values)["data"]["kubelet-access.json"].take();
    let dashboard: Value = dashboard.as_str().unwrap().parse().unwrap();
    assert_contains(&dashboard["templating"]["list"][1]["query"], ",site)");
    let panel = |title: &str, chosen: &str| {
        let panel = items(&dashboard["panels"]).find(|it| it["title"] == title).unwrap();
        prometheus.query(&each(&panel["targets"], "expr")[0].replace("$cluster", chosen))
    };
    assert_eq!([".*", "east"].map(|chosen| panel("Current leaders", chosen)), [["0"], ["1"]]);
    assert_eq!(panel("Clusters without a current leader", ".*"), ["west 1"]);
    assert_eq!(panel("Violations by cluster", ".*"), ["east 1"]);
    assert_eq!(panel("Violations", "west"), [""; 0]);
}

fn render(template: &str, values: &str) -> Ran {
    let args =
        format!("template charts/kubelet-access -s templates/{template}.yaml --set {values}");
    run(command("helm").args(args.split(' ')).args(["--kube-version", "1.34.0"]), "")
}

fn rendered(template: &str, values: &str) -> Value {
    serde_saphyr::from_str(&render(template, values).ok()).unwrap()
}

#[test]
fn the_prometheus_operator_gets_the_service_and_the_tested_rules() {
    let values = "metrics.serviceMonitor.enabled=true,metrics.serviceMonitor.labels.release=mine,\
        metrics.serviceMonitor.interval=15s,metrics.prometheusRule.enabled=true,\
        metrics.prometheusRule.labels.release=mine";
    let [service, monitor, rule] =
        ["service", "servicemonitor", "prometheusrule"].map(|name| rendered(name, values));
    for (key, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&service["metadata"]["labels"][key], value);
    }
    let port = &service["spec"]["ports"][0]["name"];
    assert_eq!(monitor["spec"]["endpoints"], json!([{"port": port, "interval": "15s"}]));
    assert_eq!(rule["spec"], document(ALERTS));
    assert_eq!([monitor, rule].map(|it| it["metadata"]["labels"]["release"].clone()), ["mine"; 2]);
}

#[test]
fn the_schema_refuses_a_network_policy_that_is_wider_than_it_looks() {
    let refusal = |values| render("networkpolicy", &format!("networkPolicy.enabled=true,{values}"));
    assert_contains(refusal("networkPolicy.auditFrom[0].cidr=10.0.0.0/8").refused(), "cidr");
    assert_contains(refusal("networkPolicy.apiServerPorts=null").refused(), "apiServerPorts");
}

#[test]
fn metrics_name_roles_only_if_the_network_policy_keeps_other_pods_out() {
    let team = json!({"matchLabels": {"team": "monitoring"}});
    for (is_enabled, peers, names_roles) in [
        (true, json!([{"namespaceSelector": team}]), true),
        (true, json!([{"namespaceSelector": {}, "podSelector": team}]), true),
        (true, json!([{"podSelector": {}}, {"ipBlock": {"cidr": "192.0.2.0/28"}}]), true),
        (false, json!([{"namespaceSelector": team}]), false),
        (true, json!([]), false),
        (true, json!([{"namespaceSelector": team}, {"namespaceSelector": {}}]), false),
        (true, json!([{"namespaceSelector": {"matchLabels": {}}, "podSelector": {}}]), false),
        (true, json!([{"ipBlock": {"cidr": "0.0.0.0/0"}}]), false),
    ] {
        let values = json!({"networkPolicy": {"enabled": is_enabled, "metricsFrom": peers}});
        let args = "template charts/kubelet-access -s templates/deployment.yaml --kube-version 1.34.0 -f -";
        let deployment = run(command("helm").args(args.split(' ')), &values.to_string()).ok();
        assert_eq!(deployment.contains(NAME_ROLES), names_roles, "{values}");
    }
}

#[test]
fn the_manual_lists_every_value() {
    fn check(manual: &str, path: &str, value: &Value) {
        if manual.contains(&format!("| `{path}` |")) {
            return;
        }
        let fields = value.as_object().filter(|fields| !fields.is_empty());
        for (name, value) in fields.unwrap_or_else(|| panic!("{path} is not in the manual")) {
            check(manual, format!("{path}.{name}").trim_start_matches('.'), value);
        }
    }
    check(&text("docs/operating.md"), "", &document("charts/kubelet-access/values.yaml"));
}

const EVERY_OPTION: &str = "
replicaCount: 2
narrowing: {enabled: true}
admission: {enabled: true}
audit: {enabled: true}
metrics:
  dashboard: {enabled: true, namespace: default, annotations: {folder: Security}}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
  apiServerTo: [{ipBlock: {cidr: 192.0.2.0/28}}]
";

#[test]
fn the_packaged_chart_installs_upgrades_and_uninstalls() {
    let cluster = Cluster::control_plane();
    let folder = cluster.path("").display().to_string();
    let packaged = cluster.helm(&format!("package charts/kubelet-access -d {folder}")).ok();
    let package = packaged.split_whitespace().last().unwrap();
    let values = cluster.write("values.yaml", EVERY_OPTION);
    let install = |chart: &str| {
        let args = ["upgrade", "--install", "kubelet-access", chart, "-n", "kubelet-access"];
        let ran =
            run(cluster.command("helm").args(args).args(["-f", &values]).current_dir(&folder), "");
        assert!(!ran.stderr.contains("PodSecurity"), "{}", ran.stderr);
        ran.ok();
        cluster.kubectl("wait --for condition=Established -f crds").ok();
    };
    cluster.kubectl("apply -f config/install/namespace.yaml").ok();
    install(package);
    assert_the_options_fit_the_pods(&cluster);
    assert_what_users_may_do(&cluster);
    let operator = cluster.operator();
    cluster.apply(holder("scraper", &[rule("nodes/proxy", "get")]));
    cluster.await_verdict("scraper", "Violation");
    operator.stop();

    // A later release, with one more short name for each resource.
    cluster.apply(policy("mine", json!({})));
    run(command("tar").args(["-xzf", package, "-C", &folder]), "").ok();
    for plural in ["kubeletaccesspolicies", "kubeletaccessreports"] {
        let mut crd = document(&format!("crds/{plural}.yaml"));
        crd["spec"]["names"]["shortNames"]
            .as_array_mut()
            .unwrap()
            .push(json!(format!("new{plural}")));
        cluster.write(&format!("kubelet-access/files/{plural}.yaml"), crd.to_string());
    }
    install("./kubelet-access");
    for plural in ["kubeletaccesspolicies", "kubeletaccessreports"] {
        let crd = cluster.get(&format!("crd {plural}.kubeletaccess.io"));
        assert_contains(&crd["spec"]["names"]["shortNames"], &format!("new{plural}"));
    }

    cluster.helm("uninstall kubelet-access -n kubelet-access").ok();
    eventually(|| cluster.get("crd kubeletaccessreports.kubeletaccess.io"), Value::Null);
    assert_eq!(cluster.list("kubeletaccesspolicies")[0]["metadata"]["name"], "mine");
}

fn assert_the_options_fit_the_pods(cluster: &Cluster) {
    let spec =
        |kind| cluster.get(&format!("{kind} kubelet-access -n kubelet-access"))["spec"].take();
    let (pods, network) = (spec("deployment")["selector"].take(), spec("networkpolicy"));
    assert_eq!([&network["podSelector"], &spec("poddisruptionbudget")["selector"]], [&pods; 2]);
    // The namespace enforces the restricted level, and has let both in.
    eventually(|| cluster.list("pods -n kubelet-access").len(), 2);

    let tcp = |port: u16| json!({"protocol": "TCP", "port": port});
    let scrapers = json!([{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]);
    let ingress = json!([{"ports": [tcp(8080)], "from": scrapers}, {"ports": [tcp(8443)]}]);
    let egress =
        json!([{"ports": [tcp(443), tcp(6443)], "to": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]}]);
    assert_eq!((&network["ingress"], &network["egress"]), (&ingress, &egress));

    let found = cluster.list("configmaps -n default -l grafana_dashboard=1");
    let stored: Value = found[0]["data"]["kubelet-access.json"].as_str().unwrap().parse().unwrap();
    assert_eq!(stored, document(DASHBOARD));
}

fn assert_what_users_may_do(cluster: &Cluster) {
    cluster.apply(json!([
        binding("a-viewer", "kubelet-access-viewer", &[user("viewer")]),
        binding("an-editor", "kubelet-access-editor", &[user("editor")]),
        binding("an-admin", "admin", &[user("admin")]),
    ]));
    let may =
        |who: &str, what: &str| cluster.kubectl(&format!("auth can-i {what} --as {who}")).code == 0;
    // By now the bindings are known, and admin is aggregated.
    eventually(|| may("admin", "create deployments"), true);
    for (what, allowed) in [
        ("list kubeletaccessreports", [true, true, false]),
        ("watch kubeletaccesspolicies", [true, true, false]),
        ("create kubeletaccesspolicies", [false, true, false]),
        ("patch kubeletaccesspolicies", [false, true, false]),
        ("delete kubeletaccesspolicies", [false, true, false]),
        ("update kubeletaccesspolicies --subresource status", [false; 3]),
        ("patch kubeletaccessreports", [false; 3]),
        ("delete kubeletaccessreports", [false; 3]),
        ("list kubeletaccessgrants", [true, true, false]),
        ("patch kubeletaccessgrants", [false; 3]),
        ("list clusterroles", [false; 3]),
    ] {
        assert_eq!(["viewer", "editor", "admin"].map(|who| may(who, what)), allowed, "{what}");
    }
}
