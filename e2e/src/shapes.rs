//! Inputs on which cost could grow faster than their size.

use serde_json::{Value, json};

use crate::fixtures::*;

fn account_in(namespace: &str, name: &str) -> Value {
    with(account(name), "namespace", namespace.into())
}

fn deployment_in(namespace: &str, name: &str) -> Value {
    let deployment = deployment(name, pod_spec(name, &format!("example/{name}:1")));
    with(deployment, "metadata.namespace", namespace.into())
}

fn held_by(name: &str, subject: Value) -> [Value; 2] {
    [proxy_role(name), binding(name, name, &[subject])]
}

/// Teams that may edit their own namespace, and one that they share.
pub fn shared_ci(teams: usize) -> Vec<Value> {
    let team = |index: usize| {
        let namespace = format!("ns{index}");
        let people: Vec<_> = (0..5).map(|person| user(&format!("u{index}-{person}"))).collect();
        let robots = [account_in("ci", "ci"), account_in(&namespace, "app")];
        let mut objects = vec![
            deployment_in(&namespace, "app"),
            namespaced(binding("edit", "edit", &[&people[..], &robots].concat()), &namespace),
            namespaced(binding(&format!("team{index}"), "edit", &people), "ci"),
        ];
        if index.is_multiple_of(10) {
            objects.extend(held_by(&format!("r{index}"), account_in(&namespace, "agent")));
            objects.push(deployment_in(&namespace, "agent"));
        }
        objects
    };
    (0..teams).flat_map(team).collect()
}

/// Roles that are bound to all ServiceAccounts.
pub fn broad_group(roles: usize) -> Vec<Value> {
    let held =
        (0..roles).flat_map(|it| held_by(&format!("r{it}"), group("system:serviceaccounts")));
    let workload = |it| deployment_in(&format!("ns{}", it % roles), &format!("d{it}"));
    held.chain((0..10 * roles).map(workload)).collect()
}

fn bound_aggregate(name: &str, selects: &str) -> [Value; 2] {
    let selecting = with(aggregate(selects), "metadata.name", name.into());
    [selecting, binding(name, name, &[account(name)])]
}

/// Aggregates that all select the same sources.
pub fn aggregates(count: usize) -> Vec<Value> {
    let source = |index| {
        let resource = if index == 0 { "nodes/proxy".into() } else { format!("x{index}") };
        labelled(role(&format!("s{index}"), &[rule(&resource, "get")]), "feeds", "all")
    };
    let aggregates = (0..count).flat_map(|index| bound_aggregate(&format!("a{index}"), "all"));
    (0..count).map(source).chain(aggregates).collect()
}

/// Aggregates in a row.
pub fn chain(length: usize) -> Vec<Value> {
    let links = (1..length).flat_map(|step| {
        let name = format!("a{step}");
        let [role, binding] = bound_aggregate(&name, &name);
        [labelled(role, "feeds", &format!("a{}", step + 1)), binding]
    });
    links.chain([labelled(proxy_role("a0"), "feeds", "a1")]).collect()
}

/// Policies of 256 exceptions each.
pub fn policies(count: usize) -> Vec<Value> {
    let roles = 5 * count;
    let held = (0..roles).flat_map(|it| held_by(&format!("r{it}"), account(&format!("a{it}"))));
    let excusing = |number: usize| {
        let excused = exception(&format!("r{}", number % roles), account(&format!("b{number}")));
        with(excused, "name", format!("e{number}").into())
    };
    let full = |index: usize| {
        let exceptions: Value = (256 * index..256 * (index + 1)).map(excusing).collect();
        policy(&format!("p{index}"), json!({"exceptions": exceptions}))
    };
    held.chain((0..count).map(full)).collect()
}

/// A role with `nodes/proxy`, and the Prometheus that holds it.
pub fn scraper(number: usize, goes_through_the_api_server: bool) -> Vec<Value> {
    let name = format!("scraper-{number}");
    let mut job = json!({"job_name": "nodes", "scheme": "https", "kubernetes_sd_configs": [{"role": "node"}],
        "bearer_token_file": "/var/run/secrets/kubernetes.io/serviceaccount/token",
        "tls_config": {"insecure_skip_verify": true}, "metrics_path": "/pods"});
    if goes_through_the_api_server {
        job["relabel_configs"] = json!([
            {"target_label": "__address__", "replacement": "kubernetes.default.svc:443"},
            {"source_labels": ["__meta_kubernetes_node_name"], "target_label": "__metrics_path__",
                "replacement": "/api/v1/nodes/$1/proxy/metrics"},
        ]);
    }
    let spec = mounting(pod_spec(&name, "prom/prometheus"), &name);
    let spec = with(spec, "containers.0.args", json!(["--config.file=/config/p.yml"]));
    let config = config_map(&name, "p.yml", &format!("{:#}", json!({"scrape_configs": [job]})));
    held_by(&name, account(&name)).into_iter().chain([config, deployment(&name, spec)]).collect()
}
