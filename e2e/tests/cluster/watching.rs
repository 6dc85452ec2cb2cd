//! How the operator follows the cluster, and what goes on while its main loop is busy.

use std::{fs, process::Stdio};

use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::shim::Shim;

const LOG_READS_OF_ROLES: &str = "apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - level: Metadata
    users: [system:serviceaccount:kubelet-access:kubelet-access]
    resources: [{group: rbac.authorization.k8s.io, resources: [clusterroles]}]
";

/// The streaming lists and the paged lists of ClusterRoles that the operator has begun.
fn lists_of_roles(cluster: &Cluster) -> (usize, usize) {
    let log = fs::read_to_string(cluster.path("audit.log")).unwrap();
    let events = log.lines().filter_map(|line| line.parse::<Value>().ok());
    let uris = each(&events.collect(), "requestURI");
    let having =
        |part| uris.iter().filter(|it| it.contains(part) && !it.contains("continue=")).count();
    (having("sendInitialEvents=true"), having("limit=100"))
}

#[test]
fn a_watch_resumes_after_an_outage_and_misses_nothing() {
    let cluster = Cluster::start(false, |dir| {
        fs::write(dir.join("audit-policy.yaml"), LOG_READS_OF_ROLES).unwrap();
    });
    cluster.install("");
    cluster.apply(holder("doomed", &[rule("nodes/proxy", "get")]));
    let shim = Shim::start(&cluster);
    let operator = shim.operator(&cluster);
    cluster.await_verdict("doomed", "Violation");
    // Streaming lists are on by default in 1.32, and from 1.34.
    let is_streamed = matches!(cluster.minor_version(), 32 | 34..);
    let lists = (1, usize::from(!is_streamed));
    assert_eq!(lists_of_roles(&cluster), lists);

    shim.answer(Some(503));
    until(|| operator.metric("watch_failures_total{resource=\"clusterroles\"}"), Option::is_some);
    eventually(|| operator.metric("view_stale"), Some(1));
    cluster.kubectl("delete clusterrole doomed").ok();
    cluster.apply(holder("new", &[rule("nodes/proxy", "get")]));
    shim.answer(None);

    cluster.await_verdict("new", "Violation");
    cluster.await_agreement_with_scan();
    operator.await_log("resumed the watch on clusterroles");
    assert_eq!(lists_of_roles(&cluster), lists);
}

#[test]
fn probes_and_the_lease_go_on_while_the_main_loop_is_stuck() {
    // Attaching to a thread takes root, as a node does.
    if !Cluster::can_have_a_node() {
        return;
    }
    let cluster = Cluster::with_chart("");
    let operator = cluster.operator();
    operator.await_evaluation();
    let threads = fs::read_dir(format!("/proc/{}/task", operator.id())).unwrap();
    let is_main_loop =
        |it: &fs::DirEntry| fs::read(it.path().join("comm")).unwrap() == b"main-loop\n";
    let thread = threads.flatten().find(is_main_loop).unwrap();
    let mut strace = cluster.command("strace");
    strace.args(["-e", "trace=futex", "-e", "inject=futex:delay_exit=600s", "-p"]);
    let mut strace = strace.arg(thread.file_name()).stderr(Stdio::null()).spawn().unwrap();
    let state = || fs::read_to_string(thread.path().join("status")).unwrap();
    until(state, |state| state.contains("tracing stop"));

    let lease = || cluster.get("lease kubelet-access -n kubelet-access")["spec"].take();
    // Together these outlast the time for which a renewal lets the leader write.
    for renewal in 0..7 {
        let before = lease();
        until(lease, |it| it["renewTime"] != before["renewTime"]);
        assert_eq!([operator.http("/readyz"), operator.http("/healthz")], ["ok\n"; 2]);
        if renewal == 1 {
            cluster.apply(holder("new", &[rule("nodes/proxy", "get")]));
        }
    }
    let report_while_stuck = cluster.report("new");
    strace.kill().unwrap();
    strace.wait().unwrap();
    assert_eq!(report_while_stuck, json!(null));
    cluster.await_verdict("new", "Violation");
    assert!(!operator.log().contains("lost the lead"));
}
