//! A leader whose writer is slow: the cluster changes between a request and its outcome.

use chrono::TimeDelta;
use kube::api::ObjectMeta;
use kubelet_access_api::KubeletAccessReceipt;
use kubelet_access_engine::Kind;
use serde_json::{Value, json, value::to_raw_value};

use super::*;
use crate::{
    client::{at_admission::AtAdmission, failure::Failure},
    watch::{
        stored::{StoredReport, digest_of},
        update::Update,
    },
    write::{
        guards::StoredGuard,
        narrowing::{
            api::Rehearsal,
            questions::{Answer, Question},
        },
        reports::{ReportWrite, ReportWritten},
    },
};

struct Leader {
    term: Term,
    view: View,
    now: Now,
    version: u128,
    receipts: Result<Vec<KubeletAccessReceipt>, Failure>,
    /// The writes that have no outcome yet.
    writes: Vec<Request>,
}

impl Leader {
    /// User u holds `nodes/proxy` through the role r.
    fn new() -> Self {
        let (mut view, now) = (View::new(false), Now::read());
        Watched::all().for_each(|watched| view.apply(watched, Update::Listed));
        let term = Term::new(1, &Settings::default(), &view, now.instant);
        let mut leader =
            Self { term, view, now, version: 0, receipts: Ok(Vec::new()), writes: Vec::new() };
        let rule = json!({"apiGroups": [""], "resources": ["nodes/proxy"], "verbs": ["get"]});
        leader.see(Kind::ClusterRole, "r", json!({"rules": [rule]}));
        leader.bind("u");
        leader
    }

    fn see(&mut self, kind: Kind, name: &str, mut object: Value) {
        self.version += 1;
        object["metadata"]["name"] = name.into();
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        let watched = Watched::Input(kind);
        self.view.apply(watched, Update::of(watched, &to_raw_value(&object).unwrap()));
    }

    fn bind(&mut self, user: &str) {
        let subjects = [json!({"kind": "User", "name": user})];
        let binding =
            json!({"roleRef": {"kind": "ClusterRole", "name": "r"}, "subjects": subjects});
        self.see(Kind::ClusterRoleBinding, user, binding);
    }

    fn narrow(&mut self, suspend: bool) {
        let narrowing = json!({"mode": "Apply", "grant": ["stats"], "allowUnverified": true});
        let spec = json!({"roles": {"names": ["r"]}, "narrowing": narrowing, "suspend": suspend});
        self.see(Kind::KubeletAccessPolicy, "p", json!({"spec": spec}));
    }

    fn pass(&mut self, seconds: u32) {
        self.now.time += TimeDelta::seconds(seconds.into());
        self.now.instant += Duration::from_secs(seconds.into());
    }

    /// Answers every read at once, and returns the kinds of the writes that are outstanding.
    fn work(&mut self, outcome: Option<Outcome>) -> Vec<&'static str> {
        let Self { term, view, now, writes, receipts, .. } = self;
        let mut outcomes = Vec::from_iter(outcome);
        loop {
            term.queue_changes(view.index.take_changes(now.time), view, now.instant);
            outcomes.drain(..).for_each(|it| term.note_outcome(it, view, now.instant));
            for request in term.work(view, &Metrics::new(false), *now) {
                match request {
                    Request::Question(question) => outcomes.push(Outcome::Answer(match question {
                        Question::Receipts => Answer::Receipts(receipts.clone()),
                        Question::Restraint => Answer::Restraint(Ok(Some(Default::default()))),
                        _ => Answer::Rehearsal(Ok(Rehearsal::Restrained {
                            narrows_at_admission: false,
                        })),
                    })),
                    Request::ReadGuard(guard) => {
                        outcomes.push(Outcome::GuardRead(guard, Ok(StoredGuard::default()).into()));
                    }
                    Request::CheckEnforcement => outcomes.push(Outcome::Enforcement(Ok(false))),
                    Request::CheckAtAdmission => {
                        outcomes.push(Outcome::AtAdmission(Ok(AtAdmission::NotInstalled)))
                    }
                    // This cluster has no stock roles.
                    Request::Fault(_) => {}
                    write => writes.push(write),
                }
            }
            if outcomes.is_empty() && term.next_due().is_none_or(|due| due > now.instant) {
                break;
            }
        }
        let kind = |write: &Request| match write {
            Request::Report(_) => "report",
            Request::Role(..) => "role",
            Request::PolicyStatus(_) => "status",
            _ => "other",
        };
        writes.iter().map(kind).collect()
    }

    /// Lets the oldest write succeed. It must be to a report.
    fn write_report(&mut self) -> ReportWritten {
        let Request::Report(write) = self.writes.remove(0) else { panic!("it is no report") };
        let ReportWrite { name, role, head, stored, status, next, .. } = *write;
        self.version += 1;
        let head = head.as_ref().map(StoredReport::of).or(stored).unwrap();
        let conditions = status.as_ref().unwrap().conditions.clone();
        let (version, status_digest) = (self.version, digest_of(&status));
        let stored = Some(StoredReport { role, version, status_digest, conditions, ..head });
        ReportWritten { name, stored, announced: next, failure: None }
    }

    fn finish(&mut self, written: ReportWritten) -> Vec<&'static str> {
        self.work(Some(Outcome::Report(written.into())))
    }

    fn echo(&mut self, written: &ReportWritten) {
        let stored = written.stored.clone().unwrap();
        self.view.apply(Watched::Reports, Update::Report(written.name.clone(), stored.into()));
    }

    /// The role is ripe for narrowing, and a write to its report is outstanding.
    fn about_to_narrow() -> (Self, ReportWritten) {
        let mut leader = Self::new();
        leader.narrow(false);
        leader.work(None);
        let written = leader.write_report();
        assert_eq!(leader.finish(written), ["status"]);
        leader.writes.clear();
        leader.pass(5);
        leader.bind("v");
        assert_eq!(leader.work(None), ["report"]);
        let written = leader.write_report();
        (leader, written)
    }
}

