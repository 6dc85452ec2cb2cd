//! The admission guard.

use std::collections::BTreeSet;

use chrono::{SecondsFormat, TimeDelta, Utc};
use fastrand::Rng;
use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{
    authorizer::{SERVED, random_rule},
    narrowing::await_narrowed,
    restraint::edit,
};

pub const ENABLED: &str = "--set admission.enabled=true";

pub fn rehearse(cluster: &Cluster, object: &Value) -> Ran {
    cluster.kubectl_with("apply --server-side --force-conflicts --dry-run=server -f -", object)
}

/// The API server takes a moment to load a policy.
#[track_caller]
pub fn await_denial(cluster: &Cluster, object: &Value) -> String {
    until(|| rehearse(cluster, object), |ran| ran.stderr.contains("kubelet-access-deny")).refused()
}

#[track_caller]
pub fn await_admission(cluster: &Cluster, object: &Value) {
    until(|| rehearse(cluster, object), |ran| ran.code == 0 && ran.stderr.is_empty());
}

#[test]
fn it_stops_what_adds_access_and_nothing_else() {
    let cluster =
        Cluster::with_chart(&format!("{ENABLED},admission.exemptUsers={{addon-manager}}"));
    let odd = "a\"b\\c' + 'd";
    let on_nodes =
        |names: Value| role("scoped", &[with(rule("nodes/proxy", "get"), "resourceNames", names)]);
    let many = |last: &str| {
        let rules = (0..999).map(|index| rule(&format!("a{index} nodes/metrics"), "get list"));
        role("many", &rules.chain([rule(last, "get")]).collect::<Vec<_>>())
    };
    let old = labelled(role("old", &[rule("nodes/proxy pods", "get create")]), "team", "a");
    cluster.apply(json!([
        old,
        binding("old", "old", &[user("a"), user("b")]),
        on_nodes(json!(["n1", "n2"])),
        many("pods"),
        aggregate("all"),
        binding("all", "all", &[user("u")]),
        labelled(role("metrics", &[rule("nodes/metrics", "get")]), "team", "b"),
        binding("early", "taken", &[user("squatter")])
    ]));
    let named =
        |name: &str, role: &str, subject| with(exception(role, subject), "name", json!(name));
    let lapsed = with(exception("lapsed", user("u")), "expires", json!("2020-01-01T00:00:00Z"));
    let exceptions = [
        exception("shell", account("shell")),
        named("odd", odd, user(odd)),
        exception("taken", user("u")),
        lapsed,
    ];
    cluster.apply(json!([
        policy("deny", json!({"admission": "Deny", "exceptions": exceptions})),
        policy("strict", json!({"roles": {"names": ["strict-*", odd]}, "allow": ["stats"]})),
    ]));
    let _operator = cluster.operator();
    cluster.kubectl("wait --for condition=Admission kap/deny --timeout 90s").ok();

    let message = rehearse(&cluster, &proxy_role("new")).refused();
    for part in [
        "ClusterRole new would add nodes/proxy",
        "means exec",
        "nodes/metrics",
        "roles: [new]",
        "justification",
    ] {
        assert_contains(&message, part);
    }
    cluster.apply(json!([proxy_role("shell"), proxy_role(odd)]));
    let message = await_denial(&cluster, &binding("odd", odd, &[account("a")]));
    assert_contains(message, "would give ServiceAccount default:a nodes/proxy");

    let selecting = |selector: Value| {
        with(aggregate("picker"), "aggregationRule.clusterRoleSelectors", json!([selector]))
    };
    let team = |operator: &str| json!({"matchExpressions": [{"key": "team", "operator": operator, "values": ["a"]}]});
    for object in [
        role("new", &[rule("*/proxy", "create")]),
        role("new", &[with(rule("*", "get"), "apiGroups", json!(["*"]))]),
        role("new", &[rule("nodes/checkpoint", "*")]),
        role("strict-new", &[rule("nodes/metrics", "get")]),
        proxy_role("lapsed"),
        proxy_role("taken"),
        role("shell", &[rule("nodes/proxy nodes/checkpoint", "*")]),
        on_nodes(json!(["n1", "n3"])),
        proxy_role("scoped"),
        many("nodes/proxy"),
        labelled(old.clone(), "feeds", "all"),
        labelled(old.clone(), "rbac.authorization.k8s.io/aggregate-to-view", "true"),
        labelled(proxy_role("shell"), "feeds", "all"),
        selecting(json!({})),
        selecting(team("In")),
        selecting(team("NotIn")),
        binding("new", "old", &[user("a")]),
        binding("old", "old", &[user("a"), user("c")]),
        binding("new", "shell", &[account("shell"), account("other")]),
        binding("new", "cluster-admin", &[user("u")]),
        binding("new", "cluster-admin", &[user("clusterUser")]),
        binding("new", "system:kubelet-api-admin", &[group("system:masters")]),
        with(
            old.clone(),
            "metadata.annotations",
            edit(&[], "Probation", "{}\n", "")["metadata"]["annotations"].take(),
        ),
    ] {
        let ran = rehearse(&cluster, &object);
        let is_judged = ["which policy does not allow", "record of a narrowing"]
            .iter()
            .any(|it| ran.stderr.contains(it));
        assert!(ran.code != 0 && is_judged, "{:.300}\n{ran:?}", object.to_string());
    }
    for object in [
        old.clone(),
        labelled(old.clone(), "unrelated", "x"),
        role("old", &[rule("nodes/proxy", "get"), rule("secrets", "get")]),
        on_nodes(json!(["n2"])),
        many("secrets"),
        role(
            "new",
            &[
                rule("nodes/metrics nodes/log", "get"),
                rule("nodes/proxy", "list"),
                rule("nodes/*", "*"),
            ],
        ),
        role("new", &[with(rule("*", "*"), "apiGroups", json!(["apps"]))]),
        role("new", &[with(rule("nodes/proxy", "get"), "resourceNames", json!(["*"]))]),
        namespaced(proxy_role("new"), "default"),
        labelled(role("metrics", &[rule("nodes/metrics", "get")]), "feeds", "all"),
        selecting(json!({"matchLabels": {"team": "b"}})),
        namespaced(binding("new", "cluster-admin", &[user("u")]), "default"),
        binding("old", "old", &[user("b")]),
        binding("new", "metrics", &[user("u")]),
        binding("new", "shell", &[user("system:serviceaccount:default:shell")]),
        binding("odd", odd, &[user(odd)]),
        binding(
            "new",
            "cluster-admin",
            &[group("system:masters"), group("kubeadm:cluster-admins")],
        ),
        binding("aks-cluster-admin-binding", "cluster-admin", &[user("clusterUser")]),
    ] {
        let ran = rehearse(&cluster, &object);
        assert!(ran.code == 0 && ran.stderr.is_empty(), "{:.300}\n{ran:?}", object.to_string());
    }
    cluster
        .kubectl_with(
            "create -f - --as addon-manager --as-group system:masters",
            proxy_role("addon"),
        )
        .ok();
    cluster.kubectl("delete clusterrole/old clusterrolebinding/old").ok();

    cluster.patch("kap deny", json!({"spec": {"admission": "Warn"}}));
    let warned = until(
        || rehearse(&cluster, &proxy_role("new")),
        |ran| ran.code == 0 && !ran.stderr.is_empty(),
    );
    assert_contains(warned.stderr, "Warning");
    cluster.kubectl("delete kap deny").ok();
    eventually(|| guards(&cluster).len(), 0);
}

