//! What `plan` and `fix` do to a real cluster.

use std::{collections::BTreeSet, fs};

use fastrand::Rng;
use futures::{StreamExt, stream};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{
    authorizer::{SERVED, random_rule},
    narrowing::{ENABLED, await_narrowed},
};

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn item(cluster: &Cluster, role: &str) -> Value {
    let plan = cluster.cli("plan -o json").json();
    plan["items"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["role"]["name"] == role)
        .cloned()
        .unwrap_or_default()
}

/// Runs a step's command as it is printed.
fn follow(cluster: &Cluster, step: &Value) {
    let Some(line) = step["command"].as_str() else { return };
    let ran = cluster.shell(line);
    let is_ours = line.starts_with("kubelet-access") || line.contains("|| kubelet-access");
    assert!(ran.code == 0 || ran.code == 1 && is_ours, "{ran:?}");
}

fn prometheus(name: &str, config: Value) -> Value {
    let arguments = json!(["--config.file=/config/p.yml", "--storage.tsdb.path=/tmp/data"]);
    let spec = with(
        mounting(pod_spec(name, "lab.test/prom/prometheus:1"), name),
        "containers.0.args",
        arguments,
    );
    json!([config_map(name, "p.yml", &format!("{config:#}")), deployment(name, spec)])
}

/// Each metric of the holder's latest pod, with its job and its instance.
fn series(cluster: &Cluster, name: &str) -> BTreeSet<String> {
    let pods = cluster.list(&format!("pods -l app={name}"));
    let ([pod], query) = (&pods[..], "query=count by (__name__, job, instance) ({job=~'.+'})")
    else {
        return BTreeSet::new();
    };
    let url = format!(
        "http://{}:9090/api/v1/query",
        pod["status"]["podIP"].as_str().unwrap_or("127.0.0.1")
    );
    let answer = run(
        cluster.command("curl").args(["-s", "--max-time", "5", "--data-urlencode", query, &url]),
        "",
    )
    .stdout;
    let answer: Value = answer.parse().unwrap_or_default();
    answer["data"]["result"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| it["metric"].to_string())
        .collect()
}

