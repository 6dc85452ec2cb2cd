//! Steps that change a cluster, and what only a cluster can tell about them.

use std::{cell::RefCell, collections::BTreeMap, thread};

use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};
use kubelet_access_api::{
    Action, Basis, BlockerCode, KubeletAccessReport, Operation, Phase, RoleRef,
};
use kubelet_access_engine::{
    Change, Edit, Evaluation, Index, Key, Kind, Remedy, Rollout,
    text::{list, mention},
};
use kubelet_access_repository::{
    keys::{cluster_key, key_of},
    owner::{self, Owner},
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{
    outsiders::Outsiders,
    shell::{line, pipeline},
    steps::{Step, Store, Subject, by_hand, grant_flag, run},
    upgrades::keeping,
};
use crate::{
    connect::{Target, runtime, within_time},
    escape, fix,
    fleet::CLUSTERS_AT_ONCE,
    outcome,
    review::{Report, evaluate},
    stored::hear,
    survey::Input,
};

pub(super) struct Cluster {
    pub target: Target,
    runtime: Runtime,
    client: Client,
    /// The operator's, if it runs there.
    reports: BTreeMap<RoleRef, KubeletAccessReport>,
    /// Why they could not be listed. They may show a need that no configuration does.
    pub reports_failure: Option<String>,
    pub api_groups: Option<Vec<String>>,
    /// Those that have been asked for.
    objects: RefCell<BTreeMap<Key, Option<Value>>>,
}

impl Cluster {
    /// Side by side, so that a fleet takes no longer than its slowest cluster. Files have `None`.
    pub(super) fn consult_all(inputs: &mut [Input]) -> Vec<Option<Self>> {
        let batches = inputs.chunks_mut(CLUSTERS_AT_ONCE).flat_map(|batch| {
            thread::scope(|scope| {
                let threads =
                    Vec::from_iter(batch.iter_mut().map(|Input { target, index, .. }| {
                        let target = target.clone()?;
                        Some(scope.spawn(|| Self::consult(target, index)))
                    }));
                Vec::from_iter(threads.into_iter().map(|it| it?.join().ok()?))
            })
        });
        batches.collect()
    }

    /// Adds what the operator has proved to the index.
    fn consult(target: Target, index: &mut Index) -> Option<Self> {
        let runtime = runtime().ok()?;
        let client =
            runtime.block_on(async { target.client() }).inspect_err(|it| outcome::warn(it)).ok()?;
        let all = runtime.block_on(within_time(
            Api::<KubeletAccessReport>::all(client.clone()).list(&ListParams::default()),
        ));
        let api_groups =
            runtime.block_on(target.api_groups()).inspect_err(|it| outcome::warn(it)).ok();
        let may_have_reports = api_groups
            .as_ref()
            .is_none_or(|all| all.iter().any(|group| *group == KubeletAccessReport::group(&())));
        let (reports, reports_failure) = match all {
            Ok(list) => (list.items, None),
            Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(it)) if it.code == 404) => {
                (Vec::new(), None)
            }
            Err(error) => {
                let failure = format!("cannot list the operator's reports: {error}");
                (Vec::new(), may_have_reports.then_some(failure))
            }
        };
        let rests_on_evidence = |it: &&KubeletAccessReport| {
            it.status
                .iter()
                .flat_map(|it| &it.recommendation)
                .any(|it| it.basis == Basis::AuditEvidence)
        };
        reports.iter().filter(rests_on_evidence).for_each(|report| _ = hear(index, report));
        let reports = reports.into_iter().map(|it| (it.spec.role.clone(), it)).collect();
        let objects = RefCell::default();
        let cluster =
            Self { target, runtime, client, reports, reports_failure, api_groups, objects };
        // Nearly every plan needs these, and later the clusters would be asked one after the other.
        for Evaluation { role, status, .. } in evaluate(index) {
            let mut bindings = status
                .subjects
                .iter()
                .filter(|it| !it.violates.is_empty())
                .flat_map(|it| &it.bindings);
            let first = bindings.next().map(|it| cluster_key(Kind::ClusterRoleBinding, &it.name));
            first
                .into_iter()
                .flat_map(|it| [key_of(&role), it])
                .for_each(|key| _ = cluster.get(&key));
        }
        Some(cluster)
    }

    /// The operator may have seen calls that no configuration shows, and knows how far it has come.
    pub(super) fn amend(&self, Evaluation { role, status, .. }: &mut Evaluation) {
        let stored = self.reports.get(role).and_then(|it| it.status.as_ref());
        let Some(stored) = stored.filter(|it| it.violator_digest == status.violator_digest) else {
            return;
        };
        status.narrowing.clone_from(&stored.narrowing);
        let Some((own, theirs)) =
            status.recommendation.as_mut().zip(stored.recommendation.as_ref())
        else {
            return;
        };
        let news = theirs
            .blockers
            .iter()
            .filter(|it| it.code == BlockerCode::ProxyNeeded && !own.blockers.contains(it));
        let news = Vec::from_iter(news.cloned());
        if !news.is_empty() {
            own.action = Some(theirs.action.unwrap_or(Action::Investigate));
            own.blockers.retain(|it| it.code != BlockerCode::Unverified);
            own.blockers.extend(news);
        }
    }

    fn get(&self, key: &Key) -> Option<Value> {
        self.objects.borrow_mut().entry(key.clone()).or_insert_with(|| self.fetch(key)).clone()
    }

    fn fetch(&self, Key { kind, namespace, name }: &Key) -> Option<Value> {
        let (group, version) =
            kind.api_version().rsplit_once('/').unwrap_or(("", kind.api_version()));
        let resource =
            ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &kind.to_string()));
        let api: Api<DynamicObject> = match namespace.is_empty() {
            true => Api::all_with(self.client.clone(), &resource),
            false => Api::namespaced_with(self.client.clone(), namespace, &resource),
        };
        serde_json::to_value(self.runtime.block_on(within_time(api.get(name))).ok()?).ok()
    }

    /// That of the role, or for a stock role that of a binding.
    pub(super) fn owner(&self, report: &Report<'_>) -> Option<Owner> {
        let is_stock = report.obstacles().any(|it| it.code == BlockerCode::StockRole);
        let bindings = report
            .violators()
            .flat_map(|it| &it.bindings)
            .map(|it| cluster_key(Kind::ClusterRoleBinding, &it.name));
        let key = bindings.take(1).find(|_| is_stock).unwrap_or(key_of(&report.evaluation.role));
        owner::by_marks(&self.get(&key)?)
    }

    fn kubectl(&self, words: &[&str]) -> Option<String> {
        let flags = self.target.words();
        line(
            ["kubectl"]
                .into_iter()
                .chain(flags.iter().map(String::as_str))
                .chain(words.iter().copied()),
        )
    }

    fn patch(&self, object: &Key, operations: &[Operation]) -> Option<String> {
        self.kubectl(&[
            "patch",
            &reference(object),
            "--type=json",
            "--patch",
            &escape::compact_json(&json!(operations)),
        ])
    }

    fn step(
        &self,
        subject: &Subject<'_, '_>,
        Edit { rollout, object, change, .. }: &Edit,
    ) -> Option<Step> {
        let name = mention(object);
        Some(match change {
            Change::Create(value) => {
                let text = line(["printf", "%s", &escape::compact_json(value)]);
                run(
                    format!("Create {name}."),
                    pipeline([text, self.kubectl(&["create", "-f", "-"])]),
                )
            }
            Change::Patch(operations) if *rollout == Rollout::Grant => {
                run("Add the narrow grant first.", self.patch(object, operations))
            }
            Change::Patch(operations) => run(
                "Take nodes/proxy away. This fails if the rules have changed since.",
                self.patch(object, operations),
            ),
            Change::Unbind(subjects) => {
                let binding = self.get(object).unwrap_or_default();
                let operations = change.operations(&binding);
                let left = binding["subjects"].as_array().map_or(0, Vec::len);
                match operations.as_deref() {
                    // Each subject takes a test and a removal.
                    Some(all) if all.len() == 2 * left => run(
                        format!("Delete {name}."),
                        self.kubectl(&["delete", &reference(object)]),
                    ),
                    all => run(
                        format!("Take {} out of {name}.", list(subjects, 3)),
                        all.and_then(|it| self.patch(object, it)),
                    ),
                }
            }
            _ => return self.reroute(subject, object),
        })
    }

    /// `None` for a ConfigMap that has nothing to rewrite.
    fn reroute(&self, subject: &Subject<'_, '_>, object: &Key) -> Option<Step> {
        fix::obstacles_in("", &self.get(object)?)?;
        let (tls, advice) = subject.certificates();
        let get = self.kubectl(&["get", &reference(object), "-n", &object.namespace, "-o", "yaml"]);
        let rewrite = line(["kubelet-access", "fix", "-", "--reconfigure"].into_iter().chain(tls));
        let text = format!("Make the jobs in {} dial kubelets directly.{advice}", mention(object));
        Some(run(text, pipeline([get, rewrite, self.kubectl(&["replace", "-f", "-"])])))
    }

    fn restarts(&self, subject: &Subject<'_, '_>) -> Vec<Step> {
        let workloads = subject.report.violators().flat_map(|it| &it.workloads);
        let restartable =
            workloads.filter(|it| matches!(&*it.kind, "Deployment" | "DaemonSet" | "StatefulSet"));
        let mut steps = Vec::from_iter(restartable.map(|it| {
            let command = self.kubectl(&[
                "rollout",
                "restart",
                &format!("{}/{}", it.kind.to_lowercase(), it.name),
                "-n",
                &it.namespace,
            ]);
            run(format!("Restart {}, unless it reloads its configuration.", mention(it)), command)
        }));
        steps.push(by_hand(
            "See that the holders have the new configuration, and that their targets are up.",
        ));
        steps
    }

    /// Flux and Argo CD would undo an edit in the cluster.
    fn in_git(&self, subject: &Subject<'_, '_>, owner: &Owner, action: Action) -> Vec<Step> {
        let undone = format!("{owner} would undo an edit in the cluster.");
        let outsiders = Outsiders::of(subject, self);
        if action != Action::Narrow {
            let missing = outsiders.binding.map(|it| by_hand(format!(
                "{owner} does not install {}. See that its repository holds every binding to the role, and what runs as their \
                 subjects, since a plan for files protects only the holders that it sees.", mention(it))));
            let plan = line(["kubelet-access", "plan", ".", "--pull-charts"]);
            let plan = run(format!("{undone} Follow the plan for its repository."), plan);
            return missing.into_iter().chain([plan]).collect();
        }
        let has_report = self.reports.contains_key(&subject.report.evaluation.role);
        let export = self.kubectl(&["get", "kubeletaccessreports", "-o", "json"]);
        let export = export.map(|it| it + " > .reports.json");
        let export = run(format!("In the repository of {owner}, save the reports."), export);
        let (role, format) = (subject.role_flag(), owner::format(owner).unwrap_or_default());
        let words = ["kubelet-access", "fix", ".", &role, "--pull-charts", "-o", format, "--write"];
        let grant =
            subject.recommendation.grant.as_ref().filter(|_| outsiders.exist()).map(grant_flag);
        let reports = has_report.then_some("--reports=.reports.json");
        let fix = line(words.into_iter().chain(grant.as_deref()).chain(reports));
        let fix = run(format!("{undone} In its repository, add the change to it."), fix);
        has_report.then_some(export).into_iter().chain([fix]).collect()
    }
}