#[test]
fn a_change_during_a_write_is_written_after_it() {
    let mut leader = Leader::new();
    // With so many before it, the stored report has no room for the newcomer.
    (0..60).for_each(|number| leader.bind(&format!("u{number}")));
    assert_eq!(leader.work(None), ["report"]);
    leader.bind("v");
    assert_eq!(leader.work(None), ["report"]);
    let written = leader.write_report();
    assert_eq!(leader.finish(written), ["report"]);
    let Request::Report(write) = &leader.writes[0] else { panic!() };
    assert!(
        write
            .on_violators
            .as_ref()
            .unwrap()
            .note
            .contains("now also gives User v (ClusterRoleBinding v) exec")
    );
}

#[test]
fn the_echo_of_a_write_is_no_news_but_a_deletion_is_even_before_the_outcome() {
    for (is_deleted, expected) in [(false, &[][..]), (true, &["report"])] {
        let mut leader = Leader::new();
        leader.work(None);
        let written = leader.write_report();
        leader.echo(&written);
        if is_deleted {
            let metadata = ObjectMeta { name: Some(written.name.clone()), ..Default::default() };
            leader.view.apply(Watched::Reports, Update::Deleted(metadata.into()));
        }
        assert_eq!(leader.finish(written), expected);
    }
}

#[test]
fn a_policy_gets_its_status_only_after_its_reports() {
    let mut leader = Leader::new();
    leader.narrow(true);
    leader.work(None);
    leader.pass(60);
    assert_eq!(leader.work(None), ["report"]);
    let written = leader.write_report();
    assert_eq!(leader.finish(written), ["status"]);
}

#[test]
fn a_step_follows_its_report_unless_something_has_come_between() {
    let (mut leader, written) = Leader::about_to_narrow();
    assert_eq!(leader.finish(written), ["role"]);

    let (mut leader, written) = Leader::about_to_narrow();
    leader.narrow(true);
    assert_eq!(leader.finish(written), ["report"]);

    let (mut leader, written) = Leader::about_to_narrow();
    let failure = Some(Failure::new("write", "injected"));
    assert_eq!(leader.finish(ReportWritten { failure, ..written }), [""; 0]);
}

#[test]
fn nothing_is_written_from_a_stale_view() {
    let (mut leader, written) = Leader::about_to_narrow();
    leader.view.apply(Watched::PODS, Update::Failed(Failure::new("watch", "injected")));
    assert_eq!(leader.finish(written), [""; 0]);
    leader.bind("w");
    assert_eq!(leader.work(None), [""; 0]);
    leader.view.apply(Watched::PODS, Update::CaughtUp);
    assert_eq!(leader.work(None), ["role"]);
}

#[test]
fn a_record_is_not_announced_as_a_narrowing_while_the_receipts_cannot_be_read() {
    let mut leader = Leader::new();
    leader.receipts = Err(Failure::new("list", "injected"));
    let forged = json!({
        "kubeletaccess.io/narrowing": "Probation",
        "kubeletaccess.io/removed-rules": "{\"apiGroups\":[\"\"],\"resources\":[\"nodes/proxy\"],\"verbs\":[\"get\"]}\n",
        "kubeletaccess.io/narrowing-details": r#"{"since":"2020-01-01T00:00:00Z","until":"2120-01-01T00:00:00Z"}"#,
    });
    leader.see(Kind::ClusterRole, "r", json!({"metadata": {"annotations": forged}}));
    leader.work(None);
    let Request::Report(write) = &leader.writes[0] else { panic!() };
    assert!(write.status.as_ref().unwrap().narrowing.is_some());
    assert_eq!((&write.on_narrowing, &write.next.narrowing), (&None, &None));
}