#[test]
#[ignore = "left to `make test-long`"]
fn among_a_thousand_roles_it_comes_before_their_reports_and_within_the_cost_limit() {
    let cluster = Cluster::with_chart(ENABLED);
    let guarded =
        |index| labelled(proxy_role(&format!("r-{index}")), "team", &format!("t-{index}"));
    let aggregates = (0..50).map(|index| aggregate(&format!("all-{index}")));
    cluster.apply((0..1000).map(guarded).chain(aggregates).collect::<Value>());
    cluster.apply(policy("deny", json!({"admission": "Deny"})));
    let _operator = cluster.operator();

    let selecting = |teams: Vec<String>| {
        let selectors = teams.iter().map(|team| json!({"matchLabels": {"team": team}}));
        with(aggregate("new"), "aggregationRule.clusterRoleSelectors", selectors.collect())
    };
    let strangers = || (0..10).map(|index| format!("stranger-{index}"));
    for offence in [
        binding("new", "r-999", &[user("u")]),
        labelled(proxy_role("new"), "feeds", "all-49"),
        selecting(strangers().chain(["t-999".into()]).collect()),
    ] {
        assert_contains(await_denial(&cluster, &offence), "which policy does not allow");
    }
    for harmless in [
        binding("new", "view", &[user("u")]),
        labelled(role("new", &[rule("nodes/metrics", "get")]), "feeds", "all-49"),
        selecting(strangers().collect()),
    ] {
        rehearse(&cluster, &harmless).ok();
    }
    let writes = cluster.operator_writes();
    let place = writes.iter().position(|it| it.contains("/validatingadmissionpolicies"));
    assert!(place.unwrap() < 100, "{place:?}");
}

