use chrono::TimeDelta;
use kubelet_access_api::{Phase, RoleRef};
use kubelet_access_engine::{
    Index, Kind, Object, Restoration, StepKind, release_rules_in, restore,
};
use serde_json::{Value, json};

use crate::support::*;

/// A role as release 0.1 leaves it. Every later release must be able to undo this.
fn narrowed() -> Value {
    let annotations = json!({
        "kubeletaccess.io/narrowing": "Probation",
        "kubeletaccess.io/removed-rules":
            "{\"apiGroups\":[\"\"],\"resources\":[\"nodes/proxy\"],\"resourceNames\":[],\"verbs\":[\"get\"]}\n",
        "kubeletaccess.io/added-rules":
            "{\"apiGroups\":[\"\"],\"resources\":[\"nodes/stats\"],\"resourceNames\":[],\"verbs\":[\"get\"]}\n",
        "kubeletaccess.io/narrowing-details":
            r#"{"places":[{"resource":0,"rule":0}],"rounds":1,"since":"2027-01-01T00:00:00Z","until":"2027-01-01T01:00:00Z","unverified":true}"#,
    });
    with(
        role("r", &[rule("nodes", "get"), rule("nodes/stats", "get")]),
        "metadata.annotations",
        annotations,
    )
}

fn wish(name: &str, narrowing: Value) -> Value {
    policy(name, json!({"roles": {"names": ["r"]}, "narrowing": narrowing}))
}

#[test]
fn the_record_keeps_all_of_its_released_form() {
    let objects = [
        role("r", &[rule("nodes/proxy nodes", "get")]),
        bind("r", "User u"),
        wish("a", json!({"mode": "DryRun", "grant": ["stats"], "probation": "5m"})),
        wish("b", json!({"mode": "Apply", "allowUnverified": true})),
    ];
    let mut patch = index(&objects).assess(&RoleRef::cluster_role("r"), now()).step.unwrap().patch;
    let text = &mut patch["metadata"]["annotations"]["kubeletaccess.io/narrowing-details"];
    let mut details: Value = text.as_str().unwrap().parse().unwrap();
    for added_since in ["earlierCrashes", "formerHolders"] {
        details.as_object_mut().unwrap().remove(added_since).unwrap();
    }
    *text = details.to_string().into();
    patch["metadata"]["annotations"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    assert_eq!(patch["rules"], narrowed()["rules"]);
    assert_eq!(patch["metadata"]["annotations"], narrowed()["metadata"]["annotations"]);
}

#[test]
fn a_record_is_replayed_only_while_it_fits() {
    let restored =
        |rules: Value| match restore(&with(narrowed(), "rules", rules).to_string(), now()).unwrap()
        {
            Restoration::Undo(patch) => patch["rules"].clone(),
            Restoration::Pause(patch) | Restoration::Drop(patch) => {
                json!(patch.get("rules").is_some())
            }
            other => panic!("{other:?}"),
        };
    let (original, stats) = (rule("nodes/proxy nodes", "get"), rule("nodes/stats", "get"));
    let extended = rule("nodes/stats nodes/pods", "get");
    assert_eq!(restored(narrowed()["rules"].take()), json!([original]));
    assert_eq!(restored(json!([rule("nodes", "get"), extended])), json!([original, extended]));
    assert_eq!(
        restored(json!([rule("nodes", "list"), stats])),
        json!([rule("nodes/proxy", "get"), rule("nodes", "list")])
    );
    assert_eq!(restored(json!([rule("nodes", "get")])), false);
    assert_eq!(restored(json!([original])), false);
}

#[test]
fn a_record_that_would_grant_more_than_proxy_is_never_replayed() {
    let forged = narrowed().to_string().replace("nodes/proxy", "secrets");
    assert!(matches!(restore(&forged, now()).unwrap(), Restoration::Drop(_)));
}

#[test]
fn a_released_record_is_watched_but_undone_only_by_hand() {
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses":
        [{"lastState": {"terminated": {"exitCode": 1, "finishedAt": now() + TimeDelta::seconds(60)}}}]});
    let pod = with(workload("Pod", "p", json!({"serviceAccountName": "a"})), "status", status);
    let mut index = index(&[narrowed(), bind("r", "ServiceAccount ns/a"), pod]);
    index.set_receipts(Vec::new());
    let assessment = index.assess(&RoleRef::cluster_role("r"), now() + TimeDelta::seconds(100));
    let step = assessment.step.unwrap();
    assert_eq!((step.kind, step.due), (StepKind::EndProbation, now() + TimeDelta::hours(1)));
    let status = assessment.evaluation.unwrap().status.narrowing.unwrap();
    assert!(status.phase == Phase::Probation && status.unproven && status.undo_withheld);
    let gains = index.gains("r");
    assert_eq!((strings(gains.new), gains.returning), (strings(["ServiceAccount ns/a"]), vec![]));
}

