//! The command line against a real API server, with no operator.

use std::{fs, os::unix::fs::symlink};

use kubelet_access_e2e::*;
use serde_json::{Value, json};

/// A kubeconfig whose contexts are the admin, an account with few rights, and a refused token.
fn fleet(cluster: &Cluster) -> String {
    let readable = ["clusterroles", "clusterrolebindings"];
    let reading = json!({"apiGroups": ["rbac.authorization.k8s.io"], "resources": readable, "verbs": ["list"]});
    cluster.apply(holder("auditor", &[reading]));
    let mut config = cluster.kubectl("config view --raw -o json").json();
    let name = config["clusters"][0]["name"].clone();
    let users = [
        ("prod-eu", config["users"][0]["user"].clone()),
        ("partial", json!({"token": cluster.token("default", "auditor")})),
        ("refused", json!({"token": "expired"})),
    ];
    config["contexts"] = Value::from_iter(
        users
            .iter()
            .map(|(user, _)| json!({"name": user, "context": {"cluster": name, "user": user}})),
    );
    config["users"] =
        Value::from_iter(users.map(|(name, user)| json!({"name": name, "user": user})));
    cluster.write("fleet.conf", config.to_string())
}

#[test]
fn a_fleet_is_read_as_far_as_rights_go_and_through_kubectl_too() {
    let cluster = Cluster::control_plane();
    cluster.apply(holder("agent", &[rule("nodes/proxy", "get")]));
    let both = format!("--kubeconfig {} --context prod-eu --context partial", fleet(&cluster));

    let scan = cluster.cli(&format!("scan {both} -o json"));
    assert_eq!(scan.code, 1, "{scan:?}");
    assert_contains(&scan.stderr, "warning: context partial: ");
    assert_contains(&scan.stderr, "pods");
    assert!(!scan.stderr.contains("context prod-eu"), "{scan:?}");
    for (index, context) in ["prod-eu", "partial"].into_iter().enumerate() {
        let report = &scan.json()["items"][index];
        assert_eq!(report["spec"]["role"]["name"], "agent");
        assert_eq!(report["metadata"]["annotations"]["kubeletaccess.io/context"], context);
    }
    let formats = ["text", "table", "yaml", "sarif", "markdown", "html"];
    let others = ["explain agent", "who-can exec", "who-can exec -o json"].map(String::from);
    for command in formats.map(|it| format!("scan -o {it}")).into_iter().chain(others) {
        assert_contains(cluster.cli(&format!("{command} {both}")).stdout, "prod-eu");
    }
    let baseline = cluster.write("baseline.json", &scan.stdout);
    cluster.cli(&format!("scan {both} --baseline {baseline}")).ok();

    let broken = cluster.cli(&format!("scan {both} --context refused --context absent"));
    assert_eq!(broken.code, 2);
    assert_contains(&broken.stderr, "error: context refused: ");
    assert_contains(&broken.stderr, "error: context absent: the kubeconfig has no context absent");
    assert_contains(&broken.stdout, "Incomplete: 2 violations");

    // Policies decide verdicts, so nothing is clean without them, once there can be any. Pods only add detail.
    let partial = both.replace("--context prod-eu ", "");
    let gaps_of = |command: &str| {
        let ran = cluster.cli(&format!("{command} {partial} -o json"));
        (ran.code, each(&ran.json()["gaps"], "name"))
    };
    assert_eq!(gaps_of("explain system:monitoring"), (0, vec![]));
    assert_eq!(gaps_of("plan"), (1, vec![]));
    cluster.kubectl(&format!("apply --server-side -f {}/../crds", env!("CARGO_MANIFEST_DIR"))).ok();
    let (policies, reports) =
        ("the kind KubeletAccessPolicy".to_owned(), "the kind KubeletAccessReport".into());
    eventually(|| gaps_of("explain system:monitoring"), (2, vec![policies.clone()]));
    eventually(|| gaps_of("plan"), (1, vec![policies, reports]));

    // Files may bind any role that every cluster has.
    let roles = cluster.kubectl("get clusterroles -l kubernetes.io/bootstrapping -o json").json();
    let names = roles["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["metadata"]["name"].as_str().unwrap());
    let bindings = Value::from_iter(names.map(|name| binding(name, name, &[user("pat")])));
    let file = cluster.write("bindings.json", bindings.to_string());
    assert_eq!(cluster.cli(&format!("scan {file} -o json")).json()["gaps"], json!([]));

    let plugins = cluster.path("kubectl-plugins");
    fs::create_dir(&plugins).unwrap();
    symlink(program(), plugins.join("kubectl-kubelet_access")).unwrap();
    let plugin = |args: &str| {
        let script = format!("PATH=$0:$PATH exec kubectl kubelet-access {args}");
        run(cluster.command("sh").arg("-c").arg(script).arg(&plugins), "")
    };
    assert_contains(plugin("who-can exec").stdout, "ServiceAccount default/agent");
    assert_contains(plugin("scan --help").ok(), "Usage: kubectl kubelet-access scan");
}

#[test]
fn the_api_server_accepts_what_fix_writes_and_grants_what_it_said() {
    let cluster = Cluster::control_plane();
    let may = |account: &str, subresource: &str| {
        let attributes = json!({"verb": "get", "resource": "nodes", "subresource": subresource});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {"user": format!("system:serviceaccount:default:{account}"), "resourceAttributes": attributes}});
        cluster.kubectl_with("create -o json -f -", review).json()["status"]["allowed"] == true
    };
    let rules = [rule("nodes nodes/proxy", "get list"), rule("nodes/proxy", "create")];
    let list = |name| json!({"apiVersion": "v1", "kind": "List", "items": holder(name, &rules)});
    let yaml = |name| serde_saphyr::to_string(&list(name)).unwrap();
    let files = [
        cluster.write("a.json", format!("{:#}", list("a"))),
        cluster.write("b.yaml", yaml("b").replace('\n', " # note\r\n")),
    ];
    let apply = || files.iter().for_each(|it| _ = cluster.kubectl(&format!("apply -f {it}")).ok());
    apply();
    eventually(|| [may("a", "proxy"), may("b", "proxy")], [true, true]);
    cluster.cli(&format!("fix --write --grant stats {}", files.join(" "))).ok();
    apply();

    fs::create_dir(cluster.path("overlay")).unwrap();
    let base = cluster.write("overlay/base.yaml", yaml("c.d"));
    let patches = cluster.cli(&format!("fix -o kustomize --grant stats {base}")).stdout;
    cluster.write("overlay/kustomization.yaml", format!("resources: [base.yaml]\n{patches}"));
    cluster.kubectl(&format!("apply -k {}", cluster.path("overlay").display())).ok();

    for account in ["a", "b", "c.d"] {
        eventually(|| ["proxy", "stats", "pods"].map(|it| may(account, it)), [false, true, false]);
        assert_eq!(
            cluster.rules(account),
            json!([rule("nodes", "get list"), rule("nodes/stats", "get")])
        );
    }
    cluster.cli("scan").ok();
}
