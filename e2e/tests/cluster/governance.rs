//! `exceptionRules`, temporary access, and the register of a cluster.

use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{
    guard::{ENABLED, await_admission, await_denial},
    narrowing::{self, await_narrowed},
};

const GRANTS: &str = "/apis/kubeletaccess.io/v1alpha1/kubeletaccessgrants";

fn finding(report: &Value, code: &str) -> Value {
    let findings = report["findings"].as_array().unwrap();
    findings
        .iter()
        .find(|it| it["code"] == code)
        .map(|it| it["message"].clone())
        .unwrap_or_default()
}

#[test]
fn an_exception_that_falls_short_is_void_in_the_report_and_in_the_guard_alike() {
    let cluster = Cluster::with_chart(ENABLED);
    let team = |exception: Value| policy("team", json!({"exceptions": [exception]}));
    let bare = with(exception("shell", user("ann")), "roles", json!(["shell", "later"]));
    let shell = labelled(proxy_role("shell"), "tier", "prod");
    cluster.apply(json!([shell, binding("shell", "shell", &[user("ann")]), team(bare.clone())]));
    cluster.apply(policy("guard", json!({"admission": "Deny"})));
    let _operator = cluster.operator();
    await_denial(&cluster, &proxy_role("canary"));
    let again = binding("again", "shell", &[user("ann")]);
    await_admission(&cluster, &again);

    let rules = json!({"need": ["owner", "ticket"], "expireWithin": "48h"});
    let roles = json!({"selector": {"matchLabels": {"tier": "prod"}}});
    cluster.apply(policy("security", json!({"roles": roles, "exceptionRules": rules})));
    assert_eq!(
        finding(&cluster.await_verdict("shell", "Violation"), "ExceptionVoid"),
        "Exception team/shell is void, as policy security requires an owner, a ticket and an expiry within 48h."
    );
    assert_contains(await_denial(&cluster, &again), "exceptionRules");
    let later = labelled(proxy_role("later"), "tier", "prod");
    await_denial(&cluster, &later);
    await_admission(&cluster, &proxy_role("later"));

    let expires = (chrono::Utc::now() + chrono::TimeDelta::hours(47)).format("%FT%TZ").to_string();
    let owned = with(with(bare, "owner", json!("team-ci")), "ticket", json!("OPS-142"));
    cluster.apply(team(with(owned, "expires", json!(expires))));
    cluster.kubectl("wait --for condition=Ready kap/team --timeout 90s").ok();
    // With no second try: that is what Ready promises.
    cluster.apply(json!([again, later]));
    let reason = cluster.await_verdict("shell", "Excepted")["subjects"][0]["reasons"][0].take();
    assert_eq!(
        json!([reason["owner"], reason["ticket"], reason["expires"]]),
        json!(["team-ci", "OPS-142", expires])
    );
    cluster.await_agreement_with_scan();
}

#[test]
fn a_policy_is_not_ready_while_its_exception_cannot_reach_the_guard() {
    let cluster = Cluster::with_chart(ENABLED);
    cluster.apply(json!([proxy_role("shell"), policy("guard", json!({"admission": "Deny"}))]));
    let _operator = cluster.operator();
    let shell = binding("shell", "shell", &[user("ann")]);
    await_denial(&cluster, &shell);

    let rules = cluster.rules("kubelet-access-admission");
    cluster.patch("clusterrole kubelet-access-admission", json!({"rules": []}));
    cluster.apply(policy("team", json!({"exceptions": [exception("shell", user("ann"))]})));
    let ready = until(|| condition(&cluster.get("kap team")["status"], "Ready"), Value::is_object);
    assert_eq!(json!([ready["status"], ready["reason"]]), json!(["False", "WritesFailing"]));
    assert_contains(ready["message"].as_str().unwrap(), "validatingadmissionpolicies");

    cluster.patch("clusterrole kubelet-access-admission", json!({"rules": rules}));
    cluster.kubectl("wait --for condition=Ready kap/team --timeout 90s").ok();
    cluster.apply(shell);
}