#[test]
fn a_prometheus_that_is_moved_keeps_its_series_and_loses_exec() {
    let Some(cluster) = Cluster::with_node() else { return };
    let (rootfs, binary) =
        (cluster.path("rootfs"), run(command("which").arg("prometheus-sd"), "").ok());
    fs::create_dir_all(rootfs.join("tmp")).unwrap();
    fs::copy(binary.trim(), rootfs.join("prometheus")).unwrap();
    cluster.load_image(
        "lab.test/prom/prometheus:1",
        &rootfs,
        json!({"Entrypoint": ["/prometheus"]}),
    );
    let job = |name: &str, path: &str| {
        json!({"job_name": name, "scheme": "https", "kubernetes_sd_configs": [{"role": "node"}],
            "bearer_token_file": format!("{ACCOUNT}/token"),
            "tls_config": {"ca_file": format!("{ACCOUNT}/ca.crt"), "server_name": "10.96.0.1"},
            "relabel_configs": [
                {"target_label": "__address__", "replacement": "10.96.0.1:443"},
                {"source_labels": ["__meta_kubernetes_node_name"], "regex": "(.+)", "target_label": "__metrics_path__",
                    "replacement": format!("/api/v1/nodes/$1/proxy{path}")}]})
    };
    let config = json!({"global": {"scrape_interval": "2s"}, "scrape_configs": [job("kubelet", "/metrics"), job("cadvisor", "/metrics/cadvisor")]});
    // The kubelet adds metrics as it goes, so the twin stays on the old route to be compared with.
    for name in ["moved", "twin"] {
        cluster.apply(holder(name, &[rule("nodes nodes/proxy", "get list watch")]));
        cluster.apply(prometheus(name, config.clone()));
    }
    cluster.start_target_pod();
    let is_whole = |all: &BTreeSet<String>| {
        ["container_cpu", "kubelet_running"]
            .iter()
            .all(|name| all.iter().any(|it| it.contains(name)))
    };
    until(|| series(&cluster, "moved"), is_whole);
    let token = cluster.token("default", "moved");
    assert_eq!(cluster.exec_handshake(&token, DIRECT), 101);

    let item = item(&cluster, "moved");
    assert_eq!(item["action"], "Reconfigure");
    item["steps"].as_array().unwrap().iter().for_each(|step| follow(&cluster, step));
    cluster.kubectl("rollout status deployment/moved --timeout 90s").ok();
    eventually(|| cluster.exec_handshake(&token, THROUGH_API_SERVER), 403);
    // The kubelet remembers an answer for minutes, but only for the same token.
    assert_eq!(cluster.exec_handshake(&cluster.token("default", "moved"), DIRECT), 403);
    until(
        || [series(&cluster, "moved"), series(&cluster, "twin")],
        |[moved, twin]| is_whole(moved) && moved == twin,
    );
    assert!(series(&cluster, "moved").iter().all(|it| it.contains(r#""instance":"node-1""#)));
}

#[test]
fn the_steps_for_a_cluster_end_its_violations() {
    let cluster = Cluster::with_chart(ENABLED);
    let idle = json!({"scrape_configs": []});
    for name in ["narrow", "shared", "other"] {
        cluster.apply(holder(name, &[rule("pods nodes/proxy", "get")]));
        cluster.apply(prometheus(name, idle.clone()));
    }
    let everything = with(rule("*", "get"), "apiGroups", json!(["*"]));
    cluster.apply(holder("wide", &[everything]));
    cluster.apply(json!([
        binding("shared", "shared", &[user("pat"), account("shared")]),
        policy("pat", json!({"exceptions": [exception("shared", user("pat"))]})),
        proxy_role("gone"),
        binding("gone", "gone", &[account("nobody")]),
        binding("other", "other", &[account("other"), account("nobody")]),
        binding("admin", "cluster-admin", &[user("sam")]),
    ]));
    let _operator = cluster.operator();
    for (role, action) in [
        ("narrow", "Narrow"),
        ("wide", "ExpandWildcard"),
        ("shared", "Split"),
        ("gone", "Unbind"),
        ("other", "Unbind"),
        ("other", "Narrow"),
        ("cluster-admin", "Except"),
    ] {
        until(
            || cluster.kubectl(&format!("get kar {role}")).stdout,
            |row| row.contains("ACTION") && row.contains(action),
        );
        let item = item(&cluster, role);
        assert_eq!(item["action"], action, "{item}");
        for step in item["steps"].as_array().unwrap() {
            if step["command"].is_null() {
                assert_eq!(action, "Except", "{step}");
                let fill_in = r#"sed -i 's/justification: ""/justification: On call/' exception-*"#;
                cluster.shell(fill_in).ok();
            }
            follow(&cluster, step);
        }
    }
    assert_eq!(cluster.cli("plan").code, 0);
    assert!(cluster.can_exec("pat") && !cluster.can_exec("system:serviceaccount:default:shared"));

    // Flux would undo an edit in the cluster, so the steps are for its repository.
    let owned = labelled(proxy_role("narrow"), "kustomize.toolkit.fluxcd.io/name", "apps");
    cluster.apply(&owned);
    cluster.await_verdict("narrow", "Violation");
    let deployer = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "apps"}, "spec": {"path": "app"}});
    fs::create_dir_all(cluster.path("work/app")).unwrap();
    cluster.write("work/flux.json", deployer.to_string());
    let list = |items| json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    cluster.write("work/app/rbac.json", list(holder("narrow", &[rule("nodes/proxy", "get")])));
    cluster.write("work/app/pod.json", list(prometheus("narrow", idle)));
    item(&cluster, "narrow")["steps"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(|step| follow(&cluster, step));
    cluster.cli(&format!("scan --strict {}", cluster.path("work").display())).ok();
    assert_eq!(cluster.rules("narrow"), owned["rules"]);

    // What the operator has narrowed reaches the role's source.
    let source = holder("learnt", &[rule("nodes/proxy", "get")]);
    cluster.apply(&source);
    cluster.apply(narrowing("learnt", "learnt", &["stats"]));
    await_narrowed(&cluster, "learnt");
    cluster.await_phase("learnt", "Probation");
    let reports = cluster.write("reports.json", cluster.kubectl("get kar -o json").ok());
    let file = cluster.write("source.json", source.to_string());
    assert_eq!(cluster.cli(&format!("fix {file} --write")).code, 1);
    cluster.cli(&format!("fix {file} --write --reports {reports}")).ok();
    assert_eq!(
        fs::read_to_string(file).unwrap(),
        source.to_string().replace("nodes/proxy", "nodes/stats")
    );
}

/// A user, an API group, a resource, a verb and a name.
type Question = [String; 5];

async fn allowed(cluster: &Cluster, questions: &[Question]) -> BTreeSet<Question> {
    let api = kube::Api::<SubjectAccessReview>::all(cluster.client().await);
    let ask = async |question: &Question| {
        let [user, group, resource, verb, name] = question;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({"metadata": {}, "spec": {"user": user, "resourceAttributes":
            {"group": group, "resource": resource, "subresource": subresource, "verb": verb, "name": name}}});
        let answer = api
            .create(&Default::default(), &serde_json::from_value(review).unwrap())
            .await
            .unwrap();
        answer.status.unwrap().allowed.then(|| question.clone())
    };
    stream::iter(questions).map(ask).buffer_unordered(16).filter_map(async |it| it).collect().await
}

#[tokio::test]
#[ignore = "left to `make test-long`"]
async fn spelling_out_and_splitting_change_only_the_intended_answers() {
    let cluster = Cluster::control_plane();
    let mut rng = Rng::with_seed(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let discovered = cluster.kubectl("get --raw /api/v1").json();
    let core = each(&discovered["resources"], "name")
        .into_iter()
        .chain(SERVED.map(|(it, _)| format!("nodes/{it}")));
    let mut resources = BTreeSet::from_iter(
        core.chain(["users".into(), "pods/finalizers".into()]).map(|it| ("", it)),
    );
    resources.extend([
        ("apps", "deployments/scale".into()),
        ("batch", "jobs".into()),
        ("apps", "deployments/proxy".into()),
    ]);
    let (mut objects, mut exceptions, mut questions) = (Vec::new(), Vec::new(), Vec::new());
    for world in 0..16 {
        let (name, is_shared) = (format!("r{world}"), world % 2 == 0);
        let wildcard = ["*", "*", "*/proxy pods"][rng.usize(..3)];
        let first = rule(
            if is_shared { "pods nodes/proxy" } else { wildcard },
            ["get", "get create", "get list"][rng.usize(..3)],
        );
        let groups = [json!([""]), json!(["*"]), json!(["apps", ""])];
        let mut rules = vec![with(first, "apiGroups", groups[rng.usize(..3)].clone())];
        let is_plain = |rule: &Value| {
            !rule["resources"].to_string().contains('*') && !rule.to_string().contains("checkpoint")
        };
        rules.extend(
            (0..rng.usize(..3))
                .map(|_| random_rule(&mut rng))
                .filter(|it| !is_shared || is_plain(it)),
        );
        rng.shuffle(&mut rules);
        let users = Vec::from_iter(
            ["moves", "stays"]
                .iter()
                .take(1 + usize::from(is_shared))
                .map(|it| format!("{name}-{it}")),
        );
        objects.extend([
            role(&name, &rules),
            binding(&name, &name, &Vec::from_iter(users.iter().map(|it| user(it)))),
        ]);
        exceptions.extend(users.get(1).map(|it| exception(&name, user(it))));
        for (user, (group, resource)) in
            users.iter().flat_map(|user| resources.iter().map(move |it| (user, it)))
        {
            questions.extend(
                ["get", "create"]
                    .map(|verb| [&**user, group, resource, verb, "n1"].map(String::from)),
            );
        }
    }
    let file = cluster.write(
        "roles.json",
        format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
    );
    let policy = cluster
        .write("policy.json", policy("stayers", json!({"exceptions": exceptions})).to_string());
    let apply = |marker: &str| {
        cluster.kubectl(&format!("apply -f {file}")).ok();
        // The authorizer's caches are filled in order.
        cluster.apply(json!([proxy_role(marker), binding(marker, marker, &[user(marker)])]));
        eventually(|| cluster.can_exec(marker), true);
    };
    apply("first");
    let before = allowed(&cluster, &questions).await;
    let ran = cluster.cli(&format!(
        "fix {file} --policy {policy} --expand-wildcards --split --grant none --write"
    ));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    apply("second");
    let is_taken = |[user, group, resource, ..]: &Question| {
        user.ends_with("moves")
            && group.is_empty()
            && ["nodes/proxy", "nodes/checkpoint"].contains(&&**resource)
    };
    assert!(before.iter().filter(|it| is_taken(it)).count() >= 16);
    let (after, expected) = (
        allowed(&cluster, &questions).await,
        before.into_iter().filter(|it| !is_taken(it)).collect(),
    );
    assert_eq!(Vec::from_iter(after.symmetric_difference(&expected)), Vec::<&Question>::new());
}
