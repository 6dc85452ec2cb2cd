//! What the operator makes of agents' configuration, with the chart's rights.

use std::fs;

use kubelet_access_e2e::*;
use kubelet_access_engine::ResourceKind;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::narrowing::{ENABLED, await_narrowed, has_proxy};

const OPERATOR: &str = "system:serviceaccount:kubelet-access:kubelet-access";
const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// Defines a kind that takes any spec, and returns a maker of its objects.
fn define(
    cluster: &Cluster,
    kind: ResourceKind,
    version: &str,
) -> impl Fn(&str, Value) -> Value + use<> {
    let (group, plural) = (kind.group(), kind.plural());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    cluster.apply(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind.to_string(), "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}]}}));
    eventually(|| cluster.kubectl(&format!("get {plural}.{group}")).code, 0);
    let api_version = format!("{group}/{version}");
    move |name, spec| json!({"apiVersion": api_version, "kind": kind.to_string(), "metadata": {"name": name}, "spec": spec})
}

fn recent_node() -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"nodeInfo": {"kubeletVersion": "v1.34.0"}}})
}

fn on_configuration(probation: &str) -> Value {
    let narrowing = json!({"mode": "Apply", "useConfiguration": true, "probation": probation});
    policy("agents", json!({"roles": {"names": ["x-*"]}, "narrowing": narrowing}))
}

fn refusal(cluster: &Cluster, role: &str) -> Value {
    cluster.await_phase(role, "Refused")["narrowing"]["message"].take()
}

#[test]
fn custom_resources_are_read_and_secrets_are_not() {
    let cluster = Cluster::with_chart("");
    let prometheus = define(&cluster, ResourceKind::Prometheus, "v1");
    let scrape_config = define(&cluster, ResourceKind::ScrapeConfig, "v1alpha1");
    let collector = define(&cluster, ResourceKind::OpenTelemetryCollector, "v1alpha1");
    let rights = || {
        let may_list = |kind: &&ResourceKind| {
            let question =
                format!("auth can-i list {}.{} -A --as {OPERATOR}", kind.plural(), kind.group());
            cluster.kubectl(&question).code == 0
        };
        [ResourceKind::Prometheus, ResourceKind::ScrapeConfig].iter().filter(may_list).count()
    };
    assert_eq!(rights(), 0);
    cluster.install(ENABLED);
    eventually(rights, 2);
    let rules = cluster.rules("kubelet-access-narrowing").to_string();
    assert!(
        ResourceKind::VARIANTS.iter().all(|kind| rules.contains(&format!("\"{}\"", kind.plural())))
    );

    cluster.create(recent_node());
    for name in ["x-prometheus", "x-secret", "x-collector"] {
        cluster.apply(holder(name, &[rule("nodes/metrics nodes/stats nodes/proxy", "get")]));
    }
    let class =
        json!({"name": "token", "default": true, "authorization": {"credentialsFile": TOKEN}});
    let config = "receivers: {kubeletstats: {auth_type: serviceAccount, extra_metadata_labels: [container.id]}}\n\
        service: {pipelines: {metrics: {receivers: [kubeletstats]}}}";
    let routed = json!({"staticConfigs": [{"targets": ["api:443"]}], "metricsPath": "/api/v1/nodes/n/proxy/metrics"});
    cluster.apply(json!([
        prometheus("main", json!({"serviceAccountName": "x-prometheus", "scrapeConfigSelector": {}, "serviceMonitorSelector": {}, "scrapeClasses": [class]})),
        prometheus("extra", json!({"serviceAccountName": "x-secret", "podMonitorSelector": {}, "additionalScrapeConfigs": {"name": "jobs", "key": "all"}})),
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "jobs"}, "stringData": {"all": "[]"}},
        collector("otel", json!({"serviceAccount": "x-collector", "config": config})),
        scrape_config("routed", routed),
        on_configuration("1h"),
    ]));
    // As the Prometheus operator would make it: its configuration is written at run time.
    let mut spec = with(
        pod_spec("x-prometheus", "prom/prometheus"),
        "containers.0.args",
        json!(["--config.file=/config/out"]),
    );
    spec = with(mounting(spec, ""), "volumes.0", json!({"name": "config", "emptyDir": {}}));
    let owner = json!({"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "name": "main",
        "uid": cluster.get("prometheus main")["metadata"]["uid"], "controller": true});
    cluster.apply(with(
        deployment("prometheus-main", spec),
        "metadata.ownerReferences",
        json!([owner]),
    ));
    let _operator = cluster.operator();

    await_narrowed(&cluster, "x-collector");
    assert_eq!(
        cluster.rules("x-collector"),
        json!([rule("nodes/metrics nodes/stats", "get"), rule("nodes/pods", "get")])
    );
    assert_contains(
        refusal(&cluster, "x-prometheus"),
        "in ScrapeConfig default/routed, where only nodes/proxy works",
    );
    assert_contains(
        refusal(&cluster, "x-secret"),
        "loads configuration from Secret jobs, which was not read",
    );
    cluster.await_agreement_with_scan();

    cluster.kubectl("delete scrapeconfig routed").ok();
    await_narrowed(&cluster, "x-prometheus");
    assert_eq!(cluster.rules("x-prometheus"), json!([rule("nodes/metrics nodes/stats", "get")]));
    assert!(has_proxy(&cluster, "x-secret"));
    let log = fs::read_to_string(cluster.path("audit.log")).unwrap();
    assert!(!log.lines().any(|line| line.contains(OPERATOR) && line.contains("/secrets")));
}

