//! No role is edited while something that was not read may need it.

use std::fs;

use serde_json::json;

use crate::{gaps::helm_release, support::*};

/// Its role can be narrowed, as far as these objects show.
fn agent() -> String {
    granted("agent", "nodes/proxy") + &prometheus("agent", &dialling("/pods"))
}

fn application_set(path: &str, namespace: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: apps}}\nspec:\n  template:\n    spec:\n      \
         destination: {{namespace: '{namespace}'}}\n      source: {{path: '{path}', kustomize: {{patches: [{{path: a}}]}}}}\n"
    )
}

/// A scraper of another account, whose job goes through the API server with the token in a Secret.
fn scrape_config(secret: &str) -> String {
    let relabelings = json!([
        {"targetLabel": "__address__", "replacement": "kubernetes.default.svc:443"},
        {"sourceLabels": ["__meta_kubernetes_node_name"], "targetLabel": "__metrics_path__",
            "replacement": "/api/v1/nodes/$1/proxy/metrics"},
    ]);
    let spec = json!({"scheme": "HTTPS", "kubernetesSDConfigs": [{"role": "Node"}], "relabelings": relabelings,
        "tlsConfig": {"insecureSkipVerify": true}, "authorization": {"credentials": {"name": secret, "key": "token"}}});
    let metadata = json!({"name": "nodes", "namespace": "obs"});
    let object = json!({"apiVersion": "monitoring.coreos.com/v1alpha1", "kind": "ScrapeConfig", "metadata": metadata, "spec": spec});
    format!("---\n{object}\n")
}

fn token_secret(name: &str, account: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\ntype: kubernetes.io/service-account-token\n\
         metadata: {{name: {name}, namespace: obs, annotations: {{kubernetes.io/service-account.name: {account}}}}}\n"
    )
}

#[test]
fn fix_and_plan_hold_back_for_just_what_may_reach_the_role() {
    let other_holder =
        binding("prom").replace("ClusterRole, name: prom", "ClusterRole, name: agent");
    let mounting = running("other", "example/unknown", "/token")
        .replace("configMap: {name: other}", "secret: {secretName: key}");
    let script = "kubectl create clusterrolebinding b --clusterrole=agent --user=pat";
    for (name, text, is_stopped) in [
        ("apps/prom/a.yaml", other_holder + &prometheus("prom", &detouring()), true),
        (
            "apps/prom/a.yaml",
            running("agent", "example/unknown", "/a")
                .replace("name: agent, namespace: obs}\nspec", "name: b, namespace: obs}\nspec"),
            true,
        ),
        ("flux/a.yaml", helm_release("a", "obs", ""), true),
        ("flux/a.yaml", helm_release("a", "apps", "existingRole: agent"), true),
        ("flux/a.yaml", helm_release("a", "apps", "agent: {enabled: true}"), false),
        ("argo/a.yaml", application_set("apps/{{app}}", "{{namespace}}"), true),
        ("argo/a.yaml", application_set("argo/{{app}}", "{{namespace}}"), false),
        ("argo/a.yaml", application_set("far/away/{{app}}", "{{namespace}}"), true),
        ("apps/fleet.yaml", "targetCustomizations: [{yaml: {overlays: [edge]}}]".into(), true),
        ("other/fleet.yaml", "targetCustomizations: [{yaml: {overlays: [edge]}}]".into(), false),
        (
            "other/kustomization.yaml",
            "helmCharts: [{name: a, repo: 'https://a.example', namespace: obs}]".into(),
            true,
        ),
        (
            "other/kustomization.yaml",
            "helmCharts: [{name: a, repo: 'https://a.example', namespace: a}]".into(),
            false,
        ),
        ("other/kustomization.yaml", "resources: ['https://a.example/a.yaml']".into(), true),
        ("setup.sh", script.into(), true),
        ("setup.sh", script.replace("=agent", "=cluster-admin"), false),
        ("other/a.yaml", "kind: ClusterRoleBinding\nroleRef: {name: agent}\n[".into(), true),
        ("other/a.yaml", "kind: Service\n[".into(), false),
        ("other/a.yaml", binding("elsewhere"), false),
        ("other/a.yaml", token_secret("key", "agent") + &scrape_config("key"), true),
        ("other/a.yaml", scrape_config("agent-token"), true),
        ("other/a.yaml", scrape_config("not-in-the-files"), true),
        ("other/a.yaml", token_secret("key", "other") + &scrape_config("key"), false),
        ("other/a.yaml", token_secret("key", "agent") + &mounting, true),
        ("other/a.yaml", token_secret("key", "other") + &mounting, false),
    ] {
        let folder = repository_with(&[("apps/agent/a.yaml", &agent()), (name, &text)]);
        let plan = run_with_tools(&folder, "plan apps/agent -o json").json();
        assert_eq!(plan["items"][0]["action"] != "Narrow", is_stopped, "{text}{plan:#}");
        let ran = run_with_tools(&folder, "fix apps/agent --write");
        let is_kept = read(&folder, "apps/agent/a.yaml") == agent();
        assert_eq!((ran.code, is_kept), (i32::from(is_stopped), is_stopped), "{text}{ran:?}");
        assert_eq!(read(&folder, name), text);
    }
}

