//! An undo is never a grant, and happens when it should.

use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{
    guard::{await_admission, await_denial, rehearse},
    narrowing::{ENABLED, await_narrowed, has_proxy},
};

const VIEW: &str = "rbac.authorization.k8s.io/aggregate-to-view";

fn username(account: &str) -> String {
    format!("system:serviceaccount:default:{account}")
}

/// Gives each name a role and a holder, and waits until all are in probation.
fn narrow<'a>(cluster: &'a Cluster, names: &[&str]) -> Operator<'a> {
    names.iter().for_each(|name| cluster.apply(holder(name, &[rule("nodes/proxy", "get")])));
    cluster.apply(with(narrowing("all", "", &["metrics"]), "spec.roles.names", json!(names)));
    let operator = cluster.operator();
    names.iter().for_each(|name| await_narrowed(cluster, name));
    operator
}

/// `mallory` may write roles, bindings and pods, and holds what is left of a narrowed role.
pub fn create_as_mallory(cluster: &Cluster, objects: Value) {
    let mut writes = rule("clusterroles clusterrolebindings", "get create patch delete");
    writes["apiGroups"] = json!(["rbac.authorization.k8s.io"]);
    let rules = [writes, rule("serviceaccounts pods", "create"), rule("nodes/metrics", "get")];
    cluster
        .apply(json!([role("mallory", &rules), binding("mallory", "mallory", &[user("mallory")])]));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    cluster.kubectl_with("create --as mallory -f -", list).ok();
}

fn with_record(name: &str, rules: &[Value], annotations: &Value) -> Value {
    with(holder(name, rules), "1.metadata.annotations", annotations.clone())
}

#[test]
fn a_record_that_the_operator_did_not_write_grants_nothing() {
    let cluster = Cluster::control_plane();
    let forged = json!({
        "kubeletaccess.io/narrowing": "Probation",
        "kubeletaccess.io/removed-rules":
            "{\"apiGroups\":[\"\"],\"resources\":[\"nodes/proxy\"],\"resourceNames\":[],\"verbs\":[\"get\"]}\n",
        "kubeletaccess.io/narrowing-details": r#"{"since":"2020-01-01T00:00:00Z","until":"2120-01-01T00:00:00Z"}"#,
    });
    create_as_mallory(&cluster, with_record("early", &[], &forged));
    cluster.install(ENABLED);
    let _operator = narrow(&cluster, &["honest", "again", "altered", "model"]);

    let record =
        |name: &str| cluster.get(&format!("clusterrole {name}"))["metadata"]["annotations"].take();
    let metrics = [rule("nodes/metrics", "get")];
    create_as_mallory(&cluster, with_record("late", &[], &forged));
    create_as_mallory(&cluster, with_record("copy", &metrics, &record("honest")));
    let again = with_record("again", &metrics, &record("again"))[1].take();
    cluster.kubectl("delete clusterrole again --as mallory").ok();
    create_as_mallory(&cluster, json!([again]));
    let details = "kubeletaccess.io/narrowing-details";
    let older_form = json!({"metadata": {"annotations": {details: forged[details]}}});
    cluster.patch("clusterrole altered --as mallory", older_form);

    let forgeries = ["early", "late", "copy", "again", "altered"];
    for name in forgeries.into_iter().chain(["honest"]) {
        cluster.crash_pod_of(name, 0);
    }
    cluster.await_phase("honest", "Restored");
    for name in forgeries {
        assert!(!cluster.can_exec(&username(name)), "{name}");
        let note = cluster.await_event("UndoWithheld", &format!("ClusterRole {name} "));
        assert_contains(note, "no receipt");
        assert!(!has_proxy(&cluster, name), "{name}");
    }
    cluster.await_event("RecordUnproven", "ClusterRole early ");
    assert_eq!(cluster.events("RoleNarrowed").len(), 4);

    // The digests of former holders have no key, so a forger can list itself under the role's own UID.
    let mut lookalike = record("model");
    lookalike["kubeletaccess.io/narrowing"] = "Narrowed".into();
    let uid = |name: &str| {
        cluster.get(&format!("clusterrole {name}"))["metadata"]["uid"].as_str().unwrap().to_owned()
    };
    create_as_mallory(
        &cluster,
        json!([
            role("lookalike", &metrics),
            binding("lookalike", "lookalike", &[account("model")])
        ]),
    );
    let lookalike = lookalike.to_string().replace(&uid("model"), &uid("lookalike"));
    let annotations = json!({"metadata": {"annotations": lookalike.parse::<Value>().unwrap()}});
    cluster.patch("clusterrole lookalike --as mallory", annotations);
    let status = cluster.await_phase("lookalike", "Unproven")["narrowing"].take();
    assert_eq!(
        json!([status["unproven"], status["newHolders"]]),
        json!([true, [account("model")]])
    );
    cluster.await_event("RecordUnproven", "ClusterRole lookalike ");
    for (name, why) in [
        ("late", "no receipt"),
        ("lookalike", "no receipt"),
        ("copy", "another role"),
        ("again", "created again"),
        ("altered", "changed"),
    ] {
        let ran = cluster.cli(&format!("restore {name}"));
        assert_contains(&ran.stdout, "who may never have had it:\n  ServiceAccount default/");
        assert_contains(ran.refused(), why);
        assert!(!has_proxy(&cluster, name), "{name}");
    }
    let receipt = json!({"apiVersion": "kubeletaccess.io/v1alpha1", "kind": "KubeletAccessReceipt",
        "metadata": {"name": "mine"}, "spec": {"role": "late"}});
    assert_contains(
        cluster.kubectl_with("create --as mallory -f -", receipt).refused(),
        "forbidden",
    );
    // The first role called `again` took its receipt with it.
    eventually(|| cluster.list("kubeletaccessreceipts").len(), 3);
}

