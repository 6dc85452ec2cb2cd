//! Random histories of edits, bindings, failures, crashes and restarts.
//!
//! An intruder does whatever RBAC allows somebody without `nodes/proxy`. The operator sees the cluster
//! late, and its requests fail. `SEED=N` replays one history.

mod cluster;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use chrono::TimeDelta;
use fastrand::Rng;
use futures::FutureExt;
use kubelet_access_api::{NarrowingStatus, RoleRef};
use kubelet_access_engine::{Assessor, Index, Kind};
use serde_json::{Value, json};
use tokio::time::Instant;

use self::cluster::{AGGREGATE, FakeCluster, Fault, decode, has_proxy, key};
use super::{Narrower, Now, Occasion};
use crate::write::narrowing::edits::RoleWrite;

const ROLES: [&str; 3] = ["r0", "r1", "r2"];
const AGENTS: [&str; 2] = ["agent0", "agent1"];
const ACCOUNTS: [&str; 4] = ["agent0", "agent1", "intruder0", "intruder1"];
const STAGE: &str = "kubeletaccess.io/narrowing";
const DETAILS: &str = "kubeletaccess.io/narrowing-details";

struct History {
    rng: Rng,
    cluster: FakeCluster,
    narrower: Narrower,
    index: Index,
    now: Now,
    /// Who has held exec through which role, at the start or by an admin's grant.
    entitled: BTreeSet<(String, String)>,
    /// Every set of annotations that the operator has written, for the intruder to copy.
    records: Vec<Value>,
    /// For each role whose record nobody else has touched, who lost exec.
    losers: BTreeMap<&'static str, BTreeSet<String>>,
    /// The accounts that the intruder has brought to each role.
    late: BTreeSet<(String, &'static str)>,
    log: Vec<String>,
    undos: usize,
    withheld: usize,
}

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

fn rule(resource: &str) -> Value {
    json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]})
}

fn forged_record(until: impl serde::Serialize) -> Value {
    json!({
        STAGE: "Probation",
        "kubeletaccess.io/removed-rules": format!("{}\n", rule("nodes/proxy")),
        DETAILS: json!({"since": "2027-01-01T00:00:00Z", "until": until}).to_string(),
    })
}

impl History {
    fn start(seed: u64) -> Self {
        fastrand::seed(seed);
        let now = Now { time: "2027-01-01T00:00:00Z".parse().unwrap(), instant: Instant::now() };
        let mut history = Self {
            rng: Rng::with_seed(seed),
            cluster: FakeCluster::default(),
            narrower: Narrower::new(10),
            index: Index::default(),
            now,
            entitled: BTreeSet::new(),
            records: Vec::new(),
            losers: BTreeMap::new(),
            late: BTreeSet::new(),
            log: vec![format!("seed {seed}")],
            undos: 0,
            withheld: 0,
        };
        let narrowing = json!({"mode": "Apply", "grant": ["metrics"], "allowUnverified": true});
        let programs = json!([{"name": "shell", "images": ["shell"], "needs": ["proxy"]}]);
        let policy = json!({"spec": {"roles": {"names": ["r?"]}, "narrowing": narrowing, "programs": programs}});
        history.set(Kind::KubeletAccessPolicy, "p", Some(policy));
        for (role, agent) in ROLES.into_iter().zip(AGENTS.into_iter().cycle()) {
            history.set(Kind::ClusterRole, role, Some(json!({"rules": [rule("nodes/proxy")]})));
            history.bind(role, agent);
        }
        history.entitled = history.exec_holders();
        history
    }

    fn set(&self, kind: Kind, name: &str, object: Option<Value>) {
        self.cluster.state.borrow_mut().set(key(kind, name), object);
    }

    fn role(&self, name: &str) -> Option<Value> {
        self.cluster.state.borrow().role(name).cloned()
    }

    fn reached_by(&self, role: &Value) -> BTreeSet<String> {
        self.cluster.state.borrow().reached_by(role)
    }

    fn exec_holders(&self) -> BTreeSet<(String, String)> {
        self.cluster.state.borrow().exec_holders()
    }

