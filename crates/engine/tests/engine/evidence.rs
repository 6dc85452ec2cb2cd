use std::ops::Range;

use chrono::TimeDelta;
use kubelet_access_api::{Basis, RoleRef};
use kubelet_access_audit::{Observer, parse_event_list};
use kubelet_access_engine::{Assessment, Evidence, StepKind};
use serde_json::{Value, json};

use crate::support::*;

/// A review every 10 seconds of each range, which counts from [`now`].
fn reviews(user: &str, subresource: &str, seconds: &[Range<i64>]) -> Evidence {
    let events = seconds.iter().flat_map(|range| range.clone().step_by(10)).map(|second| {
        let time = now() + TimeDelta::seconds(second);
        let attributes = json!({"resource": "nodes", "subresource": subresource, "name": "n", "verb": "get"});
        json!({"auditID": second.to_string(), "stage": "ResponseComplete", "level": "RequestResponse", "verb": "create",
            "requestURI": "/apis/authorization.k8s.io/v1/subjectaccessreviews", "requestReceivedTimestamp": time,
            "user": {"username": "system:node:n"}, "objectRef": {"apiGroup": "authorization.k8s.io", "resource": "subjectaccessreviews"},
            "requestObject": {"spec": {"user": user, "groups": ["g"], "resourceAttributes": attributes}},
            "responseObject": {"status": {"allowed": true}}})
    });
    let list = json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": events.collect::<Vec<_>>()});
    let (mut evidence, mut observer) = (Evidence::default(), Observer::new(&[]));
    for event in parse_event_list(list.to_string().as_bytes()).unwrap().events {
        evidence.observe(&mut observer, event);
    }
    evidence
}

fn assess(objects: &[Value], evidence: &[Evidence], second: i64) -> Assessment {
    let (mut index, mut all) = (index(objects), Evidence::default());
    evidence.iter().for_each(|part| all.merge(part));
    index.set_evidence(all, &[]);
    index.assess(&RoleRef::cluster_role("r"), now() + TimeDelta::seconds(second))
}

fn observed() -> Vec<Value> {
    let learn = policy("p", json!({"narrowing": {"mode": "Apply", "observeFor": "10m"}}));
    let mut objects = vec![proxy_role("r"), bind("r", "User u"), learn];
    let step = assess(&objects, &[reviews("other", "stats", &[-60..0, 0..1])], 0).step.unwrap();
    assert_eq!(step.kind, StepKind::Observe);
    objects[0]["metadata"]["annotations"] = step.patch["metadata"]["annotations"].clone();
    objects[0]["metadata"]["annotations"]
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    objects
}

#[test]
fn only_watched_time_without_a_use_counts() {
    let step = |evidence: &[Evidence], second| {
        assess(&observed(), evidence, second).step.map(|it| it.kind)
    };
    let feed = |seconds: &[Range<i64>]| reviews("other", "stats", seconds);
    assert_eq!(step(&[feed(&[0..300, 300..620])], 620), Some(StepKind::Narrow));
    assert_eq!(step(&[feed(&[0..300, 300..590])], 620), None);
    assert_eq!(step(&[feed(&[0..300, 400..690])], 700), None);
    assert_eq!(step(&[feed(&[0..300, 400..740])], 740), Some(StepKind::Narrow));
    assert_eq!(step(&[feed(&[0..300, 300..620])], 9000), None);
    assert_eq!(
        step(&[feed(&[0..300, 300..620]), reviews("u", "proxy", &[100..101, 0..0])], 620),
        None
    );
    assert_eq!(
        step(&[feed(&[0..300, 300..720]), reviews("u", "proxy", &[100..101, 0..0])], 720),
        Some(StepKind::Narrow)
    );
}

#[test]
fn a_new_holder_starts_the_watch_afresh() {
    let objects = [observed(), vec![bind("r", "User newcomer")]].concat();
    let step = assess(&objects, &[reviews("other", "stats", &[0..300, 300..620])], 620).step;
    assert_eq!(step.map(|it| it.kind), Some(StepKind::Observe));
}

#[test]
fn evidence_supports_a_declared_grant_once_the_holder_has_been_seen_long_enough() {
    let narrowing = json!({"grant": ["stats"], "observeFor": "10m"});
    let objects = [
        proxy_role("r"),
        bind("r", "User u"),
        policy("p", json!({"roles": {"names": ["r"]}, "narrowing": narrowing})),
    ];
    let blockers = |evidence: Evidence| {
        let status =
            assess(&objects, &[evidence, reviews("other", "stats", &[0..300, 300..700])], 700)
                .evaluation
                .unwrap()
                .status;
        strings(status.recommendation.unwrap().blockers.iter().map(|it| it.code))
    };
    assert_eq!(blockers(reviews("u", "stats", &[0..300, 300..700])), [""; 0]);
    assert_eq!(blockers(reviews("u", "stats", &[500..600, 600..700])), ["Unverified"]);
    assert_eq!(blockers(reviews("u", "metrics", &[0..300, 300..700])), ["GrantTooSmall"]);
    assert_eq!(blockers(reviews("u", "proxy", &[0..300, 300..700])), ["ProxyNeeded"]);
    let suggested = assess(&objects[..2], &[reviews("u", "stats", &[0..10, 10..20])], 20)
        .evaluation
        .unwrap()
        .status
        .recommendation;
    assert_eq!(suggested.map(|it| (it.basis, it.verified)), Some((Basis::AuditEvidence, false)));
}

#[test]
fn the_stored_form_stays_readable_and_order_does_not_matter() {
    let parts =
        [reviews("u", "stats", &[0..20, 90..100]), reviews("u", "stats", &[20..60, 200..210])];
    let merged = |[first, second]: [&Evidence; 2]| {
        let mut all = first.clone();
        [second, first].iter().for_each(|part| all.merge(part));
        all
    };
    assert_eq!(merged([&parts[0], &parts[1]]), merged([&parts[1], &parts[0]]));
    let stored: Evidence = serde_json::from_str(include_str!("evidence-0.1.json")).unwrap();
    assert_eq!(stored, merged([&parts[0], &parts[1]]));
}

#[test]
fn a_loss_of_events_starts_the_watch_afresh() {
    let step = |lost, second| {
        let mut evidence = reviews("other", "stats", &[0..300, 300..second]);
        evidence.usage.mark_lost(now() + TimeDelta::seconds(lost));
        assess(&observed(), &[evidence], second).step.map(|it| it.kind)
    };
    assert_eq!((step(500, 900), step(500, 1200)), (None, Some(StepKind::Narrow)));
}

#[test]
fn an_observation_without_a_receipt_starts_afresh() {
    let mut index = index(&observed());
    index.set_evidence(reviews("other", "stats", &[0..300, 300..620]), &[]);
    index.set_receipts(Vec::new());
    let step = index.assess(&RoleRef::cluster_role("r"), now() + TimeDelta::seconds(620)).step;
    assert_eq!(step.map(|it| it.kind), Some(StepKind::Observe));
}
