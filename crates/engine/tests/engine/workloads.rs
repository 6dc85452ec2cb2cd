use kubelet_access_engine::cap_for_storage;
use serde_json::{Value, json};

use crate::support::*;

fn runs_as(kind: &str, name: &str, account: &str) -> Value {
    workload(kind, name, json!({"serviceAccountName": account}))
}

fn owned(object: Value, kind: &str, name: &str) -> Value {
    with(
        object,
        "metadata.ownerReferences",
        json!([{"kind": kind, "name": name, "controller": true}]),
    )
}

fn traced(who: &str, workloads: &[Value]) -> Vec<String> {
    let objects = [workloads, &[proxy_role("r"), bind("r", who)]].concat();
    strings(&report(&objects, "r").subjects[0].workloads)
}

#[test]
fn pods_are_known_by_their_topmost_controller() {
    let pod = |name| runs_as("Pod", name, "a");
    let of_deployment = owned(pod("web-5d-x"), "ReplicaSet", "web-5d");
    let workloads = [
        with(of_deployment, "metadata.labels.pod-template-hash", json!("5d")),
        owned(pod("agent-1"), "DaemonSet", "agent"),
        owned(pod("agent-2"), "DaemonSet", "agent"),
        owned(pod("nightly-1-x"), "Job", "nightly-1"),
        owned(runs_as("Job", "nightly-1", "a"), "CronJob", "nightly"),
        owned(runs_as("StatefulSet", "prometheus-k8s", "a"), "Prometheus", "k8s"),
        with(pod("runner-1"), "metadata.generateName", json!("runner-")),
        with(pod("runner-2"), "metadata.generateName", json!("runner-")),
        with(pod("done"), "status.phase", json!("Succeeded")),
        owned(pod("loop"), "Pod", "loop"),
        runs_as("Deployment", "unrelated", "b"),
    ];
    let expected = "CronJob ns/nightly,DaemonSet ns/agent,Deployment ns/web,Pod ns/loop,Pod ns/runner-*,Prometheus ns/k8s";
    assert_eq!(traced("ServiceAccount ns/a", &workloads).join(","), expected);
}

#[test]
fn the_account_may_be_deprecated_implicit_or_in_a_group() {
    let workloads = [
        workload("DaemonSet", "old", json!({"serviceAccount": "a"})),
        workload("CronJob", "implicit", json!({})),
        with(runs_as("Pod", "far", "a"), "metadata.namespace", json!("elsewhere")),
    ];
    assert_eq!(traced("ServiceAccount ns/a", &workloads), ["DaemonSet ns/old"]);
    assert_eq!(traced("ServiceAccount ns/default", &workloads), ["CronJob ns/implicit"]);
    assert_eq!(traced("Group system:serviceaccounts:ns", &workloads).len(), 2);
    assert_eq!(traced("Group system:authenticated", &workloads).len(), 3);
    assert_eq!(traced("Group ops", &workloads).len(), 0);
}

#[test]
fn thousands_of_pods_give_a_small_report_with_true_counts() {
    let pods = (0..5000).map(|index| runs_as("Pod", &format!("p-{index}"), "a"));
    let objects: Vec<_> = pods.chain([proxy_role("r"), bind("r", "ServiceAccount ns/a")]).collect();
    let mut status = report(&objects, "r");
    cap_for_storage(&mut status);
    let holder = &status.subjects[0];
    assert_eq!((holder.workloads.len(), holder.workload_count), (10, 5000));
    assert!(json!(status).to_string().len() < 4000);
}