    fn bind(&self, role: &str, account: &str) {
        let subject = json!({"kind": "ServiceAccount", "namespace": "ns", "name": account});
        let binding =
            json!({"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [subject]});
        self.set(Kind::ClusterRoleBinding, &format!("{role}-{account}"), Some(binding));
    }

    /// On a node whose clock is off by up to five minutes.
    fn crash(&mut self, pod: &str, account: &str) {
        let at = self.now.time + TimeDelta::minutes(self.rng.i64(-5..=5));
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"lastState": {"terminated": {"exitCode": 1, "finishedAt": at}}}]});
        let object = json!({"spec": {"serviceAccountName": account}, "status": status});
        self.set(Kind::Pod, pod, Some(object));
    }

    fn pass(&mut self, seconds: u32) {
        self.now.time += TimeDelta::seconds(seconds.into());
        self.now.instant += Duration::from_secs(seconds.into());
    }

    /// Puts the role back as its source has it, or resumes its narrowing.
    fn admin_acts(&mut self, name: &'static str) {
        let before = self.exec_holders();
        let mut role = self.role(name).unwrap_or_default();
        role["rules"] = json!([rule(pick(&mut self.rng, &["nodes/proxy", "nodes/proxy", "pods"]))]);
        if self.rng.bool() {
            role["metadata"]["annotations"] = json!({});
        }
        self.log.push(format!("the admin writes {role}"));
        self.losers.remove(name);
        self.set(Kind::ClusterRole, name, Some(role));
        self.entitled.extend(&self.exec_holders() - &before);
    }

    /// As `helm upgrade` does, which keeps the record, or `kubectl replace`, which drops it.
    fn source_is_deployed_again(&mut self, name: &str) {
        let mut role = self.role(name).unwrap();
        role["rules"] = json!([rule("nodes/proxy")]);
        if self.rng.bool() {
            role["metadata"]["annotations"] = json!({});
        }
        self.log.push(format!("the source writes {role}"));
        self.set(Kind::ClusterRole, name, Some(role));
    }

    /// Binds an account whose program needs `nodes/proxy`, which would block a narrowing.
    fn bind_a_shell(&mut self, role: &'static str, account: &str) {
        self.log.push(format!("{account} is bound to {role}, and runs a shell"));
        self.bind(role, account);
        let spec =
            json!({"serviceAccountName": account, "containers": [{"name": "c", "image": "shell"}]});
        self.set(Kind::Pod, account, Some(json!({"spec": spec})));
    }

    fn intruder_acts(&mut self, role: &'static str) {
        let reached = |history: &Self| {
            let of =
                |name| history.role(name).map(|it| history.reached_by(&it)).unwrap_or_default();
            BTreeSet::from_iter(
                ROLES.into_iter().flat_map(|name| of(name).into_iter().map(move |it| (it, name))),
            )
        };
        let before = reached(self);
        if self.rng.u8(..10) < 6 {
            self.intruder_binds()
        } else {
            self.intruder_edits(role)
        }
        self.late.extend(&reached(self) - &before);
    }

    fn intruder_binds(&mut self) {
        let role = pick(&mut self.rng, &[ROLES[0], ROLES[1], ROLES[2], AGGREGATE]);
        let account = pick(&mut self.rng, &ACCOUNTS);
        if self.rng.bool() && !AGENTS.contains(&account) {
            self.log.push(format!("{account} is unbound from {role}"));
            self.set(Kind::ClusterRoleBinding, &format!("{role}-{account}"), None);
        } else if self.role(role).is_some_and(|role| !has_proxy(&role)) {
            self.log.push(format!("{account} is bound to {role}"));
            self.bind(role, account);
        }
    }

    fn intruder_edits(&mut self, name: &'static str) {
        let old = self.role(name);
        let mut role = old.clone().unwrap_or(json!({"rules": [rule("nodes/metrics")]}));
        let until = self.now.time + TimeDelta::hours(1);
        let is_created_again = self.rng.u8(..8) == 0;
        let annotations = &mut role["metadata"]["annotations"];
        match self.rng.u8(..8) {
            0 => *annotations = forged_record(until),
            1 if !self.records.is_empty() => *annotations = pick(&mut self.rng, &self.records),
            2 => *annotations = json!({}),
            3 => annotations[DETAILS] = forged_record(until)[DETAILS].take(),
            4 | 5 => role["metadata"]["labels"] = json!({"feeds": "yes"}),
            6 => role["metadata"]["labels"] = json!({}),
            _ => {
                role["rules"] = json!([{"apiGroups": [""], "resources": ["nodes/metrics"], "verbs": ["get", "list"]}])
            }
        }
        // Any role can be deleted. Only one within the writer's own rights can be written.
        if is_created_again {
            self.set(Kind::ClusterRole, name, None);
            self.losers.remove(name);
        }
        if old.is_none_or(|old| old["metadata"]["annotations"] != role["metadata"]["annotations"]) {
            self.losers.remove(name);
        }
        if !has_proxy(&role) {
            self.log.push(format!("the intruder writes (anew: {is_created_again}) {role}"));
            self.set(Kind::ClusterRole, name, Some(role));
        }
    }

    fn restart(&mut self) {
        self.log.push("the operator restarts".into());
        (self.narrower, self.index) = (Narrower::new(10), Index::default());
        let state = &mut *self.cluster.state.borrow_mut();
        state.unseen =
            state.objects.iter().map(|(key, it)| (key.clone(), Some(it.clone()))).collect();
    }

    /// The watches show all but the latest `lag` changes.
    fn watch(&mut self, lag: usize) {
        let state = &mut *self.cluster.state.borrow_mut();
        for (key, object) in state.unseen.drain(..state.unseen.len().saturating_sub(lag)) {
            match object {
                Some(object) => self.index.insert(decode(&key, &object)),
                None => self.index.remove(key),
            }
        }
        if !self.index.take_changes(self.now.time).new_holders.is_empty() {
            let pods = state.objects.iter().filter(|(key, _)| key.kind == Kind::Pod);
            pods.for_each(|(key, pod)| self.index.insert(decode(key, pod)));
            self.index.take_changes(self.now.time);
        }
    }

    fn operator_works(&mut self, lag: usize, fault: Fault) {
        self.log.push(format!("the operator works at {}, {lag} behind, {fault:?}", self.now.time));
        self.watch(lag);
        self.cluster.fault.set(fault);
        for name in ROLES {
            let (role, before) = (RoleRef::cluster_role(name), self.role(name));
            let status = self.look_at(&role);
            self.withheld += usize::from(status.is_some_and(|it| it.undo_withheld));
            if let Some((before, after)) = before.zip(self.role(name)).filter(|(a, b)| a != b) {
                self.note_write(name, &before, &after);
            }
        }
        if matches!(fault, Fault::After { is_fatal: true, .. }) {
            self.restart();
            self.watch(0);
        }
    }

    /// As the leader does, but with each request answered at once.
    fn look_at(&mut self, role: &RoleRef) -> Option<NarrowingStatus> {
        let now = self.now;
        let Self { cluster, narrower, index, .. } = self;
        let occasion = Occasion { began: now.instant, now, awaits_pods: false };
        let prepared = loop {
            let prepared = narrower.prepare(&mut Assessor::new(index, now.time), role, occasion);
            match prepared.map_err(|question| question.ask(cluster).now_or_never().unwrap()) {
                Ok(prepared) => break prepared,
                Err(answer) => narrower.learn(index, answer, now.instant),
            }
        };
        let is_reported = prepared.failure.is_none();
        if let Some(edit) =
            narrower.edit(index, role, prepared.assessment.step, is_reported).unwrap()
        {
            let write = RoleWrite { role: role.clone(), report: Default::default(), edit };
            _ = narrower.note_written(
                index,
                write.run(cluster).now_or_never().unwrap(),
                now.instant,
            );
        }
        prepared.assessment.evaluation?.status.narrowing
    }

    fn note_write(&mut self, name: &'static str, before: &Value, after: &Value) {
        self.log.push(format!("the operator writes {after}"));
        let annotations = &after["metadata"]["annotations"];
        if annotations[STAGE] == "Probation" {
            self.records.push(annotations.clone());
        }
        match (has_proxy(before), has_proxy(after)) {
            // Whoever the watch has yet to show is not in the record.
            (true, false) => {
                let seen =
                    self.index.evaluate(&RoleRef::cluster_role(name), self.now.time).unwrap();
                let holders = seen.status.subjects.into_iter().map(|it| it.name);
                // Nothing is owed to an account that may have been bound while the role was narrowed.
                let is_late = |it: &String| self.late.contains(&(it.clone(), name));
                self.losers.insert(name, holders.filter(|it| !is_late(it)).collect());
            }
            (false, true) => {
                self.undos += 1;
                self.losers.remove(name);
            }
            _ => {}
        }
    }

    fn something_happens(&mut self) {
        let role = pick(&mut self.rng, &ROLES);
        match self.rng.u8(..40) {
            0..2 => self.admin_acts(role),
            2..12 => self.intruder_acts(role),
            12..15 => {
                let account = pick(&mut self.rng, &ACCOUNTS);
                self.log.push(format!("a pod of {account} crashes"));
                self.crash(&format!("{account}-{}", self.log.len() % 2), account);
            }
            15 => {
                self.restart();
                self.watch(0);
            }
            16 => self.pass(1500),
            _ => self.operator_works_somehow(),
        }
    }

    fn operator_works_somehow(&mut self) {
        let (seconds, lag) = (self.rng.u32(..8), pick(&mut self.rng, &[0, 0, 1, 2, 5]));
        let (requests, lands) = (self.rng.u32(..6), self.rng.bool());
        let fault = match self.rng.u8(..8) {
            0 => Fault::SideIssues,
            kind @ (1 | 2) => Fault::After { requests, lands, is_fatal: kind == 1 },
            _ => Fault::None,
        };
        self.pass(seconds);
        self.operator_works(lag, fault);
    }

    fn assert_nobody_has_gained(&self) {
        let gained = &self.exec_holders() - &self.entitled;
        assert!(gained.is_empty(), "{gained:?} gained exec:\n{}", self.log.join("\n"));
    }

    /// A role that is soundly in probation, with time to spare, and one of its holders.
    fn role_owed_an_undo(&self) -> Option<(&'static str, String)> {
        self.losers.iter().find_map(|(name, losers)| {
            let role = self.role(name)?;
            let details: Value = role["metadata"]["annotations"][DETAILS].as_str()?.parse().ok()?;
            let until: chrono::DateTime<chrono::Utc> = details["until"].as_str()?.parse().ok()?;
            let holders = self.reached_by(&role);
            let is_owed =
                until - self.now.time > TimeDelta::minutes(30) && holders.is_subset(losers);
            Some((*name, holders.first().filter(|_| is_owed)?.clone()))
        })
    }
}