#[test]
fn the_api_servers_own_role_is_never_narrowed() {
    let apply = wish("a", json!({"mode": "Apply", "grant": ["stats"], "allowUnverified": true}));
    for (user, is_narrowed) in [
        ("kube-apiserver-kubelet-client", false),
        ("apiserver-kubelet-client", false),
        ("named-by-the-admin", false),
        ("anyone-else", true),
    ] {
        let mut index =
            index(&[proxy_role("r"), bind("r", &format!("User {user}")), apply.clone()]);
        index.set_api_server_users(&["named-by-the-admin".into()]);
        let step = index.assess(&RoleRef::cluster_role("r"), now()).step;
        assert_eq!(step.is_some(), is_narrowed, "{user}");
    }
}

#[test]
fn no_depth_of_managed_fields_hides_a_role_or_keeps_its_rules_claimed() {
    let deep = format!("{}{{}}{}", r#"{"f:a":"#.repeat(500), "}".repeat(500));
    let claims = json!([{"manager": "m", "fieldsV1": "DEEP"},
        {"manager": "kubelet-access", "fieldsV1": {"f:rules": {}, "f:metadata": "DEEP"}}]);
    let json = with(proxy_role("r"), "metadata.managedFields", claims).to_string();
    let json = json.replace("\"DEEP\"", &deep);
    let index = Index::from_manifests([Object::decode(Kind::ClusterRole, &json, "").unwrap()]);
    assert!(index.evaluate(&RoleRef::cluster_role("r"), now()).unwrap().status.can_exec);
    let patch = release_rules_in(&json).unwrap().to_string();
    assert!(!patch.contains("f:rules") && patch.matches(&deep).count() == 2);
}

#[test]
fn an_invalid_policy_blocks_the_roles_that_it_may_select() {
    let apply = wish("a", json!({"mode": "Apply", "grant": ["stats"], "allowUnverified": true}));
    let objects = [feeding(proxy_role("r"), "all"), aggregate("all"), bind("r", "User u"), apply];
    let bad_selector = json!({"matchLabels": {"not a key": "x"}});
    for (roles, is_blocked) in [
        (Value::Null, true),
        (json!("r"), true),
        (json!({"names": ["r*"]}), true),
        (json!({"names": ["all"]}), true),
        (json!({"names": ["other"]}), false),
        (json!({"names": []}), true),
        (json!({"selector": {"matchLabels": {"team": "other"}}}), false),
        (json!({"selector": bad_selector}), true),
        (json!({"names": ["other"], "selector": bad_selector}), false),
    ] {
        let json = policy("bad", json!({"roles": roles, "suspend": "yes"})).to_string();
        let (mut index, invalid) = (index(&objects), Object::invalid_policy("bad", &json));
        let has_step =
            |index: &Index| index.assess(&RoleRef::cluster_role("r"), now()).step.is_some();
        index.insert(invalid);
        assert_eq!(has_step(&index), !is_blocked, "{roles}");
        index.retain(Kind::KubeletAccessPolicy, |key| key.name != "bad");
        assert!(has_step(&index), "{roles}");
    }
}