fn reference(object: &Key) -> String {
    format!("{}/{}", object.kind.to_string().to_lowercase(), object.name)
}

impl Store for Cluster {
    fn carry_out(&self, subject: &Subject<'_, '_>, action: Action, remedy: &Remedy) -> Vec<Step> {
        if let Some(owner) = subject
            .owner
            .as_ref()
            .filter(|it| owner::format(it).is_some() && action != Action::Unbind)
        {
            return self.in_git(subject, owner, action);
        }
        let mut steps = Vec::new();
        for (peer, theirs) in subject.peers.iter().filter(|_| action == Action::Reconfigure) {
            let grants = theirs
                .edits
                .iter()
                .filter(|it| it.rollout == Rollout::Grant)
                .filter_map(|it| self.step(subject, it));
            let text = format!(
                "Add the narrow grant to {}, whose holders load the same configuration.",
                mention(&peer.evaluation.role)
            );
            steps.extend(grants.map(|it| run(&text, it.command)));
        }
        let removal =
            (action != Action::Reconfigure || remedy.is_all_detours).then_some(Rollout::Removal);
        for rollout in [Rollout::Grant, Rollout::Configuration].into_iter().chain(removal) {
            let before = steps.len();
            steps.extend(
                remedy
                    .edits
                    .iter()
                    .filter(|it| it.rollout == rollout)
                    .filter_map(|it| self.step(subject, it)),
            );
            if rollout == Rollout::Configuration && action == Action::Reconfigure {
                let other = "Pipe each other object with such a job through \
                             `kubelet-access fix - --reconfigure`, and replace it. `explain` names them.";
                steps.extend(
                    (steps.len() == before
                        || remedy.detours.iter().any(|it| !it.contains("ConfigMap")))
                    .then(|| by_hand(other)),
                );
                steps.extend(self.restarts(subject));
            }
        }
        steps.extend(keeping(subject, self, action));
        steps
    }

    fn object(&self, _: &Subject<'_, '_>, key: &Key) -> Option<Value> {
        self.get(key)
    }

    fn apply(&self, _: &Subject<'_, '_>, file: &str) -> Step {
        run("Create the policy.", self.kubectl(&["create", "-f", file]))
    }

    fn learn(&self, subject: &Subject<'_, '_>) -> Vec<Step> {
        let narrowing = subject.report.evaluation.status.narrowing.as_ref();
        vec![by_hand(match narrowing.filter(|it| matches!(it.phase, Phase::Observing | Phase::Pending)) {
            Some(it) => format!("Wait for the operator, which is finding out what they call. {}", it.message),
            None => "Find out what they call: give a week of audit logs with --audit-log, or turn on the operator's audit \
                     feed. If you know that they only dial kubelets directly, vouch for what they need with a policy's \
                     narrowing.grant and narrowing.allowUnverified."
                .into(),
        })]
    }
}