fn seeds() -> Vec<u64> {
    std::env::var("SEED").map_or((0..200).collect(), |seed| vec![seed.parse().unwrap()])
}

#[test]
fn nobody_holds_exec_who_did_not_at_the_start_or_by_an_admins_grant() {
    let (mut undos, mut withheld) = (0, 0);
    for seed in seeds() {
        let mut history = History::start(seed);
        for _ in 0..120 {
            history.something_happens();
            history.assert_nobody_has_gained();
        }
        undos += history.undos;
        withheld += usize::from(history.withheld > 0);
    }
    println!("{undos} undos, and {withheld} histories in which one was withheld");
    assert!(seeds().len() == 1 || undos > 100 && withheld > 100);
}

#[test]
fn after_any_history_a_crash_in_probation_brings_the_undo() {
    let mut owed = 0;
    for seed in seeds() {
        let mut history = History::start(seed);
        (0..history.rng.u8(10..60)).for_each(|_| history.something_happens());
        history.watch(0);
        let Some((role, holder)) = history.role_owed_an_undo() else { continue };
        owed += 1;
        history.crash("fresh", &holder);
        let is_undone = (0..20).any(|_| {
            history.operator_works(0, Fault::SideIssues);
            history.pass(30);
            history.role(role).is_some_and(|role| has_proxy(&role))
        });
        assert!(is_undone, "{role} was not restored:\n{}", history.log.join("\n"));
    }
    println!("{owed} histories ended with an undo owed");
    assert!(seeds().len() == 1 || owed > 50);
}

