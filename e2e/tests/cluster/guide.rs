//! `docs/guide.md` from its second step on, with its commands and the plan's as they are printed.

use std::fs;

use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::guard::ENABLED;

/// The first block of commands after a heading.
fn commands(page: &str, heading: &str) -> String {
    let page = fs::read_to_string(repository(page)).unwrap();
    page.split_once(heading)
        .unwrap()
        .1
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
        .into()
}

fn step(cluster: &Cluster, number: u8) -> Ran {
    cluster.shell(&format!("set -e\n{}", commands("docs/guide.md", &format!("## {number}. "))))
}

/// Runs each command of a plan, and fills in the drafts of exceptions.
pub(crate) fn follow(cluster: &Cluster, plan: &str) {
    for line in plan.lines().filter_map(|it| it.strip_prefix("       ")) {
        if let Some(draft) = line.strip_prefix("kubectl create -f ") {
            cluster.shell(&format!(r#"sed -i 's/: ""/: filled in/' {draft}"#)).ok();
        }
        let ran = cluster.shell(line);
        let is_ours = line.starts_with("kubelet-access") || line.contains("|| kubelet-access");
        assert!(ran.code == 0 || ran.code == 1 && is_ours, "{ran:?}");
    }
}

pub(crate) fn install_post_renderer(cluster: &Cluster) {
    let plugin = commands("docs/cli.md", "Helm 4 takes a post-renderer");
    cluster.shell(plugin.split_once("helm upgrade").unwrap().0).ok();
}

pub(crate) fn post_renderer_flags(plan: &str) -> Option<&str> {
    plan.split_once("or upgrade with `")?.1.split('`').next()
}

fn agent() -> Value {
    let spec = mounting(pod_spec("log-agent", "lab.test/prom/prometheus:1"), "log-agent");
    let spec = with(spec, "containers.0.args", json!(["--config.file=/config/p.yml"]));
    let job = json!({"job_name": "nodes", "scheme": "https", "kubernetes_sd_configs": [{"role": "node"}],
        "bearer_token_file": "/var/run/secrets/kubernetes.io/serviceaccount/token",
        "tls_config": {"insecure_skip_verify": true},
        "relabel_configs": [{"target_label": "__address__", "replacement": "kubernetes.default.svc:443"},
            {"source_labels": ["__meta_kubernetes_node_name"], "target_label": "__metrics_path__",
                "replacement": "/api/v1/nodes/$1/proxy/metrics"}]});
    let config =
        config_map("log-agent", "p.yml", &format!("{:#}", json!({"scrape_configs": [job]})));
    let mut objects =
        holder("log-agent", &[rule("nodes", "list watch"), rule("nodes/proxy", "get")]);
    objects.as_array_mut().unwrap().extend([config, deployment("log-agent", spec)]);
    objects
}

#[test]
fn it_leads_from_violations_to_a_register_with_every_reason() {
    let cluster = Cluster::with_chart(ENABLED);
    let _operator = cluster.operator();
    cluster.release("monitoring", &agent()).ok();
    cluster.apply(binding("team-admins", "cluster-admin", &[group("admins")]));
    step(&cluster, 2).ok();

    let plan = step(&cluster, 3).stdout;
    assert_contains(&plan, "To do: 1 Reconfigure, 1 Except.");
    assert_contains(&plan, "Owner: Helm release default/monitoring");
    follow(&cluster, &plan);
    assert_contains(step(&cluster, 3).ok(), "No violations");
    // A second draft for the role leaves the first as it is.
    cluster.apply(binding("oncall", "cluster-admin", &[group("oncall")]));
    follow(&cluster, &step(&cluster, 3).stdout);
    assert_contains(step(&cluster, 3).ok(), "No violations");
    step(&cluster, 4).ok();

    let upgrade = "helm upgrade monitoring ../chart --force-conflicts";
    assert_contains(cluster.shell(upgrade).refused(), "kubelet-access-deny");
    install_post_renderer(&cluster);
    cluster.shell(&format!("{upgrade} {}", post_renderer_flags(&plan).unwrap())).ok();

    let register = step(&cluster, 6).ok();
    assert_contains(&register, "hold exec. Each has a reason.");
    assert!(register.contains("filled in") && !register.contains("log-agent"), "{register}");
}
