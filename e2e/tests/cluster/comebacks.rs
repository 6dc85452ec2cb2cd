//! An upgrade brings `nodes/proxy` back to a narrowed role, or gives its holder a need for it.

use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{
    guard::await_denial,
    narrowing::{await_narrowed, has_proxy},
    runbooks::follow,
    undo::create_as_mallory,
};

const WITH_FEED: &str = "--set narrowing.enabled=true,audit.enabled=true";

/// A chart's objects: a role with `nodes/proxy`, and a holder that runs `image`.
fn agent(name: &str, image: &str) -> Value {
    let mut objects = holder(name, &[rule("nodes nodes/proxy", "get")]);
    objects.as_array_mut().unwrap().push(deployment(name, pod_spec(name, image)));
    objects
}

fn node() -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"nodeInfo": {"kubeletVersion": "v1.34.0"}}})
}

/// Keeps a feed alive, in which the holder `agent` lists pods, until its narrowing is as wanted.
#[track_caller]
fn feed_until(cluster: &Cluster, address: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    let observe = || {
        cluster.send_audit_events(
            address,
            &[direct_call("system:serviceaccount:default:agent", "n", "pods", true)],
        );
        cluster.report("agent")["narrowing"].take()
    };
    until(observe, is_wanted)
}

fn learning(mode: &str, observe_for: &str) -> Value {
    policy("learn", json!({"narrowing": {"mode": mode, "observeFor": observe_for}}))
}

#[test]
fn evidence_outlasts_an_upgrade_that_keeps_the_holders_and_their_images() {
    let (cluster, address) = (Cluster::with_chart(WITH_FEED), free_address());
    cluster.create(node());
    cluster.release("agent", &agent("agent", "mine:1")).ok();
    cluster.apply(learning("DryRun", "1h30m"));
    let flags = cluster.receiver_flags(&address);
    let operator = cluster.spawn_operator(&flags);
    operator.await_ready();
    let says =
        |part: &str| feed_until(&cluster, &address, |it| it["message"].to_string().contains(part));
    says(
        "replaced with nodes/pods. That would wait until the audit feed has shown no use of it for 1h30m",
    );

    // An observation goes on from where it was.
    cluster.apply(learning("Apply", "1h"));
    let since = says("The holders have nodes/pods too")["since"].take();
    until(
        || cluster.get("clusterrole agent --show-managed-fields").to_string(),
        |it| !it.contains("f:rules"),
    );
    cluster.release("agent", &agent("agent", "mine:1")).ok();
    feed_until(&cluster, &address, |_| cluster.rules("agent").to_string().contains("nodes/pods"));
    assert_eq!(says("The holders have nodes/pods too")["since"], since);

    cluster.apply(learning("Apply", "5s"));
    let first = feed_until(&cluster, &address, |it| it["phase"] == "Probation");
    await_narrowed(&cluster, "agent");
    let (narrowed, observations) = (cluster.rules("agent"), cluster.events("ObservationStarted"));

    // `replace` takes the record with it, and the operator starts from nothing but the receipt.
    operator.stop();
    cluster.kubectl_with("replace -f -", &agent("agent", "mine:1")[1]).ok();
    cluster.kubectl("annotate clusterrole agent meta.helm.sh/release-name=agent meta.helm.sh/release-namespace=default").ok();
    cluster.kubectl("label clusterrole agent app.kubernetes.io/managed-by=Helm").ok();
    let operator = cluster.spawn_operator(&flags);
    operator.await_ready();
    feed_until(&cluster, &address, |it| {
        it["phase"] == "Probation" && it["since"] != first["since"]
    });
    assert_eq!(
        (cluster.rules("agent"), cluster.events("ObservationStarted")),
        (narrowed, observations)
    );

    await_narrowed(&cluster, "agent");
    cluster.release("agent", &agent("agent", "mine:2")).ok();
    assert_ne!(feed_until(&cluster, &address, |it| it["phase"] == "Observing")["since"], since);
}