#[test]
fn an_undo_never_reaches_a_new_holder() {
    let cluster = Cluster::with_chart(ENABLED);
    cluster.apply(binding("viewers", "view", &[user("eve")]));
    let ways = ["bound", "added", "labelled"];
    let _operator = narrow(&cluster, &[&ways[..], &["honest"]].concat());
    create_as_mallory(&cluster, json!([binding("eve", "bound", &[user("eve")])]));
    let subjects = json!({"subjects": [account("added"), user("eve")]});
    cluster.patch("clusterrolebinding added --as mallory", subjects);
    cluster.kubectl(&format!("label clusterrole labelled {VIEW}=true --as mallory")).ok();

    ways.into_iter().chain(["honest"]).for_each(|name| cluster.crash_pod_of(name, 0));
    cluster.await_phase("honest", "Restored");
    assert!(!cluster.can_exec("eve"));
    for name in ways {
        let note = cluster.await_event("UndoWithheld", &format!("ClusterRole {name} "));
        assert_contains(note, "would give nodes/proxy to User eve");
        for flag in ["", "--dry-run"] {
            let ran = cluster.cli(&format!("restore {name} {flag}"));
            assert_contains(
                &ran.stdout,
                &format!("back to these:\n  ServiceAccount default/{name}\n"),
            );
            assert_contains(&ran.stdout, "who did not have it:\n  User eve\n");
            assert_eq!(ran.code, 2);
            assert_contains(ran.stderr, "Unbind them, or pass --allow-new-holders");
        }
    }
    let status = cluster.report("bound")["narrowing"].take();
    assert_eq!(
        (&status["newHolders"], &status["undoWithheld"]),
        (&json!([user("eve")]), &json!(true))
    );
    cluster.await_agreement_with_scan();
    cluster.cli("restore added --allow-new-holders --dry-run").ok();

    // Both ways forward.
    cluster.kubectl("delete clusterrolebinding eve").ok();
    assert_eq!(cluster.await_phase("bound", "Restored")["narrowing"]["automatic"], true);
    assert!(cluster.can_exec(&username("bound")) && !cluster.can_exec("eve"));
    cluster.cli("restore added --allow-new-holders").ok();
    assert!(cluster.can_exec("eve"));
    assert_eq!(cluster.events("UndoWithheld").len(), 3);
}

