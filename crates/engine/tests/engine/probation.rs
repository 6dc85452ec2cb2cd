//! What happens between a narrowing and its end.

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_api::{NarrowingStatus, Phase, RoleRef};
use kubelet_access_engine::{Assessment, Index, Restoration, Step, StepKind, restore};
use serde_json::{Value, json};

use crate::{evidence::answered, late_feed::late, support::*};

const AGENT: &str = "ServiceAccount ns/a";
const DETAILS: &str = "kubeletaccess.io/narrowing-details";

fn at(seconds: i64) -> DateTime<Utc> {
    now() + TimeDelta::seconds(seconds)
}

/// The role `r`, which has been narrowed at second 0 for an hour, and what is known around it.
struct Probation {
    index: Index,
    role: Value,
}

impl Probation {
    fn start(grant: Value, others: &[Value]) -> Self {
        let narrowing = json!({"mode": "Apply", "grant": grant, "allowUnverified": true});
        let wish = policy("p", json!({"roles": {"names": ["r"]}, "narrowing": narrowing}));
        let mut role = role("r", &[rule("nodes nodes/proxy", "get")]);
        (role["metadata"]["uid"], role["metadata"]["resourceVersion"]) = (json!("u1"), json!("1"));
        let mut index = index(&[&[role.clone(), bind("r", AGENT), wish], others].concat());
        index.set_receipts(Vec::new());
        let mut probation = Self { index, role };
        let step = probation.assess(0).step.unwrap();
        probation.take(step);
        probation
    }

    fn take(&mut self, mut step: Step) {
        let receipt = self.index.sign("r", &mut step, "nonce");
        receipt.into_iter().for_each(|receipt| self.index.update_receipt(receipt));
        let mut annotations = step.patch["metadata"]["annotations"].as_object().unwrap().clone();
        annotations.retain(|_, value| !value.is_null());
        self.role["rules"] = step.patch.get("rules").unwrap_or(&self.role["rules"]).clone();
        self.edit("metadata.annotations", annotations.into());
    }

