use chrono::TimeDelta;
use kubelet_access_api::{Phase, RoleRef};
use kubelet_access_engine::{Index, Kind, Object, Restoration, StepKind, restore};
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
fn the_record_is_written_in_its_released_form() {
    let objects = [
        role("r", &[rule("nodes/proxy nodes", "get")]),
        bind("r", "User u"),
        wish("a", json!({"mode": "DryRun", "grant": ["stats"], "probation": "5m"})),
        wish("b", json!({"mode": "Apply", "allowUnverified": true})),
    ];
    let patch = index(&objects).assess(&RoleRef::cluster_role("r"), now()).step.unwrap().patch;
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
fn probation_ends_by_the_clock_or_by_a_failure() {
    let at = |seconds| now() + TimeDelta::seconds(seconds);
    let pod = |started, ready: &str, since, crashed: Option<i64>| {
        let last = crashed.map(|seconds| json!({"exitCode": 1, "finishedAt": at(seconds)}));
        let status = json!({"startTime": at(started), "containerStatuses": [{"lastState": {"terminated": last}}],
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": at(since)}]});
        with(workload("Pod", "p", json!({"serviceAccountName": "a"})), "status", status)
    };
    for (pod, kind, due) in [
        (pod(-900, "True", -900, Some(-800)), StepKind::EndProbation, 3600),
        (pod(-900, "True", 70, Some(60)), StepKind::Undo, 60),
        (pod(-900, "False", 60, None), StepKind::Undo, 70),
        (pod(60, "False", 60, None), StepKind::Undo, 240),
        (pod(3590, "False", 3590, None), StepKind::EndProbation, 3600),
        (
            with(pod(-900, "False", 60, None), "metadata.deletionTimestamp", json!(at(60))),
            StepKind::EndProbation,
            3600,
        ),
    ] {
        let assessment = index(&[narrowed(), bind("r", "ServiceAccount ns/a"), pod.clone()])
            .assess(&RoleRef::cluster_role("r"), at(100));
        assert_eq!(
            assessment.step.map(|step| (step.kind, step.due)),
            Some((kind, at(due))),
            "{pod}"
        );
        assert_eq!(
            assessment.evaluation.unwrap().status.narrowing.unwrap().phase,
            Phase::Probation
        );
    }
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
