use kubelet_access_api::{Basis, Purpose, Recommendation};
use serde_json::{Value, json};

use crate::support::*;

fn node(version: &str) -> Value {
    json!({"kind": "Node", "metadata": {"name": version}, "status": {"nodeInfo": {"kubeletVersion": version}}})
}

/// A holder of `nodes/proxy` that runs `image` with a mounted `config`.
pub(crate) fn running(image: &str, config: &str) -> Vec<Value> {
    let container = json!({"image": image, "volumeMounts": [{"name": "c", "mountPath": "/etc/c"}]});
    let spec = json!({"serviceAccountName": "a", "containers": [container], "volumes": [{"name": "c", "configMap": {"name": "c"}}]});
    let config_map =
        json!({"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"file": config}});
    vec![
        workload("DaemonSet", "w", spec),
        config_map,
        proxy_role("r"),
        bind("r", "ServiceAccount ns/a"),
        node("v1.33.0"),
    ]
}

fn recommend(objects: &[Value]) -> Recommendation {
    report(objects, "r").recommendation.unwrap()
}

fn blockers(objects: &[Value]) -> String {
    strings(recommend(objects).blockers.iter().map(|it| it.code)).join(" ")
}

#[test]
fn an_agent_and_its_configuration_give_the_smallest_grant() {
    use Purpose::*;
    let route = "replacement: /api/v1/nodes/${1}/proxy/metrics";
    let otel = "otel/opentelemetry-collector-k8s";
    for (image, config, grant, blocked, purpose) in [
        ("prom/prometheus", "scrape_configs: []".into(), "metrics", "", MetricsScraper),
        ("prom/prometheus", format!("scrape_configs:\n  # {route}"), "metrics", "", MetricsScraper),
        (
            "prom/prometheus",
            format!("scrape_configs:\n  {route}"),
            "metrics",
            "ProxyNeeded",
            MetricsScraper,
        ),
        (
            "prom/prometheus",
            "scrape_configs: []\nscrape_config_files:\n- /x".into(),
            "metrics",
            "Unverified",
            MetricsScraper,
        ),
        ("prom/prometheus", "groups: []".into(), "metrics", "Unverified", MetricsScraper),
        (otel, "receivers: {}".into(), "stats", "", MetricsScraper),
        (otel, "receivers:\n extra_metadata_labels:".into(), "pods stats", "", MetricsScraper),
        (
            otel,
            "receivers:\n kubelet_stats:\n  auth_type: kubeConfig".into(),
            "stats",
            "ProxyNeeded",
            MetricsScraper,
        ),
        ("fluent/fluent-bit", "[INPUT]\n Use_Kubelet Off".into(), "", "", LogShipper),
        ("fluent/fluent-bit", "[INPUT]\n Use_Kubelet On".into(), "pods", "", LogShipper),
        ("spiffe/spire-agent", "WorkloadAttestor \"k8s\"".into(), "pods", "", PodLister),
        (
            "datadog/agent",
            "DD_EKS_FARGATE=true".into(),
            "pods configz metrics stats healthz",
            "ProxyNeeded",
            MetricsScraper,
        ),
        ("aquasec/trivy-operator", String::new(), "", "ProxyNeeded", Unknown),
        ("mine", "curl https://$IP:10250/healthz".into(), "healthz", "Unverified", HealthChecker),
        ("mine", "curl https://$IP:10250/logs/".into(), "", "GrantTooSmall Unverified", LogShipper),
        ("mine", "wss://$IP:10250/exec/a/b/c".into(), "", "ProxyNeeded", NeedsExec),
    ] {
        let objects = running(image, &config);
        assert_eq!(
            strings(recommend(&objects).grant.unwrap_or_default()).join(" "),
            grant,
            "{image} {config}"
        );
        assert_eq!(blockers(&objects), blocked, "{image} {config}");
        assert_eq!(report(&objects, "r").subjects[0].purpose, Some(purpose), "{image} {config}");
    }
}

#[test]
fn whatever_cannot_be_read_leaves_only_the_image() {
    let verified = running("prom/prometheus", "scrape_configs: []");
    assert_eq!(
        (recommend(&verified).basis, recommend(&verified).verified),
        (Basis::KnownAgent, true)
    );
    let spec = "spec.template.spec";
    let from_secret = with(
        verified[0].clone(),
        &format!("{spec}.containers.0.args"),
        json!(["--config.file=/etc/c/p.yml"]),
    );
    for workload in [
        with(verified[0].clone(), &format!("{spec}.volumes.0.configMap.name"), json!("missing")),
        with(verified[0].clone(), &format!("{spec}.initContainers"), json!([{"image": "mine"}])),
        with(from_secret, &format!("{spec}.volumes.0.secret"), json!({})),
        workload(
            "Job",
            "other",
            json!({"serviceAccountName": "a", "containers": [{"image": "busybox"}]}),
        ),
    ] {
        let objects = [verified.clone(), vec![workload]].concat();
        assert_eq!((recommend(&objects).basis, &*blockers(&objects)), (Basis::Image, "Unverified"));
    }
}

#[test]
fn the_oldest_kubelet_decides() {
    let with_nodes = |versions: &[&str]| {
        let mut objects = running("spiffe/spire-agent", "WorkloadAttestor");
        objects.splice(4.., versions.iter().map(|version| node(version)));
        blockers(&objects)
    };
    assert_eq!(with_nodes(&["v1.33.1-eks-1", "v1.100.0+k3s1"]), "");
    assert_eq!(with_nodes(&["v1.36.0", "v1.32.9-gke.1"]), "KubeletTooOld");
    assert_eq!(with_nodes(&["v1.36.0", "unknown"]), "KubeletVersionUnknown");
    assert_eq!(with_nodes(&[]), "KubeletVersionUnknown");
}

#[test]
fn a_declared_grant_must_cover_what_is_known_even_if_unverified_is_allowed() {
    let declaring = |grant: Value| {
        let spec = json!({"roles": {"names": ["r"]}, "narrowing": {"grant": grant, "allowUnverified": true}});
        blockers(&[running("telegraf", ""), vec![policy("p", spec)]].concat())
    };
    assert_eq!(declaring(json!(["stats", "pods"])), "");
    assert_eq!(declaring(json!(["stats"])), "GrantTooSmall");
    assert_eq!(declaring(json!(["stats", "pods", "checkpoint"])), "GrantNotAllowed");
}

#[test]
fn a_role_that_something_else_owns_gets_a_patch() {
    for (path, value) in [
        ("metadata.annotations", json!({"argocd.argoproj.io/tracking-id": "x"})),
        ("metadata.labels", json!({"addonmanager.kubernetes.io/mode": "Reconcile"})),
        ("metadata.labels", json!({"app.kubernetes.io/managed-by": "datadog-operator"})),
        ("metadata.managedFields", json!([{"manager": "helm-controller"}])),
        ("metadata.ownerReferences", json!([{"kind": "Agent", "name": "x"}])),
    ] {
        let objects = [
            running("prom/prometheus", "scrape_configs:"),
            vec![with(proxy_role("r"), path, value)],
        ]
        .concat();
        assert_eq!(blockers(&objects), "ManagedElsewhere", "{path}");
        assert!(recommend(&objects).patch.is_some());
    }
}

#[test]
fn the_patch_takes_out_every_mention_from_the_back() {
    let rules = [rule("nodes/proxy nodes nodes/proxy", "get"), rule("nodes/proxy", "create")];
    let objects = [running("grafana/promtail", ""), vec![role("r", &rules)]].concat();
    let patch: Vec<Value> = serde_json::from_str(&recommend(&objects).patch.unwrap()).unwrap();
    let removed: Vec<_> =
        patch.iter().filter(|it| it["op"] == "remove").map(|it| &it["path"]).collect();
    assert_eq!(removed, ["/rules/1", "/rules/0/resources/2", "/rules/0/resources/0"]);
}

#[test]
fn advice_is_an_order_only_once_it_is_verified() {
    let advice = |config| recommend(&running("prom/prometheus", config)).advice;
    assert_eq!(advice("scrape_configs: []"), "Replace nodes/proxy with nodes/metrics.");
    for unverified in [advice(""), recommend(&running("mine", "")).advice] {
        assert!(unverified.starts_with("First find out what the holders call."), "{unverified}");
        assert!(unverified.contains("No fine-grained grant serves a call through the API server"));
    }
}

#[test]
fn a_holder_hands_the_grant_on_only_where_rbac_makes_it() {
    let (operator, agent) = ("otel/opentelemetry-operator", "grafana/promtail");
    for (image, resources, verbs, is_declared, blocked) in [
        (operator, "clusterroles", "get", false, ""),
        (operator, "clusterroles", "create", false, "ProxyNeeded"),
        (operator, "clusterroles", "create", true, "ProxyNeeded"),
        (operator, "clusterroles", "create escalate", false, ""),
        (operator, "clusterroles clusterrolebindings", "create escalate", false, "ProxyNeeded"),
        (operator, "clusterroles clusterrolebindings", "create escalate bind", false, ""),
        (agent, "clusterroles", "patch", false, "ProxyNeeded"),
        (agent, "clusterroles", "patch", true, ""),
    ] {
        let rbac = with(rule(resources, verbs), "apiGroups", json!(["rbac.authorization.k8s.io"]));
        let mut objects = running(image, "scrape_configs: []");
        objects.extend([role("writes", &[rbac]), bind("writes", "ServiceAccount ns/a")]);
        let declaring = policy("p", json!({"roles": {"names": ["r"]}, "narrowing": {"grant": []}}));
        objects.extend(is_declared.then_some(declaring));
        assert_eq!(blockers(&objects), blocked, "{image} may {verbs} {resources}");
    }
}