    fn edit(&mut self, path: &str, value: Value) {
        let version: u32 =
            self.role["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap();
        self.role = with(self.role.take(), path, value);
        self.role["metadata"]["resourceVersion"] = json!((version + 1).to_string());
        self.index.insert(decode(&self.role));
    }

    fn see(&mut self, object: &Value, second: i64) {
        self.index.insert(decode(object));
        self.index.take_changes(at(second));
    }

    fn assess(&self, second: i64) -> Assessment {
        self.index.assess(&RoleRef::cluster_role("r"), at(second))
    }

    /// The next step, and the second at which it is due.
    fn next(&self, second: i64) -> (StepKind, i64) {
        let step = self.assess(second).step.unwrap();
        (step.kind, (step.due - now()).num_seconds())
    }

    fn status(&self, second: i64) -> NarrowingStatus {
        self.assess(second).evaluation.unwrap().status.narrowing.unwrap()
    }
}

fn probation() -> Probation {
    Probation::start(json!(["stats"]), &[])
}

/// `clock` is how far its node is ahead, and the other times are true.
fn pod(clock: i64, started: i64, unready: Option<i64>, crashed: Option<i64>) -> Value {
    let stamp = |second: i64| at(second + clock);
    let last = crashed.map(|second| json!({"exitCode": 1, "finishedAt": stamp(second)}));
    let ready = json!({"type": "Ready", "status": if unready.is_some() { "False" } else { "True" },
        "lastTransitionTime": stamp(unready.unwrap_or(started))});
    let mut pod = workload("Pod", "p", json!({"serviceAccountName": "a"}));
    pod["metadata"]["creationTimestamp"] = json!(at(started));
    pod["status"] = json!({"startTime": stamp(started), "conditions": [ready],
        "containerStatuses": [{"lastState": {"terminated": last}}]});
    pod
}

fn crashed() -> Value {
    pod(0, -900, None, Some(60))
}

#[test]
fn it_ends_by_the_clock_or_by_a_failure_whatever_time_the_node_has() {
    use StepKind::{EndProbation, Undo};
    for clock in [0, 300, -300, 3000, -3000] {
        let pod = |started, unready, crashed| pod(clock, started, unready, crashed);
        let before = pod(-9000, None, Some(-4000));
        let leaving = with(pod(-9000, Some(60), None), "metadata.deletionTimestamp", json!(at(60)));
        for (after, seen, expected) in [
            (before.clone(), 60, (EndProbation, 3600)),
            (pod(-9000, None, Some(60)), 60, (Undo, 60)),
            (pod(-9000, None, Some(3599)), 3599, (Undo, 3599)),
            (pod(-9000, Some(60), None), 60, (Undo, 70)),
            (pod(-9000, Some(3595), None), 3595, (Undo, 3605)),
            (pod(60, Some(60), None), 60, (Undo, 240)),
            (pod(60, Some(90), None), 90, (Undo, 240)),
            (leaving, 60, (EndProbation, 3600)),
        ] {
            let mut probation = Probation::start(json!(["stats"]), std::slice::from_ref(&before));
            probation.see(&after, seen);
            assert_eq!(probation.next(seen), expected, "{clock}: {after}");
        }
    }
}

#[test]
fn only_what_began_within_probation_counts() {
    for (pod, seen, expected) in [
        (pod(0, 3590, Some(3590), None), 3590, StepKind::EndProbation),
        // The operator was away.
        (pod(0, -900, None, Some(60)), 9000, StepKind::Undo),
        (pod(0, -900, None, Some(8000)), 9000, StepKind::EndProbation),
        (pod(300, -900, None, Some(3590)), 3700, StepKind::Undo),
    ] {
        let mut probation = probation();
        probation.see(&pod, seen);
        assert_eq!(probation.next(seen).0, expected, "{pod}");
    }
}

#[test]
fn a_pending_release_of_the_rules_never_hides_the_end_of_probation() {
    let mut probation = probation();
    let claim = json!([{"manager": "kubelet-access", "fieldsV1": {"f:rules": {}}}]);
    probation.edit("metadata.managedFields", claim);
    assert_eq!(probation.next(10).0, StepKind::ReleaseRules);
    assert_eq!(probation.next(3600).0, StepKind::EndProbation);
    probation.see(&pod(0, -900, Some(60), None), 60);
    assert_eq!(probation.assess(60).look_again, Some(at(70)));
    assert_eq!(probation.next(70), (StepKind::Undo, 70));
}

#[test]
fn a_record_outlives_edits_that_keep_what_it_added() {
    let (nodes, stats) = (rule("nodes", "get"), rule("nodes/stats", "get"));
    for (grant, rules) in [
        (json!(["stats"]), json!([nodes, rule("nodes/stats", "get list")])),
        (json!(["stats"]), json!([rule("nodes nodes/stats", "*")])),
        (json!(["stats"]), json!([with(stats.clone(), "apiGroups", json!(["apps", ""]))])),
        (json!(["stats", "metrics"]), json!([rule("nodes/metrics", "get"), stats])),
        (json!([]), json!([rule("nodes", "list get")])),
    ] {
        let mut probation = Probation::start(grant, &[]);
        probation.edit("rules", rules.clone());
        probation.see(&crashed(), 60);
        assert_eq!(probation.next(60).0, StepKind::Undo, "{rules}");
        assert!(matches!(restore(&probation.role.to_string(), now()), Ok(Restoration::Undo(_))));
    }
}

#[test]
fn dropping_a_record_warns_unless_nothing_is_lost() {
    let on_one_node = with(rule("nodes/proxy", "get"), "resourceNames", json!(["n1"]));
    for (rule, is_lost) in
        [(rule("pods", "get"), true), (on_one_node, true), (rule("nodes/proxy", "*"), false)]
    {
        let mut probation = probation();
        probation.edit("rules", json!([rule]));
        let step = probation.assess(10).step.unwrap();
        assert_eq!((step.kind, step.warning.is_some()), (StepKind::DropRecord, is_lost), "{rule}");
    }
}

#[test]
fn no_undo_reaches_a_new_holder() {
    let through_view = |probation: &mut Probation| {
        let label = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
        probation.see(&bind("admin", "User eve"), 10);
        probation.edit("metadata.labels", label);
    };
    let same_binding = |probation: &mut Probation| {
        let subjects = json!([subject(AGENT), subject("User eve")]);
        probation.see(&with(bind("r", AGENT), "subjects", subjects), 10);
    };
    let ways: [&dyn Fn(&mut Probation); 3] =
        [&|it| it.see(&bind("r", "User eve"), 10), &through_view, &same_binding];
    for way in ways {
        let mut probation = probation();
        way(&mut probation);
        let status = probation.status(20);
        assert_eq!(
            (strings(status.new_holders), status.undo_withheld),
            (strings(["User eve"]), false)
        );
        probation.see(&crashed(), 60);
        assert_eq!(probation.next(60), (StepKind::EndProbation, 3600));
        assert!(probation.status(60).undo_withheld);
        assert_eq!(strings(probation.index.gains("r").returning), [AGENT]);
        probation.take(probation.assess(3600).step.unwrap());
        assert!(probation.status(3600).undo_withheld && probation.index.has_receipt_for("r"));
    }
}

#[test]
fn a_holder_is_the_same_under_another_binding_or_its_username() {
    let mut probation = probation();
    probation.see(&bind("r", "User system:serviceaccount:ns:a"), 10);
    probation.see(&crashed(), 60);
    assert_eq!(probation.next(60).0, StepKind::Undo);
}

#[test]
fn with_too_many_holders_to_list_any_change_among_them_withholds_the_undo() {
    let crowd: Vec<_> = (0..2500).map(|index| subject(&format!("User u{index}"))).collect();
    let binding = |subjects: &[Value]| with(bind("r", "User u0"), "subjects", json!(subjects));
    let mut probation = Probation::start(json!(["stats"]), &[binding(&crowd[1..])]);
    assert!(probation.role["metadata"]["annotations"].to_string().len() < 2000);
    probation.see(&crashed(), 60);
    assert_eq!(probation.next(60).0, StepKind::Undo);
    probation.see(&binding(&crowd[..2499]), 61);
    assert!(probation.status(61).undo_withheld);
}

#[test]
fn only_the_very_record_that_was_signed_is_undone_or_signed_again() {
    let details =
        |role: &Value| role["metadata"]["annotations"][DETAILS].as_str().unwrap().to_owned();
    let honest = probation().role;
    let mut prolonged = honest["metadata"]["annotations"].clone();
    prolonged[DETAILS] = details(&honest).replace("T01:00:00Z", "T00:59:00Z").into();
    let mut widened = honest["metadata"]["annotations"].clone();
    widened["kubeletaccess.io/removed-rules"] = format!("{}\n", rule("nodes/proxy", "*")).into();
    for (path, value) in [
        ("metadata.annotations", prolonged),
        ("metadata.annotations", widened),
        ("metadata.uid", json!("created-again")),
    ] {
        let mut probation = probation();
        probation.edit(path, value);
        probation.see(&crashed(), 60);
        let status = probation.status(60);
        assert!(status.unproven && status.undo_withheld, "{status:?}");
        assert_eq!(strings(probation.index.gains("r").new), [AGENT]);
        probation.take(probation.assess(3600).step.unwrap());
        assert!(!probation.index.has_receipt_for("r"));
        let status = probation.status(3600);
        assert_eq!((status.phase, status.unproven), (Phase::Unproven, true));
        assert!(!status.message.contains("`kubelet-access restore`"), "{status:?}");
    }
}

#[test]
fn a_receipt_of_release_0_2_0_learns_the_former_holders_from_its_record() {
    let mut probation = probation();
    let mut step = probation.assess(3600).step.unwrap();
    let mut receipt = probation.index.sign("r", &mut step, "nonce").unwrap();
    let former_holders = receipt.spec.former_holders.take();
    probation.take(step);
    probation.index.set_receipts(vec![receipt]);
    probation.see(&bind("r", "User eve"), 3700);
    let status = probation.status(3700);
    assert_eq!(
        (status.phase, strings(status.new_holders)),
        (Phase::Narrowed, strings(["User eve"]))
    );
    let amended = probation.index.outdated_receipts("r").remove(0).receipt.spec;
    assert_eq!((amended.former_holders, amended.has_new_holders), (former_holders, true));
}

#[test]
fn admission_is_lifted_while_the_role_is_suspended_or_every_holder_is_excepted() {
    let named = |policy: Value| with(policy, "metadata.name", json!("other"));
    let excepted = named(except("r", AGENT, "proxy"));
    let altered =
        |field: &str, value| with(excepted.clone(), &format!("spec.exceptions.0.{field}"), value);
    let suspend =
        |role: &str| policy("other", json!({"roles": {"names": [role]}, "suspend": true}));
    let rules = policy("rules", json!({"exceptionRules": {"need": ["owner"]}}));
    for (objects, is_lifted) in [
        (vec![], false),
        (vec![suspend("r")], true),
        (vec![suspend("another")], false),
        (vec![excepted.clone()], true),
        (vec![excepted.clone(), bind("r", "User eve")], false),
        (vec![excepted.clone(), with(bind("r", AGENT), "subjects", json!([]))], false),
        (vec![excepted.clone(), rules], false),
        (vec![altered("expires", json!(at(5)))], false),
        (vec![altered("subresources", json!(["log"]))], false),
        (vec![altered("require", json!(["NodeScoped"]))], false),
    ] {
        let mut probation = probation();
        objects.iter().for_each(|object| probation.see(object, 10));
        let next = |probation: &Probation| probation.assess(10).step.map(|step| step.kind);
        assert_ne!(next(&probation), Some(StepKind::Lift), "there is nothing to lift");
        probation.index.set_narrows_at_admission(true);
        assert_eq!(next(&probation) == Some(StepKind::Lift), is_lifted, "{objects:?}");

        // Whoever has set the mark, it stays only where policy asks for it.
        let mut annotations = probation.role["metadata"]["annotations"].clone();
        annotations["kubeletaccess.io/narrowing-lifted"] = json!("true");
        probation.edit("metadata.annotations", annotations);
        assert_eq!(next(&probation) == Some(StepKind::EndLift), !is_lifted, "{objects:?}");
        assert!(probation.index.has_receipt_for("r"));
    }
}

#[test]
fn a_record_that_has_left_its_role_cannot_be_put_back() {
    let mut probation = probation();
    let in_probation = probation.role["metadata"]["annotations"].clone();
    assert_eq!(probation.index.outdated_receipts("r"), []);
    probation.take(probation.assess(3600).step.unwrap());
    for outdated in probation.index.outdated_receipts("r") {
        probation.index.update_receipt(outdated.receipt);
    }
    assert!(probation.index.has_receipt_for("r"));
    probation.edit("metadata.annotations", in_probation);
    probation.see(&crashed(), 3601);
    assert_eq!(probation.next(3601).0, StepKind::EndProbation);
}

#[test]
fn probation_waits_for_the_denials_that_a_late_feed_has_yet_to_bring() {
    let (mut probation, holder) = (probation(), "system:serviceaccount:ns:a");
    let mut evidence = answered(holder, "stats", true, &[0..10, 2990..3000]);
    probation.index.set_evidence(evidence.clone(), &[]);
    probation.index.take_changes(at(3000));
    assert_eq!(probation.next(3000), (StepKind::EndProbation, 3600));

    evidence = late(evidence);
    probation.index.set_evidence(evidence.clone(), &[]);
    assert!(probation.index.take_changes(at(3000)).roles.contains(&RoleRef::cluster_role("r")));
    assert_eq!(probation.next(3600), (StepKind::EndProbation, 4320));
    assert_eq!(probation.status(3600).next_step_at, Some(at(4320)));
    // A feed that has died does not keep the operator's right to widen the role alive.
    assert_eq!(probation.next(9000), (StepKind::EndProbation, 4320));

    evidence.merge(&answered(holder, "pods", false, &[3580..3590, 3590..3600]));
    evidence.merge(&answered(holder, "proxy", false, &[3580..3590, 3590..3600]));
    probation.index.set_evidence(evidence, &[]);
    assert_eq!(probation.next(4190).0, StepKind::Undo);
}

#[test]
fn an_amendment_counts_only_while_it_stays_within_the_record() {
    let line = |resource: &str, names: Value, verbs: Value| {
        format!(
            "{{\"apiGroups\":[\"\"],\"resources\":[\"{resource}\"],\"resourceNames\":{names},\"verbs\":{verbs}}}\n"
        )
    };
    let proxy = |names, verbs| line("nodes/proxy", names, verbs);
    let (less, place) = (proxy(json!(["n"]), json!(["get", "list"])), "[{\"rule\":0}]\n");
    let stats = line("nodes/stats", json!([]), json!(["get"]));
    let asked = with(rule("nodes/proxy", "get list"), "resourceNames", json!(["n"]));
    for (amendment, restored) in [
        (format!("{less}{stats}{place}"), Some(json!([asked, rule("nodes", "get")]))),
        (
            format!("{less}{place}"),
            Some(json!([asked, rule("nodes", "get"), rule("nodes/stats", "get")])),
        ),
        (proxy(json!([]), json!(["create"])) + place, None),
        (proxy(json!([]), json!(["*"])) + place, None),
        (less.replace("[\"\"]", "[\"*\"]") + place, None),
        (less.replace(",", ", ") + place, None),
        (format!("{less}{}{place}", line("nodes/log", json!([]), json!(["get"]))), None),
        (format!("{less}{}{place}", line("secrets", json!([]), json!(["get"]))), None),
        (format!("{less}[]\n"), None),
        (less.clone(), None),
        (String::new(), None),
    ] {
        let mut probation = probation();
        probation.role["metadata"]["annotations"]["kubeletaccess.io/amended-rules"] =
            json!(amendment);
        probation.edit("metadata.labels", json!({}));
        probation.see(&crashed(), 60);
        let step = probation.assess(60).step.unwrap();
        assert_eq!(step.patch.get("rules"), restored.as_ref(), "{amendment}");
        assert_eq!(probation.status(60).unproven, restored.is_none(), "{amendment}");
        // The restraint lets probation end only if the amendment stays.
        let annotations = step.patch["metadata"]["annotations"].as_object().unwrap();
        assert_eq!(annotations.contains_key("kubeletaccess.io/amended-rules"), restored.is_some());
    }
}

#[test]
fn a_new_holder_that_fails_does_not_count_against_the_narrowing() {
    let mut probation = probation();
    probation.see(&bind("r", "ServiceAccount ns/late"), 10);
    probation.see(&with(crashed(), "spec.serviceAccountName", json!("late")), 60);
    let status = probation.status(60);
    assert_eq!((status.new_holder_count, status.undo_withheld), (1, false));
}