#[test]
fn a_restore_that_cannot_list_the_holders_needs_the_flag() {
    let cluster = Cluster::with_chart(ENABLED);
    narrow(&cluster, &["agent"]).stop();
    let mut edits = rule("clusterroles", "get patch escalate");
    edits["apiGroups"] = json!(["rbac.authorization.k8s.io"]);
    cluster.apply(holder("helper", &[edits]));
    let restore =
        format!("restore agent --kubeconfig {}", cluster.kubeconfig_of("default", "helper"));
    assert_contains(cluster.cli(&restore).refused(), "cannot tell who gets nodes/proxy");
    assert!(!has_proxy(&cluster, "agent"));
    cluster.cli(&format!("{restore} --allow-new-holders")).ok();
    assert!(has_proxy(&cluster, "agent"));
}

#[test]
fn the_guard_treats_a_role_in_probation_as_having_its_old_access() {
    let cluster = Cluster::with_chart(&format!("{ENABLED},admission.enabled=true"));
    cluster.apply(json!([aggregate("all"), policy("deny", json!({"admission": "Deny"}))]));
    cluster.apply(with(
        holder("agent", &[]),
        "1.metadata.labels",
        json!({"feeds": "all", "team": "a"}),
    ));
    cluster.patch("clusterrole agent", json!({"rules": [rule("nodes/proxy", "get")]}));
    cluster.apply(narrowing("narrow", "agent", &["metrics"]));
    let _operator = cluster.operator();
    await_narrowed(&cluster, "agent");

    // Once this exception counts, the guard has seen the narrowing too.
    let exceptions = json!([exception("later", user("u"))]);
    cluster.patch("kap deny", json!({"spec": {"exceptions": exceptions}}));
    await_admission(&cluster, &proxy_role("later"));
    for role in ["agent", "all"] {
        let refusal = rehearse(&cluster, &binding("eve", role, &[user("eve")])).refused();
        assert_contains(refusal, "in probation an undo may give that back");
    }
    let label = format!("label clusterrole agent {VIEW}=true --dry-run=server");
    assert_contains(cluster.kubectl(&label).refused(), "would add nodes/proxy");
    let selector = json!([{"matchLabels": {"team": "a"}}]);
    await_denial(
        &cluster,
        &with(aggregate("new"), "aggregationRule.clusterRoleSelectors", selector),
    );
    let spoil = "annotate clusterrole agent --overwrite kubeletaccess.io/narrowing-details={}";
    assert_contains(cluster.kubectl(spoil).refused(), "record of a narrowing");
    cluster.kubectl("label clusterrole agent unrelated=yes").ok();

    cluster.crash_pod_of("agent", 0);
    cluster.await_phase("agent", "Restored");
}

#[test]
fn an_edit_of_the_role_keeps_the_undo_or_says_that_it_is_lost() {
    let cluster = Cluster::with_chart(ENABLED);
    let names = ["by-itself", "by-hand", "rewritten", "stripped", "unstaged", "deleted"];
    let _operator = narrow(&cluster, &names);
    let widened = rule("nodes/metrics", "get list");
    for name in ["by-itself", "by-hand"] {
        cluster.patch(&format!("clusterrole {name}"), json!({"rules": [widened]}));
    }
    cluster.crash_pod_of("by-itself", 0);
    cluster.await_phase("by-itself", "Restored");
    cluster.cli("restore by-hand").ok();
    for name in ["by-itself", "by-hand"] {
        assert_eq!(cluster.rules(name), json!([rule("nodes/proxy", "get"), widened]));
    }

    cluster.kubectl("delete clusterrole deleted").ok();
    cluster.patch("clusterrole rewritten", json!({"rules": [rule("pods", "get")]}));
    cluster.patch("clusterrole stripped", json!({"metadata": {"annotations": null}}));
    cluster.kubectl("annotate clusterrole unstaged kubeletaccess.io/narrowing-").ok();
    assert_contains(
        cluster.await_event("RecordDropped", "rewritten"),
        r#""resources":["nodes/proxy"]"#,
    );
    cluster.await_event("RecordDropped", "stripped has lost the record");
    cluster.await_event("RecordDropped", "unstaged");
    eventually(
        || cluster.get("clusterrole unstaged")["metadata"]["annotations"].take(),
        Value::Null,
    );
    assert_eq!(cluster.events("RecordDropped").len(), 3);
}

#[test]
fn a_crash_counts_whatever_time_its_node_has() {
    let cluster = Cluster::with_chart(ENABLED);
    let _operator = narrow(&cluster, &["ahead", "behind"]);
    for (name, minutes) in [("ahead", 5), ("behind", -5)] {
        cluster.crash_pod_of(name, minutes);
        cluster.await_phase(name, "Restored");
    }
}