#[test]
fn whoever_is_bound_while_a_role_is_narrowed_does_not_keep_exec_after_an_upgrade() {
    let cluster = Cluster::with_chart("--set narrowing.enabled=true");
    let chart = agent("agent", "mine:1");
    cluster.release("agent", &chart).ok();
    // The agent is understood, and any unknown holder would block the narrowing.
    let described = json!([{"name": "mine", "images": ["mine"], "needs": ["metrics"]}]);
    let wish = json!({"mode": "Apply", "grant": ["metrics"], "probation": "1s"});
    cluster.apply(policy(
        "narrow",
        json!({"roles": {"names": ["agent"]}, "narrowing": wish, "programs": described}),
    ));
    cluster.apply(json!([
        role("nodes", &[rule("nodes", "get")]),
        binding("nodes", "nodes", &[user("mallory")])
    ]));
    let operator = cluster.operator();
    let await_narrowed_for_good = || {
        until(|| has_proxy(&cluster, "agent"), |has_proxy| !has_proxy);
        cluster.await_phase("agent", "Narrowed");
        await_narrowed(&cluster, "agent");
    };
    await_narrowed_for_good();

    create_as_mallory(&cluster, json!([binding("mine", "agent", &[user("mallory")])]));
    cluster.await_event("BoundWhileNarrowed", "Unbind User mallory");
    assert_eq!(
        cluster.list("events --field-selector reason=BoundWhileNarrowed")[0]["type"],
        "Warning"
    );
    cluster.await_agreement_with_scan();
    cluster.release("agent", &chart).ok();
    await_narrowed_for_good();
    assert!(!cluster.can_exec("mallory"));
    assert_contains(cluster.cli("restore agent").stdout, "who did not have it:\n  User mallory\n");
    assert_contains(follow(&cluster, "BoundWhileNarrowed", "agent"), "mine");
    cluster.kubectl("delete clusterrolebinding mine").ok();
    eventually(|| cluster.list("kubeletaccessreceipts")[0]["spec"]["hasNewHolders"].take(), false);

    // No operator sees the binding come, and the record goes with the deployment.
    operator.stop();
    create_as_mallory(&cluster, json!([binding("unseen", "agent", &[user("mallory")])]));
    cluster.kubectl_with("replace -f -", &chart[1]).ok();
    assert!(cluster.can_exec("mallory"));
    let operator = cluster.operator();
    await_narrowed_for_good();
    assert!(!cluster.can_exec("mallory"));

    // A holder that comes with the deployment has passed RBAC's check, and counts like any other.
    cluster.kubectl("delete clusterrolebinding unseen").ok();
    eventually(|| cluster.list("kubeletaccessreceipts")[0]["spec"]["hasNewHolders"].take(), false);
    operator.stop();
    cluster.kubectl_with("replace -f -", &chart[1]).ok();
    cluster.apply(binding("sidecar", "agent", &[user("sidecar")]));
    let _operator = cluster.operator();
    assert_contains(
        &cluster.await_phase("agent", "Refused")["narrowing"]["message"],
        "User sidecar",
    );
}

#[test]
fn an_observation_is_not_interrupted_at_admission() {
    let Some(cluster) = Cluster::narrowing_at_admission(WITH_FEED) else { return };
    let address = free_address();
    cluster.create(node());
    cluster.release("agent", &agent("agent", "mine:1")).ok();
    cluster.apply(learning("Apply", "1h"));
    let operator = cluster.spawn_operator(&cluster.receiver_flags(&address));
    operator.await_ready();
    feed_until(&cluster, &address, |it| it["message"].to_string().contains("have nodes/pods too"));
    let stored = until(
        || cluster.get("clusterrole agent --show-managed-fields"),
        |it| !it.to_string().contains("f:rules"),
    );
    cluster.release("agent", &agent("agent", "mine:1")).ok();
    assert_eq!(cluster.get("clusterrole agent --show-managed-fields"), stored);

    // The source now names one node, so the narrowing that follows is for that node alone.
    let scoped = with(agent("agent", "mine:1"), "1.rules.0.resourceNames", json!(["n"]));
    cluster.release("agent", &scoped).ok();
    cluster.apply(learning("Apply", "3s"));
    feed_until(&cluster, &address, |it| it["phase"] == "Probation");
    assert_eq!(
        cluster.rules("agent")[1],
        with(rule("nodes/pods", "get"), "resourceNames", json!(["n"]))
    );
    cluster.cli("restore agent").ok();
    assert_eq!(cluster.rules("agent"), scoped[1]["rules"]);
}

