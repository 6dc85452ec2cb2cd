//! Starting, leading and stopping.

use kubelet_access_e2e::*;
use serde_json::json;

use crate::runbooks::follow;

#[test]
fn missing_crds_and_rights_name_their_cure() {
    let cluster = Cluster::control_plane();
    let release = "kubelet-access charts/kubelet-access -n kubelet-access --create-namespace";
    cluster.helm(&format!("install {release} --set replicaCount=0,crds.install=false")).ok();
    let operator = cluster.spawn_operator("");
    operator.await_log("kubectl apply -f crds/");
    until(|| operator.http("/readyz"), |body| body.contains("Install the CRDs"));
    assert_eq!(operator.http("/healthz"), "ok\n");
    assert_eq!(operator.metric("view_stale"), Some(1));

    cluster.kubectl("apply -f crds").ok();
    operator.await_ready();
    cluster.await_verdict("cluster-admin", "System");

    // Without the right to raise Events, reports go on, and the Event follows once it is back.
    let events_binding = cluster.kubectl("get rolebinding kubelet-access-events -o yaml").ok();
    cluster.kubectl("delete rolebinding kubelet-access-events").ok();
    cluster.apply(holder("agent", &[rule("nodes/proxy", "get")]));
    cluster.await_verdict("agent", "Violation");
    operator.await_log("Grant the operator the chart's RBAC");
    cluster.kubectl_with("create -f -", events_binding).ok();
    eventually(|| cluster.events("ViolationFound").len(), 1);
}

#[test]
fn one_replica_writes_and_the_other_takes_over() {
    let cluster = Cluster::with_chart("");
    let first = cluster.operator();
    let second = cluster.operator();
    cluster.apply(holder("one", &[rule("nodes/proxy", "get")]));
    cluster.await_verdict("one", "Violation");
    assert_eq!((first.metric("leader"), second.metric("leader")), (Some(1), Some(0)));
    assert!(!second.http("/metrics").contains("kubelet_access_writes_total{"));

    first.stop();
    let lease = cluster.get("lease kubelet-access -n kubelet-access");
    assert!(!lease["spec"]["holderIdentity"].is_string() || second.metric("leader") == Some(1));
    eventually(|| second.metric("leader"), Some(1));

    // A leader that is paused past its lease must not write from the past when it wakes.
    let third = cluster.operator();
    second.signal("STOP");
    cluster.apply(binding("two", "one", &[user("bob")]));
    eventually(|| cluster.report("one")["subjectCount"].take(), json!(2));
    let writes = cluster.operator_writes();
    second.signal("CONT");
    second.await_log("lost the lead");
    assert_eq!((second.metric("leader"), third.metric("leader")), (Some(0), Some(1)));
    assert_eq!(cluster.operator_writes(), writes);
    assert_eq!(cluster.events("ViolationFound").len(), 2);
}

#[test]
fn the_default_token_is_not_worth_stealing() {
    let cluster = Cluster::with_chart("");
    let can = |what: &str| {
        let who = "--as system:serviceaccount:kubelet-access:kubelet-access";
        cluster.kubectl(&format!("auth can-i {who} {what}")).stdout.starts_with("yes")
    };
    assert!(can("list clusterroles") && can("update leases/kubelet-access -n kubelet-access"));
    for forbidden in [
        "get nodes --subresource proxy",
        "get nodes --subresource metrics",
        "get secrets -n kubelet-access",
        "list secrets -A",
        "get configmaps -n kube-system",
        "patch clusterroles",
        "escalate clusterroles",
        "create clusterrolebindings",
        "create pods -n kubelet-access",
        "patch kubeletaccesspolicies",
        "create kubeletaccessreceipts",
        "delete clusterrolebindings",
        "create kubeletaccessgrants",
        "patch kubeletaccessgrants",
        "deletecollection kubeletaccessgrants",
        "update leases/other -n kubelet-access",
        "create events -n kube-system",
    ] {
        assert!(!can(forbidden), "{forbidden}");
    }
}

#[test]
fn the_operator_says_so_for_as_long_as_the_api_server_allows_everything() {
    // With RBAC in the list, the cluster has its stock roles and looks like any other.
    let flag = "--authorization-mode=Node,RBAC,AlwaysAllow\n";
    let cluster =
        Cluster::start(false, |dir| std::fs::write(dir.join("apiserver-flags"), flag).unwrap());
    cluster.install("");
    let operator = cluster.operator();
    let fault = || operator.metric("api_server_faults{reason=\"RbacNotEnforced\"}");
    cluster.await_event("RbacNotEnforced", "--authorization-mode=Node,RBAC ");
    assert_eq!(fault(), Some(1));
    cluster.apply(policy("all", json!({})));
    let ready =
        until(|| condition(&cluster.get("kap all")["status"], "Ready"), |it| it.is_object());
    assert_eq!(json!([ready["status"], ready["reason"]]), json!(["False", "RbacNotEnforced"]));
    assert_contains(follow(&cluster, "RbacNotEnforced", ""), "yes\n");

    cluster.write("apiserver-flags", "--authorization-mode=Node,RBAC\n");
    cluster.order("stop-apiserver");
    cluster.order("start-apiserver");
    cluster.await_policies();
    assert_eq!((fault(), cluster.events("RbacNotEnforced").len()), (Some(0), 1));
    assert_contains(follow(&cluster, "RbacNotEnforced", ""), "no\n");
}