#[test]
fn temporary_access_takes_one_step_under_deny_and_a_binding_without_a_grant_is_named() {
    let cluster = Cluster::with_chart(ENABLED);
    let rules = json!({"need": ["owner"], "expireWithin": "8h"});
    cluster.apply(policy("guard", json!({"admission": "Deny", "exceptionRules": rules})));
    let _operator = cluster.operator();
    await_denial(&cluster, &binding("b", "cluster-admin", &[user("ann")]));
    let grant = |flags: &str| cluster.cli(&format!("grant {flags} --justification Outage"));
    for (flags, cause) in [
        ("cluster-admin --user ann --for 1h", "requires an owner"),
        ("cluster-admin --user ann --for 9h --owner sre", "requires an expiry within 8h"),
        ("view --user ann --for 1h --owner sre", "grants no kubelet access"),
    ] {
        assert_contains(grant(flags).refused(), cause);
    }
    assert_eq!(cluster.list("kap").len(), 1);

    let said =
        grant("system:kubelet-api-admin --serviceaccount default:default --for 8h --owner sre")
            .ok();
    assert!(cluster.can_exec("system:serviceaccount:default:default"));
    cluster.shell(said.lines().last().unwrap()).ok();
    eventually(|| cluster.can_exec("system:serviceaccount:default:default"), false);

    // As release 0.2.0 made them: the policy owns the binding, and nothing ends it.
    let expires =
        (chrono::Utc::now() + chrono::TimeDelta::seconds(15)).format("%FT%TZ").to_string();
    let exception = json!({"name": "access", "roles": ["cluster-admin"], "subjects": [user("ann")],
        "subresources": ["proxy", "checkpoint"], "justification": "Outage", "owner": "sre", "expires": expires});
    cluster.apply(policy(
        "temporary",
        json!({"roles": {"names": ["cluster-admin"]}, "exceptions": [exception]}),
    ));
    let owners = json!([{"apiVersion": "kubeletaccess.io/v1alpha1", "kind": "KubeletAccessPolicy",
        "name": "temporary", "uid": cluster.get("kap temporary")["metadata"]["uid"]}]);
    cluster.await_policies();
    cluster.apply(with(
        binding("temporary", "cluster-admin", &[user("ann")]),
        "metadata.ownerReferences",
        owners,
    ));
    assert!(cluster.can_exec("ann") && cluster.events("ViolationFound").is_empty());
    let advice = "delete ClusterRoleBinding temporary.";
    cluster.await_event("ExceptionExpired", advice);
    cluster.await_event("ViolationFound", advice);
    let report = cluster.await_verdict("cluster-admin", "Violation");
    assert_contains(&report["recommendation"]["advice"], advice);
    let plan = cluster.cli("plan -o json").json();
    assert_eq!(plan["items"][0]["action"], "Unbind");
    let steps = plan["items"][0]["steps"].as_array().unwrap();
    steps.iter().filter_map(|it| it["command"].as_str()).for_each(|it| _ = cluster.shell(it).ok());
    cluster.await_verdict("cluster-admin", "System");
}

