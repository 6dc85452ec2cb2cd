//! When evidence that was gathered before an upgrade still counts.

use chrono::TimeDelta;
use kubelet_access_api::RoleRef;
use kubelet_access_engine::{Evidence, Index, StepKind};
use serde_json::{Value, json};

use crate::{
    evidence::{answered, reviews},
    support::*,
};

const USER: &str = "system:serviceaccount:ns:a";

fn source(version: u32) -> Value {
    with(
        proxy_role("r"),
        "metadata",
        json!({"name": "r", "uid": "u1", "resourceVersion": version.to_string()}),
    )
}

fn newcomer(version: u32) -> Value {
    with(bind("r", "User newcomer"), "metadata.resourceVersion", json!(version.to_string()))
}

fn runs(image: &str) -> Value {
    workload(
        "Deployment",
        "d",
        json!({"serviceAccountName": "a", "containers": [{"name": "c", "image": image}]}),
    )
}

fn learning(observe_for: &str) -> Value {
    policy("p", json!({"narrowing": {"mode": "Apply", "observeFor": observe_for}}))
}

/// Takes the next step at `second`, with a feed that has been live until then, and says which it was.
fn step(index: &mut Index, second: i64, news: &Evidence) -> Option<StepKind> {
    let mut evidence = reviews("other", "stats", &[-60..0, 0..second + 1]);
    evidence.merge(news);
    index.set_evidence(evidence, &[]);
    let mut step =
        index.assess(&RoleRef::cluster_role("r"), now() + TimeDelta::seconds(second)).step?;
    let receipt = index.sign("r", &mut step, "nonce");
    receipt.into_iter().for_each(|receipt| index.update_receipt(receipt));
    let mut role = source(2 + second as u32);
    role["rules"] = step.patch.get("rules").unwrap_or(&role["rules"]).clone();
    role["metadata"]["annotations"] = step.patch["metadata"]["annotations"].take();
    role["metadata"]["annotations"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    index.insert(decode(&role));
    Some(step.kind)
}

/// A role that was narrowed on proof at second 620.
fn proven() -> Index {
    let node = json!({"kind": "Node", "metadata": {"name": "n"}, "status": {"nodeInfo": {"kubeletVersion": "v1.34.0"}}});
    let mut index = index(&[
        node,
        source(1),
        bind("r", "ServiceAccount ns/a"),
        runs("mine:1"),
        learning("10m"),
    ]);
    index.set_receipts(Vec::new());
    let steps = [0, 620].map(|second| step(&mut index, second, &Evidence::default()));
    assert_eq!(steps, [Some(StepKind::Observe), Some(StepKind::Narrow)]);
    index
}

#[test]
fn a_proof_holds_for_the_same_holders_programs_and_window() {
    use StepKind::{Narrow, Observe};
    let (quiet, lately) = (Evidence::default(), [650..651, 0..0]);
    let falling_back = |is_allowed| {
        let mut evidence = answered(USER, "healthz", false, &lately);
        evidence.merge(&answered(USER, "proxy", is_allowed, &lately));
        evidence
    };
    for (change, news, expected) in [
        (source(700), &quiet, Some(Narrow)),
        (runs("mine:2"), &quiet, Some(Observe)),
        (newcomer(701), &quiet, Some(Observe)),
        // It was bound while the role was narrowed.
        (newcomer(699), &quiet, Some(Narrow)),
        (learning("11m"), &quiet, Some(Observe)),
        (with(source(700), "metadata.uid", json!("u2")), &quiet, Some(Observe)),
        (source(700), &falling_back(false), Some(Observe)),
        (source(700), &falling_back(true), Some(Observe)),
        (source(700), &reviews(USER, "proxy", &lately), None),
    ] {
        let mut index = proven();
        index.insert(decode(&source(700)));
        index.insert(decode(&change));
        assert_eq!(step(&mut index, 700, news), expected, "{change}");
    }
}

#[test]
fn a_restore_ends_the_proof() {
    let mut index = proven();
    index.insert(decode(&with(
        source(700),
        "metadata.annotations",
        json!({"kubeletaccess.io/narrowing": "Paused"}),
    )));
    index.outdated_receipts("r").into_iter().for_each(|it| index.update_receipt(it.receipt));
    index.insert(decode(&source(701)));
    assert_eq!(step(&mut index, 700, &Evidence::default()), Some(StepKind::Observe));
}

#[test]
fn a_new_image_does_not_leave_a_new_holder_with_exec_for_another_observation() {
    let mut index = proven();
    [newcomer(699), source(700), runs("mine:2")].iter().for_each(|it| index.insert(decode(it)));
    assert_eq!(step(&mut index, 700, &Evidence::default()), Some(StepKind::Narrow));
    assert_eq!(strings(index.gains("r").new), ["User newcomer"]);
}
