//! Events tell of transitions, once each.

use kubelet_access_e2e::*;
use serde_json::{Value, json};

#[test]
fn each_further_admin_is_named() {
    let cluster = Cluster::with_chart("");
    let operator = cluster.operator();
    cluster.apply(binding("first", "cluster-admin", &[user("alice")]));
    cluster.await_verdict("cluster-admin", "Violation");
    cluster.apply(binding("second", "cluster-admin", &[user("mallory")]));
    let notes = until(|| cluster.events("ViolationFound"), |notes| notes.len() == 2);
    assert_eq!(
        notes[1],
        "ClusterRole cluster-admin now also gives User mallory (ClusterRoleBinding second) \
         exec through nodes/proxy and nodes/checkpoint."
    );
    let event = &cluster.list("events.events.k8s.io --field-selector reason=ViolationFound")[0];
    assert_eq!(event["type"], "Warning");
    assert_eq!(event["regarding"]["uid"], cluster.get("kar cluster-admin")["metadata"]["uid"]);
    assert_eq!(
        (&event["related"]["kind"], &event["related"]["name"]),
        (&json!("ClusterRole"), &json!("cluster-admin"))
    );
    assert_contains(cluster.kubectl("describe kar cluster-admin").ok(), "User mallory");

    // Neither a second binding for a known violator nor one that leaves is news. One that returns is.
    cluster.apply(binding("third", "cluster-admin", &[user("alice")]));
    cluster.kubectl("delete clusterrolebinding second").ok();
    eventually(|| cluster.report("cluster-admin")["violatorCount"].take(), 1);
    assert_eq!(cluster.events("ViolationFound").len(), 2);
    cluster.apply(binding("second", "cluster-admin", &[user("mallory")]));
    eventually(|| cluster.events("ViolationFound").len(), 3);

    cluster.kubectl("delete clusterrolebinding first second third").ok();
    cluster.await_verdict("cluster-admin", "System");
    assert_eq!(cluster.events("ViolationResolved").len(), 1);
    assert_eq!(operator.metric("events_total{reason=\"ViolationFound\"}"), Some(3));
}

#[test]
fn a_restart_repeats_nothing_and_misses_nothing() {
    let cluster = Cluster::with_chart("");
    for name in ["steady", "widened", "removed"] {
        cluster.apply(holder(name, &[rule("nodes/proxy", "get")]));
    }
    cluster.apply(policy("all", json!({})));
    let operator = cluster.operator();
    cluster.await_policies();
    assert_eq!(cluster.events("ViolationFound").len(), 3);

    let writes = cluster.operator_writes();
    operator.stop();
    let operator = cluster.operator();
    eventually(
        || operator.metric("reports{compliance=\"Violation\",severity=\"Critical\"}"),
        Some(3),
    );
    assert_eq!(cluster.operator_writes(), writes);

    operator.stop();
    cluster.apply(role("widened", &[rule("nodes/proxy nodes/checkpoint", "get create")]));
    cluster.apply(holder("added", &[rule("nodes/proxy", "get")]));
    cluster.kubectl("delete clusterrole removed").ok();
    let _operator = cluster.operator();
    cluster.await_agreement_with_scan();
    assert_eq!(cluster.report("removed"), Value::Null);
    let found = cluster.events("ViolationFound");
    assert_eq!(found.len(), 5);
    assert_contains(found[3..].concat(), "ClusterRole widened has widened");
    assert_contains(found[3..].concat(), "ClusterRole added gives");
    assert_eq!(
        cluster.events("ViolationResolved"),
        ["ClusterRole removed is gone, or no longer grants kubelet access."]
    );
}

#[test]
fn editing_an_excepted_source_raises_no_false_alarm() {
    let cluster = Cluster::with_chart("");
    cluster.apply(policy("all", json!({"exceptions": [exception("part", user("bob"))]})));
    cluster.apply(json!([aggregate("all"), binding("all", "all", &[user("bob")])]));
    let _operator = cluster.operator();
    for resources in ["nodes/proxy", "nodes/proxy pods", "nodes/proxy nodes"] {
        cluster.apply(labelled(role("part", &[rule(resources, "get")]), "feeds", "all"));
        cluster.await_verdict("all", "Excepted");
        cluster.await_verdict("part", "Excepted");
    }
    cluster.kubectl("delete clusterrole part").ok();
    eventually(|| cluster.report("all"), Value::Null);
    assert_eq!(cluster.events("ViolationFound"), [""; 0]);
}

#[test]
fn a_burst_of_new_holders_is_told_in_few_events_that_leave_nobody_out() {
    let cluster = Cluster::with_chart("");
    cluster.apply(json!([proxy_role("crowd"), binding("first", "crowd", &[user("first")])]));
    let _operator = cluster.operator();
    cluster.await_verdict("crowd", "Violation");
    let (writers, each) = (8, 150);
    std::thread::scope(|scope| {
        for writer in 0..writers {
            let names = (0..each).map(move |index| format!("u-{writer}-{index}"));
            let bindings: Value = names.map(|it| binding(&it, "crowd", &[user(&it)])).collect();
            scope.spawn(|| cluster.apply(bindings));
        }
    });
    eventually(|| cluster.report("crowd")["violatorCount"].take(), writers * each + 1);

    let notes = cluster.events("ViolationFound");
    let told = |note: &String| {
        let more = note.split_once(" more ").and_then(|(front, _)| front.rsplit(' ').next());
        note.matches("User ").count() + more.map_or(0, |count| count.parse().unwrap())
    };
    assert_eq!(notes.iter().map(told).sum::<usize>(), writers * each + 1);
    assert!(notes.len() < writers * each / 4, "{} Events", notes.len());
}
