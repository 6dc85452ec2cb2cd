//! The guard fits into one object, whatever the cluster holds. What it refuses is tested on a cluster.

use kubelet_access_engine::{Guard, GuardPolicy};
use serde_json::{Value, json};

use crate::support::*;

fn guard(kind: Guard, objects: &[Value]) -> GuardPolicy {
    let deny = policy("deny", json!({"admission": "Deny"}));
    let guard = index(&[objects, &[deny]].concat()).guard_policy(kind, &[], now());
    let mut bytes = 0;
    for variable in guard.spec["variables"].as_array().unwrap() {
        let [name, expression] = ["name", "expression"].map(|it| variable[it].as_str().unwrap());
        assert!(expression.len() < 100_000, "{name}");
        assert!(expression.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')), "{name}");
        bytes += name.len() + expression.len() + 10;
    }
    assert!(bytes < 1500 << 10, "{bytes}");
    guard
}

fn excepting(role: &str, subjects: impl Iterator<Item = String>, paths: &[&str]) -> Value {
    let subjects: Value = subjects.map(|text| subject(&text)).collect();
    let policy = with(except(role, "User u", "proxy"), "spec.exceptions.0.subjects", subjects);
    with(with(policy, "spec.exceptions.0.paths", json!(paths)), "metadata.name", json!(role))
}

#[test]
fn ten_thousand_roles_or_excepted_subjects_fit_exactly() {
    let roles =
        (0..10_000).map(|it| proxy_role(&format!("release-{it}-kube-prometheus-stack-prometheus")));
    assert_eq!(guard(Guard::Deny, &Vec::from_iter(roles)).inexact_for, None);
    let subjects = (0..10_000).map(|it| format!("ServiceAccount team-{it}/build-runner"));
    let objects = [proxy_role("r"), excepting("r", subjects, &["/metrics"])];
    assert_eq!([Guard::Deny, Guard::Paths].map(|it| guard(it, &objects).inexact_for), [None, None]);
}

#[test]
fn nothing_from_a_binding_reaches_it() {
    let with_viewer =
        |who: &str| guard(Guard::Deny, &[bind("view", who), bind("cluster-admin", who)]);
    assert_eq!(with_viewer(&format!("User \u{7f}{}", "x".repeat(100_000))), with_viewer("Group g"));
}

#[test]
fn a_role_with_too_many_excepted_subjects_costs_another_role_none() {
    let crowd = (0..20_000).map(|it| format!("User a{it:060}"));
    let objects = [
        excepting("crowded", crowd, &[]),
        excepting("modest", [format!("User {}", "z".repeat(200))].into_iter(), &[]),
    ];
    assert_eq!(guard(Guard::Deny, &objects).inexact_for.as_deref(), Some("ClusterRole crowded"));
}

#[test]
fn it_fits_when_every_table_overflows_at_once() {
    let mut objects = Vec::new();
    for index in 0..40 {
        let name = |kind: &str| format!("{kind}{index}{}", "é".repeat(7000));
        let labels = (0..100).map(|it| (format!("{index}-{it:060}"), json!("v".repeat(60))));
        objects.extend([
            with(proxy_role(&name("role")), "metadata.labels", labels.collect()),
            with(aggregate("all"), "metadata.name", json!(name("aggregate"))),
            excepting(&name("excepted"), [format!("User {}", name("user"))].into_iter(), &["/a"]),
        ]);
    }
    for kind in [Guard::Deny, Guard::Paths] {
        assert!(guard(kind, &objects).inexact_for.is_some());
    }
}