/// A role that an exception was seen to admit, unless the exception lapsed before it came into force.
fn admitted_briefly(cluster: &Cluster, attempt: u8) -> Option<Value> {
    let (name, expires) = (format!("brief-{attempt}"), Utc::now() + TimeDelta::seconds(10));
    let text = expires.to_rfc3339_opts(SecondsFormat::Secs, true);
    let brief = with(exception(&name, user("u")), "expires", json!(text));
    cluster.patch("kap deny", json!({"spec": {"exceptions": [brief]}}));
    let is_admitted = || rehearse(cluster, &proxy_role(&name)).code == 0;
    until(is_admitted, |is_admitted| *is_admitted || Utc::now() > expires)
        .then(|| proxy_role(&name))
}

#[test]
fn it_holds_without_the_operator_and_goes_with_the_chart() {
    let everything = format!("{ENABLED},narrowing.enabled=true");
    let cluster = Cluster::with_chart("");
    cluster.apply(holder("agent", &[rule("nodes/proxy", "get")]));
    cluster.apply(policy("deny", json!({"admission": "Deny"})));
    let operator = cluster.operator();
    eventually(
        || condition(&cluster.get("kap deny")["status"], "Admission")["reason"].take(),
        "NotEnabled",
    );
    cluster.install(&everything);
    cluster.apply(narrowing("narrow", "agent", &["metrics"]));
    await_denial(&cluster, &proxy_role("new"));
    await_narrowed(&cluster, "agent");
    let brief = (0..10).find_map(|attempt| admitted_briefly(&cluster, attempt)).unwrap();
    await_denial(&cluster, &brief);

    let loophole = json!([{"op": "add", "path": "/spec/matchConditions/-", "value": {"name": "never", "expression": "false"}}]);
    cluster.patch("validatingadmissionpolicy kubelet-access-deny", loophole);
    until(
        || cluster.get("validatingadmissionpolicy kubelet-access-deny").to_string(),
        |it| !it.contains("\"never\""),
    );
    cluster.install(&everything);
    operator.stop();
    let writes_after_a_run = || {
        let operator = cluster.operator();
        operator.await_evaluation();
        operator.stop();
        cluster.operator_writes()
    };
    assert_eq!(writes_after_a_run(), writes_after_a_run());

    // The API server must be able to put a stock role back as it starts.
    cluster.kubectl("delete clusterrole system:kubelet-api-admin").ok();
    cluster.order("stop-apiserver");
    cluster.order("start-apiserver");
    await_denial(&cluster, &proxy_role("new"));
    assert!(cluster.rules("system:kubelet-api-admin").is_array());
    cluster.apply(json!([
        aggregate("all"),
        labelled(role("part", &[rule("nodes/stats", "get")]), "feeds", "all")
    ]));
    eventually(|| cluster.rules("all"), json!([rule("nodes/stats", "get")]));

    let patch = "patch clusterrole agent --type merge --patch-file /dev/stdin";
    let wider = edit(&[rule("nodes/proxy", "*")], "Paused", "", "");
    assert_contains(cluster.kubectl_with(patch, wider).refused(), "kubelet-access-deny");
    cluster.cli("restore agent").ok();
    assert_eq!(cluster.rules("agent"), json!([rule("nodes/proxy", "get")]));

    cluster.helm("uninstall kubelet-access -n kubelet-access").ok();
    await_admission(&cluster, &proxy_role("new"));
    eventually(|| guards(&cluster).len(), 0);
    cluster.install(&everything);
    let _operator = cluster.operator();
    await_denial(&cluster, &proxy_role("new"));
}

#[test]
fn an_exception_with_paths_opens_exactly_those() {
    let Some(cluster) = Cluster::with_node() else { return };
    cluster.install(ENABLED);
    for name in ["limited", "free"] {
        cluster.apply(holder(name, &[rule("nodes/proxy", "get create")]));
    }
    let limited =
        with(exception("limited", account("limited")), "paths", json!(["/metrics/cadvisor"]));
    cluster.apply(policy(
        "paths",
        json!({"exceptions": [limited, exception("free", account("free"))]}),
    ));
    let _operator = cluster.operator();
    let [limited, free] = ["limited", "free"].map(|name| cluster.token("default", name));
    let get = |token: &str, path: &str| {
        cluster.status_of(token, "GET", &format!("{THROUGH_API_SERVER}{path}"), &[])
    };
    eventually(|| get(&limited, "/pods"), 403);
    assert_eq!((get(&limited, "/metrics/cadvisor"), get(&free, "/pods")), (200, 200));
    for path in ["", "/metrics", "/metrics/cadvisor/", "/metrics/cadvisor/%2e%2e/%2e%2e/pods"] {
        assert_eq!(get(&limited, path), 403, "{path}");
    }
    assert_eq!(cluster.status_of(&limited, "GET", &format!("{DIRECT}/pods"), &[]), 200);
}

