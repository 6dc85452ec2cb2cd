//! The commands of `docs/runbooks.md`, as they are written.

use std::fs;

use kubelet_access_e2e::*;
use serde_json::json;

use crate::pod::load_operator_image;

/// What the commands in an alert's section print, with `ROLE` set.
pub fn follow(cluster: &Cluster, alert: &str, role: &str) -> String {
    let page = fs::read_to_string(repository("docs/runbooks.md")).unwrap();
    let heading = format!("KubeletAccess{alert}\n");
    let section = page.split("\n## ").find(|it| it.starts_with(&heading)).unwrap();
    let script: String = section.split("```").filter_map(|it| it.strip_prefix("sh\n")).collect();
    let ran = cluster.shell(&format!("ROLE={role}\n{script}"));
    ran.stdout + &ran.stderr
}

fn send(cluster: &Cluster, events: &[serde_json::Value]) {
    let pod = cluster.list("pods -n kubelet-access").remove(0);
    let route = format!("::{}:8443", pod["status"]["podIP"].as_str().unwrap());
    let ca = cluster.write("audit-ca.crt", cluster.audit_secret("ca.crt"));
    let mut curl = cluster.command("curl");
    curl.args(["-fsS", "--cacert", &ca, "--connect-to", &route, "--data-binary", "@-"]);
    curl.args(["--oauth2-bearer", &cluster.audit_secret("token"), "https://kubelet-access-audit"]);
    run(&mut curl, &event_list(events)).ok();
}

#[test]
#[ignore = "left to `make test-long`"]
fn each_runbook_shows_what_it_promises() {
    let Some(cluster) = Cluster::with_node() else { return };
    load_operator_image(&cluster);
    cluster.install("--set replicaCount=1,narrowing.enabled=true,audit.enabled=true --wait");
    let shows = |alert: &str, role: &str, parts: &[&str]| {
        until(|| follow(&cluster, alert, role), |said| parts.iter().all(|it| said.contains(it)));
    };
    let excepted = |role: &str, days| {
        let expires = chrono::Utc::now() + chrono::TimeDelta::days(days);
        with(exception(role, user(role)), "expires", expires.to_rfc3339().into())
    };
    for name in ["stray", "soon", "lapsed", "agent"] {
        cluster.apply(json!([proxy_role(name), binding(name, name, &[user(name)])]));
    }
    cluster.apply(json!([
        role("logs", &[rule("nodes/metrics", "get")]),
        binding("logs", "logs", &[user("shipper")]),
        policy("all", json!({"exceptions": [excepted("soon", 3), excepted("lapsed", -1)]})),
        policy("guard", json!({"admission": "Warn"})),
        narrowing("narrow", "agent", &["metrics"]),
    ]));
    shows("NewViolation", "stray", &["gives User stray", "User stray holds proxy", "Critical"]);
    shows("ExceptionExpiring", "", &["[soon]"]);
    shows("GuardImpaired", "", &["Admission=False", "admission.enabled"]);
    shows("ViewStale", "", &["ok\n", "starting"]);
    shows("OperatorDown", "", &["Running", "Z\n"]);

    send(
        &cluster,
        &[
            proxied_call("stray", "node-1", "/exec/bank/vault/main"),
            direct_call("stray", "node-1", "proxy", true),
            direct_call("shipper", "node-1", "pods", false),
            direct_call("shipper", "node-1", "proxy", false),
            json!("no event"),
        ],
    );
    shows("ExecSeen", "stray", &["vault", "audit_id", "User stray holds proxy", "system:masters"]);
    shows("PossibleExec", "stray", &["Possible exec: User stray", "User stray holds proxy"]);
    shows("MissingGrant", "logs", &["lacks a grant", "code: MissingGrant", "denied nodes/pods"]);
    shows("AuditFeedSilent", "", &["8443", "audit_requests_total{code=\"200\"}"]);
    shows("AuditEventsLost", "", &["could not be read"]);
    shows("AuditEventsDropped", "", &["Running", "apiserver_audit_event_total"]);

    cluster.await_phase("agent", "Probation");
    cluster.apply(binding("newcomer", "agent", &[user("newcomer")]));
    send(&cluster, &["pods", "proxy"].map(|it| direct_call("agent", "node-1", it, false)));
    shows("UndoWithheld", "agent", &["UndoWithheld", "User newcomer", "--allow-new-holders"]);
    cluster.kubectl("delete clusterrolebinding newcomer").ok();
    cluster.await_event("RoleRestored", "agent");
    shows("NarrowingUndone", "agent", &["agent is restored", "agent annotated"]);
    eventually(|| cluster.events("RoleNarrowed").len(), 2);

    // Without its rights, a new replica never gets a view.
    cluster.kubectl("delete clusterrolebinding kubelet-access").ok();
    cluster.kubectl("delete pods -n kubelet-access --all").ok();
    shows("ViewStale", "", &["is forbidden", "Grant the operator the chart's RBAC"]);
    shows("ExpiryOverdue", "", &["User lapsed", "expired"]);
}