#[test]
fn a_holder_that_breaks_after_probation_is_announced_once() {
    let cluster = Cluster::with_chart(ENABLED);
    cluster.create(recent_node());
    let config = |use_kubelet| {
        config_map(
            "logs",
            "main.conf",
            &format!("[FILTER]\n  Name kubernetes\n  Use_Kubelet {use_kubelet}\n"),
        )
    };
    let spec = mounting(pod_spec("x-logs", "fluent/fluent-bit"), "logs");
    let spec = with(spec, "containers.0.args", json!(["-c", "/config/main.conf"]));
    cluster.apply(holder("x-logs", &[rule("nodes/metrics nodes/proxy", "get")]));
    cluster.apply(json!([config("Off"), deployment("x-logs", spec), on_configuration("1s")]));
    let start = || {
        let operator = cluster.spawn_operator("--name-roles-in-metrics");
        operator.await_ready();
        operator
    };
    let operator = start();
    assert_eq!(cluster.await_phase("x-logs", "Narrowed")["compliance"], "Compliant");
    let missing = |operator: &Operator| operator.metric("missing_grants");
    eventually(|| missing(&operator), Some(0));

    cluster.apply(config("On"));
    let note = cluster
        .await_event("MissingGrant", "Fluent Bit in Deployment default/x-logs needs nodes/pods");
    assert_contains(note, "Grant it get on that.");
    eventually(|| missing(&operator), Some(1));
    let named = |operator: &Operator| operator.metric("role_missing_grants{role=\"x-logs\"}");
    eventually(|| named(&operator), Some(1));
    let scanned = cluster.cli("scan");
    assert_contains(&scanned.stdout, "needs nodes/pods");
    operator.stop();
    let operator = start();
    eventually(|| missing(&operator), Some(1));

    cluster.apply(json!([
        role("pods", &[rule("nodes/pods", "get")]),
        binding("pods", "pods", &[account("x-logs")])
    ]));
    eventually(|| missing(&operator), Some(0));
    eventually(|| named(&operator), None);
    assert_eq!(cluster.events("MissingGrant").len(), 1);
}

#[test]
fn a_program_that_a_policy_describes_is_narrowed_to_its_needs() {
    let cluster = Cluster::with_chart(ENABLED);
    cluster.create(recent_node());
    cluster.apply(holder("x-own", &[rule("nodes/proxy", "get")]));
    cluster.apply(json!([
        deployment("x-own", pod_spec("x-own", "mirror.test:5000/team/probe:3")),
        on_configuration("1h")
    ]));
    let _operator = cluster.operator();
    assert_contains(
        refusal(&cluster, "x-own"),
        "mirror.test:5000/team/probe, which is not a known program",
    );

    let describing = |image| {
        with(
            on_configuration("1h"),
            "spec.programs",
            json!([{"name": "Probe", "images": [image], "needs": ["healthz"]}]),
        )
    };
    let with_a_tag = cluster.kubectl_with("apply --server-side -f -", describing("team/probe:3"));
    assert_contains(with_a_tag.refused(), "give each repository without a tag");
    cluster.apply(describing("team/probe"));
    await_narrowed(&cluster, "x-own");
    assert_eq!(cluster.rules("x-own"), json!([rule("nodes/healthz", "get")]));
}