#[test]
fn a_gap_stops_every_kind_of_edit_unless_the_user_names_the_grant() {
    let shared = agent().replace("subjects: [", "subjects: [{kind: User, name: pat}, ");
    for (text, flags) in [
        (
            granted("agent", "nodes/proxy") + &prometheus("agent", &detouring()),
            "--reconfigure --write",
        ),
        (granted("agent", "'*'"), "--expand-wildcards --write"),
        (granted("agent", "'*'"), "--expand-wildcards -o kustomize"),
        (shared, "--split --write"),
        (agent(), "-o kustomize"),
    ] {
        let folder = folder_with(&[("a.yaml", &text), ("b.yaml", &helm_release("b", "obs", ""))]);
        let ran = run_in(&folder, &format!("fix . {flags}"), "");
        assert_eq!((ran.code, read(&folder, "a.yaml")), (1, text.clone()), "{flags}: {ran:?}");
        assert!(!ran.stdout.contains("agent"), "{ran:?}");
        assert_contains(&ran.stderr, "HelmRelease obs/b is not rendered");
        fs::remove_file(folder.path().join("b.yaml")).unwrap();
        let ran = run_in(&folder, &format!("fix . {flags}"), "");
        assert!(
            read(&folder, "a.yaml") != text || ran.stdout.contains("agent"),
            "{flags}: {ran:?}"
        );
    }
    let folder = folder_with(&[("a.yaml", &agent()), ("b.yaml", &helm_release("b", "obs", ""))]);
    let scan = run_in(&folder, "scan . -o json", "").json();
    assert_eq!(scan["items"][0]["status"]["recommendation"]["verified"], false);
    assert!(!run_in(&folder, "scan .", "").stdout.contains("makes this change"));
    assert_contains(&run_in(&folder, "plan .", "").stdout, "kubelet-access plan --pull-charts .");
    run_in(&folder, "fix . --write --grant pods", "");
    assert_eq!(read(&folder, "a.yaml"), agent().replace("nodes/proxy", "nodes/pods"));
}

#[test]
fn a_holder_elsewhere_is_served_and_a_role_elsewhere_is_left() {
    let holder = binding("prom").replace("ClusterRole, name: prom", "ClusterRole, name: agent")
        + &prometheus("prom", &dialling("/healthz"))
        + &granted("own", "nodes/proxy")
        + &prometheus("own", &dialling("/pods"));
    let folder = repository_with(&[("apps/agent/a.yaml", &agent()), ("apps/prom/a.yaml", &holder)]);
    assert_eq!(
        run_in(&folder, "plan apps/agent -o json", "").json()["totals"],
        json!({"Narrow": 1})
    );
    assert_eq!(run_in(&folder, "fix apps/agent --write", "").code, 0);
    assert_contains(&read(&folder, "apps/agent/a.yaml"), "[nodes/pods, nodes/healthz]");
    assert_eq!(read(&folder, "apps/prom/a.yaml"), holder);
}

#[test]
fn a_job_with_a_borrowed_token_is_moved_with_its_grant() {
    let text = agent() + &token_secret("key", "agent") + &scrape_config("key");
    let folder = folder_with(&[("a.yaml", &text)]);
    let ran = run_in(&folder, "fix . --reconfigure --write", "");
    assert_eq!(ran.code, 0, "{ran:?}");
    let after = read(&folder, "a.yaml");
    assert!(after.contains("nodes/metrics") && !after.contains("/proxy"), "{after}");
}

#[test]
fn a_plan_states_the_kubelet_version_that_it_assumes() {
    let folder = folder_with(&[("a.yaml", &agent())]);
    let plan = run_in(&folder, "plan .", "").stdout;
    let (before, steps) = plan.split_once("  1. ").unwrap();
    assert_contains(
        before,
        "Assumes: Every kubelet runs 1.33 or later. An older one ignores nodes/pods",
    );
    assert_contains(steps, " --kubelet-version=1.33 ");

    let stated = run_in(&folder, "plan . --kubelet-version 1.34", "").stdout;
    assert!(!stated.contains("Assumes") && stated.contains("--kubelet-version=1.34"), "{stated}");
    assert!(!run_in(&folder, "plan . --kubelet-version 1.32", "").stdout.contains("--write"));
    let metrics = agent().replace("/pods", "/metrics");
    assert!(!run("plan -", metrics).stdout.contains("1.33"));
}