#[test]
fn the_report_the_plan_and_the_denial_tell_of_a_source_that_still_asks() {
    let cluster = Cluster::with_chart("--set narrowing.enabled=true,admission.enabled=true");
    cluster.release("agent", &agent("agent", "mine:1")).ok();
    std::fs::create_dir(cluster.path("work")).unwrap();
    let documents = agent("plain", "mine:1")
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("---\n{it:#}\n"))
        .collect::<String>();
    let plain = cluster.write("work/plain.yaml", documents);
    cluster.kubectl(&format!("apply -f {plain}")).ok();
    cluster.apply(holder("old", &[rule("nodes/proxy", "get")]));
    cluster.apply(json!([narrowing("a", "agent", &["metrics"]), narrowing("b", "plain", &[])]));
    let _operator = cluster.operator();
    ["agent", "plain"].iter().for_each(|role| await_narrowed(&cluster, role));

    let status = cluster.await_phase("agent", "Probation")["narrowing"].take();
    assert_eq!(
        (&status["source"], &status["sourceAsksForProxy"]),
        (&json!("Helm release default/agent"), &json!(true))
    );
    assert_contains(&status["message"], "`kubelet-access plan`");
    let narrowed = || cluster.cli("plan -o json").json()["narrowed"].take();
    let items = narrowed();
    assert_eq!(
        json!([items[0]["owner"]["name"], items[1]["role"]["name"], items[2]]),
        json!(["agent", "plain", null])
    );

    cluster.apply(policy("deny", json!({"admission": "Deny"})));
    let denial = await_denial(&cluster, &agent("agent", "")[1]);
    assert_contains(
        &denial,
        "The role was narrowed: nodes/proxy was replaced with nodes/metrics. Make the same change",
    );
    assert_contains(
        cluster.kubectl(&format!("apply -f {plain}")).refused(),
        "nodes/proxy was removed.",
    );
    assert_contains(
        cluster.kubectl_with("create -f -", proxy_role("old")).refused(),
        "If it exists already, update it",
    );
    assert!(
        !cluster
            .kubectl_with("create -f -", proxy_role("new"))
            .refused()
            .contains("exists already")
    );
    let check = "helm get manifest agent | kubectl apply --server-side --force-conflicts --dry-run=server -f -";
    assert_contains(cluster.shell(check).refused(), "The role was narrowed");

    // Each step as it is printed.
    let take = |item: &Value| cluster.shell(item["steps"][0]["command"].as_str().unwrap()).ok();
    take(&items[1]);
    cluster.kubectl(&format!("apply -f {plain}")).ok();
    cluster.write("chart/templates/all.yaml", take(&items[0]));
    cluster.helm(&format!("upgrade agent {}", cluster.path("chart").display())).ok();
    assert_eq!(narrowed(), json!([]));
    eventually(|| cluster.report("agent")["narrowing"]["sourceAsksForProxy"].take(), Value::Null);
}

#[test]
fn a_holder_that_an_upgrade_gives_a_need_for_the_grant_is_told_of() {
    let Some(cluster) = Cluster::narrowing_at_admission("--set narrowing.enabled=true") else {
        return;
    };
    cluster.release("agent", &agent("agent", "mine:1")).ok();
    let described = json!([{"name": "shell", "images": ["shell"], "needs": ["proxy"]}]);
    let wish = with(narrowing("all", "agent", &[]), "spec.narrowing.probation", "1s".into());
    cluster.apply(with(wish, "spec.programs", described));
    let _operator = cluster.operator();
    await_narrowed(&cluster, "agent");
    // Nothing is left for a report to be about.
    eventually(|| cluster.report("agent"), Value::Null);

    for (image, need) in [("datadog/agent:7", "nodes/pods"), ("shell:1", "needing nodes/proxy")] {
        cluster.release("agent", &agent("agent", image)).ok();
        assert_contains(
            cluster.await_event("MissingGrant", need),
            "`kubelet-access restore` gives nodes/proxy back",
        );
        assert!(!has_proxy(&cluster, "agent"));
    }
    cluster.cli("restore agent").ok();
    cluster.release("agent", &agent("agent", "shell:1")).ok();
    assert!(cluster.can_exec("system:serviceaccount:default:agent"));
}