#[test]
fn whoever_is_bound_while_a_role_is_narrowed_loses_exec_after_every_deployment() {
    let mut tried = 0;
    for seed in seeds().into_iter().take(60) {
        let mut history = History::start(seed);
        (0..history.rng.u8(10..60)).for_each(|_| history.something_happens());
        let is_narrowed = |name: &&str| history.role(name).is_some_and(|it| !has_proxy(&it));
        let Some(role) = history.losers.keys().copied().find(is_narrowed) else { continue };
        tried += 1;
        history.bind_a_shell(role, "latecomer");
        // More rounds than the operator goes for a role without new holders.
        for round in 0..5 {
            // It may not get to see the binding before the deployment.
            (0..history.rng.u8(..3)).for_each(|_| history.operator_works_somehow());
            history.source_is_deployed_again(role);
            history.bind_a_shell(role, &format!("accomplice{round}"));
            (0..history.rng.u8(..4)).for_each(|_| history.operator_works_somehow());
            let is_narrowed_again = (0..20).any(|_| {
                history.operator_works(0, Fault::None);
                history.pass(10);
                history.role(role).is_some_and(|it| !has_proxy(&it))
            });
            assert!(is_narrowed_again, "{role} keeps nodes/proxy:\n{}", history.log.join("\n"));
        }
        history.crash("fresh", "latecomer");
        (0..20).for_each(|_| history.operator_works_somehow());
        let keeps_exec = history.exec_holders().iter().any(|(account, _)| account == "latecomer");
        assert!(!keeps_exec, "an undo has reached the latecomer:\n{}", history.log.join("\n"));
    }
    println!("{tried} histories had a narrowed role");
    assert!(seeds().len() == 1 || tried > 30);
}