/// What the engine holds against a set of objects: each forbidden grant of each role, whether or
/// not it is bound, and each binding through which somebody violates.
fn offences(cluster: &Cluster, objects: &[Value]) -> BTreeSet<String> {
    let file = cluster.write("world.json", json!(objects).to_string());
    let mut found = BTreeSet::new();
    for report in cluster.cli(&format!("scan -o json {file}")).json()["items"].as_array().unwrap() {
        let (role, status) = (&report["spec"]["role"]["name"], &report["status"]);
        for access in
            status["access"].as_array().unwrap().iter().filter(|it| it["allowed"] == false)
        {
            let (_, served) =
                SERVED.iter().find(|(name, _)| access["subresource"] == *name).unwrap();
            let names = access["resourceNames"].as_array();
            for verb in served
                .split(' ')
                .filter(|verb| access["verbs"].as_array().unwrap().contains(&json!(verb)))
            {
                let nodes = ["n1", "n2", "n3", "https:n1:10250"].into_iter();
                let nodes =
                    nodes.filter(|node| names.is_none_or(|names| names.contains(&json!(node))));
                let source = access["sourceRole"].as_str().or(role.as_str()).unwrap();
                found.extend(nodes.map(|node| {
                    format!("{role} from {source}: {verb} {} on {node}", access["subresource"])
                }));
            }
        }
        for holder in status["subjects"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["compliance"] == "Violation")
        {
            found.extend(
                each(&holder["bindings"], "name")
                    .iter()
                    .map(|binding| format!("{binding} binds {}", holder["name"])),
            );
        }
    }
    found.retain(|offence| !offence.starts_with("\"cluster-admin\""));
    found
}

#[test]
#[ignore = "left to `make test-long`"]
fn on_random_edits_the_guard_agrees_with_the_engine() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let random_role = |rng: &mut Rng, name: &str| {
        let rules: Vec<_> = (0..rng.usize(1..4)).map(|_| random_rule(rng)).collect();
        labelled(role(name, &rules), "feeds", ["none", "none", "sum"][rng.usize(..3)])
    };
    let random_binding = |rng: &mut Rng, index: usize| {
        let role = ["r0", "r1", "r2", "r3", "sum", "cluster-admin"][index % 6];
        let subjects =
            [user("a"), user("b"), account("c"), user("system:serviceaccount:default:c")];
        binding(&format!("b{index}"), role, &[0, 1].map(|_| subjects[rng.usize(..4)].clone()))
    };
    let mut world: Vec<_> =
        (0..4).map(|index| random_role(&mut rng, &format!("r{index}"))).collect();
    world.extend((0..6).map(|index| random_binding(&mut rng, index)));
    let admins = with(
        exception("cluster-admin", user("a")),
        "subresources",
        json!(["proxy", "checkpoint", "log"]),
    );
    let allow = ["metrics", "stats", "pods", "healthz", "configz", "statusz"];
    world.extend([
        aggregate("sum"),
        policy("deny", json!({"admission": "Deny", "allow": allow, "exceptions": [admins]})),
    ]);
    let cluster = Cluster::with_chart(ENABLED);
    cluster.apply(json!(world));
    let _operator = cluster.operator();
    cluster.await_agreement_with_scan();
    await_denial(&cluster, &proxy_role("canary"));

    let before = offences(&cluster, &world);
    let mut denials = 0;
    for _ in 0..150 {
        let (role, index) = (format!("r{}", rng.usize(..5)), rng.usize(..12));
        let mut edit = if rng.u8(..3) == 0 {
            random_binding(&mut rng, index)
        } else {
            random_role(&mut rng, &role)
        };
        let old = world.iter().find(|it| it["metadata"]["name"] == edit["metadata"]["name"]);
        if let Some(old) = old.filter(|old| old["rules"].is_array() && rng.bool()) {
            let kept = old["rules"].as_array().unwrap().iter().filter(|_| rng.u8(..4) > 0);
            edit["rules"] = kept.cloned().chain([rule("pods", "get")]).collect();
        }
        let others = world.iter().filter(|it| Some(*it) != old);
        let after = offences(&cluster, &others.chain([&edit]).cloned().collect::<Vec<_>>());
        let added: Vec<_> = after.difference(&before).collect();
        let ran = rehearse(&cluster, &edit);
        assert_eq!(
            ran.stderr.contains("policy does not allow"),
            !added.is_empty(),
            "seed {seed}: {old:#?}\n{edit:#}\n{added:#?}\n{ran:?}"
        );
        denials += usize::from(ran.code != 0);
    }
    println!("seed {seed}: {denials} of 150 edits were denied");
    assert!((25..125).contains(&denials));
}

/// The chart's own policy on grants is always there.
fn guards(cluster: &Cluster) -> Vec<Value> {
    cluster
        .list("validatingadmissionpolicies --field-selector metadata.name!=kubelet-access-grants")
}