#[test]
fn an_undo_goes_ahead_while_the_restraint_cannot_be_read() {
    let cluster = Cluster::with_chart(ENABLED);
    let operator = narrow(&cluster, &["agent"]);
    let mut rules = cluster.rules("kubelet-access").as_array().unwrap().clone();
    rules.retain(|rule| rule["apiGroups"][0] != "admissionregistration.k8s.io");
    cluster.patch("clusterrole kubelet-access", json!({"rules": rules}));
    operator.await_log("cannot read the restraint");
    cluster.crash_pod_of("agent", 0);
    until(|| has_proxy(&cluster, "agent"), |has_proxy| *has_proxy);
}

#[test]
fn an_undo_goes_ahead_while_the_rules_cannot_be_released() {
    let cluster = Cluster::with_chart(ENABLED);
    cluster.apply(holder("agent", &[rule("nodes/proxy", "get")]));
    let group = "admissionregistration.k8s.io/v1";
    let updates = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["clusterroles"], "operations": ["UPDATE"]});
    cluster.apply(json!([
        {"apiVersion": group, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "no-release"},
            "spec": {"matchConstraints": {"resourceRules": [updates]}, "validations": [{"expression":
                "request.dryRun || object.metadata.name != 'agent' || object.rules != oldObject.rules"}]}},
        {"apiVersion": group, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "no-release"},
            "spec": {"policyName": "no-release", "validationActions": ["Deny"]}},
        narrowing("all", "agent", &["metrics"]),
    ]));
    let operator = cluster.operator();
    operator.await_log("no-release");
    cluster.crash_pod_of("agent", 0);
    cluster.await_phase("agent", "Restored");
}

#[test]
fn the_api_servers_own_role_is_not_narrowed_with_the_feed_off() {
    let cluster = Cluster::with_chart(&format!("{ENABLED},audit.apiServerUsers={{unusual}}"));
    let users = ["kube-apiserver-kubelet-client", "apiserver-kubelet-client", "unusual"];
    for name in users.into_iter().chain(["agent"]) {
        let role = format!("x-{name}");
        cluster.apply(json!([proxy_role(&role), binding(&role, &role, &[user(name)])]));
    }
    cluster.apply(narrowing("all", "x-*", &["metrics"]));
    let operator = cluster.spawn_operator("--api-server-user=unusual");
    operator.await_ready();
    await_narrowed(&cluster, "x-agent");
    for name in users {
        assert!(cluster.can_exec(name), "{name}");
        let report = cluster.await_phase(&format!("x-{name}"), "Refused");
        assert_contains(&report["narrowing"]["message"], "is the API server");
    }
    assert_contains(
        cluster.get("deployment kubelet-access -n kubelet-access"),
        "--api-server-user=unusual",
    );
}

#[test]
fn no_managed_fields_hide_a_role_or_hold_up_its_undo() {
    let cluster = Cluster::with_chart(ENABLED);
    let claim = |manager: String, fields: Value| json!({"manager": manager, "operation": "Update", "apiVersion": RBAC, "fieldsType": "FieldsV1", "fieldsV1": fields});
    let deep = (0..200).fold(json!({}), |inner, _| json!({"f:a": inner}));
    // The API server merges the oldest of more than ten updaters.
    let crowd = (0..9).map(|index| claim(format!("m{index}"), json!({format!("f:x{index}"): {}})));
    for (name, claims) in
        [("x-deep", json!([claim("m".into(), deep)])), ("x-crowded", crowd.collect())]
    {
        let objects = holder(name, &[rule("nodes/proxy", "get")]);
        let objects = with(objects, "1.metadata.managedFields", claims);
        objects.as_array().unwrap().iter().for_each(|object| cluster.create(object));
    }
    let _operator = cluster.operator();
    cluster.await_verdict("x-deep", "Violation");
    cluster.apply(narrowing("all", "x-*", &["metrics"]));
    for name in ["x-deep", "x-crowded"] {
        cluster.await_phase(name, "Probation");
        cluster.crash_pod_of(name, 0);
        cluster.await_phase(name, "Restored");
    }
}