#[test]
fn temporary_access_ends_by_itself_and_a_stolen_token_can_neither_hasten_nor_stop_that() {
    let cluster = Cluster::with_chart("");
    let grant = |user: &str, length: &str| {
        let said = cluster
            .cli(&format!(
                "grant cluster-admin --user {user} --for {length} --justification Outage"
            ))
            .ok();
        assert_contains(&said, "If no operator is running then, it ends when one returns");
        said.split_whitespace().last().unwrap().to_owned()
    };
    let (live, overdue) = (grant("lea", "1h"), grant("otto", "1s"));
    let kubeconfig = cluster.kubeconfig_of("kubelet-access", "kubelet-access");
    let thief = |args: &str, stdin: Value| {
        cluster.kubectl_with(&format!("--kubeconfig {kubeconfig} {args}"), stdin)
    };
    let token = cluster.token("kubelet-access", "kubelet-access");
    let stamp = |name: &str, mut patch: Value| {
        patch["status"] = json!({"endingAt": chrono::Utc::now() + chrono::TimeDelta::days(1)});
        // kubectl would read the status first, which the token may not.
        let mut curl = cluster.command("curl");
        curl.args([
            "-fsS",
            "--retry",
            "10",
            "-X",
            "PATCH",
            "-H",
            "Content-Type: application/merge-patch+json",
            "-d",
            "@-",
        ]);
        curl.args(["--oauth2-bearer", &token, "--cacert"]).arg(cluster.path("ca.crt"));
        run(curl.arg(format!("{}{GRANTS}/{name}/status", cluster.server())), &patch.to_string())
            .ok();
    };
    let delete = |name: &str, flags: &str| {
        thief(&format!("delete kubeletaccessgrant {name} {flags}"), Value::Null)
    };
    until(
        || delete(&live, "--dry-run=server").stderr,
        |it| it.contains("only after it has expired"),
    );
    let late = json!({"manager": "m", "operation": "Update", "apiVersion": "kubeletaccess.io/v1alpha1",
        "subresource": "status", "time": "2100-01-01T00:00:00Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {}}});
    for patch in [
        json!({"metadata": {"managedFields": [late]}}),
        json!({"spec": {"expires": "2000-01-01T00:00:00Z"}}),
    ] {
        stamp(&live, patch);
        assert_contains(delete(&live, "").refused(), "only after it has expired");
    }
    let orphan = || {
        stamp(&overdue, json!({}));
        delete(&overdue, "--cascade=orphan").refused()
    };
    until(orphan, |refusal| refusal.contains("only together with its binding"));
    let path = format!("{GRANTS}/{overdue}");
    assert_contains(
        thief(&format!("delete --raw {path} -f -"), json!({"orphanDependents": true})).refused(),
        "kubelet-access-grants",
    );

    assert!(cluster.can_exec("otto"));
    let _operator = cluster.operator();
    eventually(|| cluster.can_exec("otto"), false);
    cluster.await_verdict("cluster-admin", "Excepted");

    let name = grant("ann", "6s");
    let expires = cluster.get(&format!("kubeletaccessgrant {name}"))["spec"]["expires"].take();
    let expires: chrono::DateTime<chrono::Utc> = serde_json::from_value(expires).unwrap();
    eventually(|| cluster.can_exec("ann"), false);
    let delay = chrono::Utc::now() - expires;
    println!("the access ended {} ms after its time", delay.num_milliseconds());
    assert!((0..10_000).contains(&delay.num_milliseconds()), "{delay}");
    cluster.await_event("GrantEnded", &name);
    eventually(
        || cluster.get(&format!("kap {name}"))["status"]["expiredExceptions"].take(),
        json!(["access"]),
    );
    assert!(!cluster.events("ViolationFound").concat().contains("User ann"));
    assert!(cluster.can_exec("lea"));

    // No access outlives its record, or the operator that was to end it.
    cluster.kubectl(&format!("delete kap {live}")).ok();
    eventually(|| cluster.can_exec("lea"), false);
    grant("una", "1h");
    cluster.helm("uninstall kubelet-access -n kubelet-access").ok();
    eventually(|| cluster.can_exec("una"), false);
}

#[test]
fn the_operator_is_no_route_to_exec_for_as_long_as_its_restraint_denies() {
    let cluster = Cluster::with_chart(narrowing::ENABLED);
    cluster.apply(holder("agent", &[rule("nodes/proxy", "get")]));
    let _operator = cluster.operator();
    let names_it = |report: Value| report["reachedBy"].to_string().contains("kubelet-access");
    assert!(!names_it(cluster.await_verdict("agent", "Violation")));
    cluster.await_agreement_with_scan();

    let binding = "validatingadmissionpolicybinding kubelet-access-restraint";
    cluster.patch(binding, json!({"spec": {"validationActions": ["Warn"]}}));
    eventually(|| names_it(cluster.report("agent")), true);
    cluster.await_agreement_with_scan();
}

#[test]
fn the_register_has_the_last_use_and_the_narrowed_roles() {
    let cluster = Cluster::with_chart("--set narrowing.enabled=true,audit.enabled=true");
    for name in ["busy", "idle", "agent"] {
        cluster.apply(json!([proxy_role(name), binding(name, name, &[user(name)])]));
    }
    cluster.apply(narrowing("narrow", "agent", &["metrics"]));
    let address = free_address();
    let operator = cluster.spawn_operator(&cluster.receiver_flags(&address));
    operator.await_ready();
    cluster.send_audit_events(&address, &[proxied_call("busy", "n1", "/exec/a/b/c")]);
    await_narrowed(&cluster, "agent");

    let last_use = |register: &Value, name: &str| {
        let mut rows = register["holders"].as_array().unwrap().iter();
        rows.find(|it| it["subject"]["name"] == name).unwrap()["lastUse"].clone()
    };
    let register =
        until(|| cluster.cli("register -o json").json(), |it| last_use(it, "busy").is_string());
    assert_eq!(last_use(&register, "idle"), Value::Null);
    assert_eq!(register["totals"]["violations"], 2);
    let narrowed = &register["narrowed"][0];
    assert_eq!(json!([narrowed["role"], narrowed["grant"]]), json!(["agent", ["metrics"]]));
    assert_eq!(narrowed["since"], cluster.await_phase("agent", "Probation")["narrowing"]["since"]);
    assert_contains(cluster.cli("register").stdout, "not seen");
}
