//! Decides whether a step that the engine calls for may be taken now, and takes it.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use chrono::Utc;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Api;
use kubelet_access_api::{Blocker, BlockerCode, KubeletAccessPolicySpec, NarrowingMode, RoleRef};
use kubelet_access_engine::{
    Assessment, Index, Key, Kind, MOST_ROUNDS, ROUND_MEMORY, Step, StepKind, condition,
    text::mention,
};
use serde_json::json;
use tokio::time::Instant;

use crate::{
    cluster::{Cluster, Failure, fetch},
    raw::config_map,
    roles::RoleApi,
    view::View,
};

/// The chart's ValidatingAdmissionPolicy on the operator's own writes, and its binding.
const RESTRAINT: &str = "kubelet-access-restraint";
/// A role waits this long once it could be narrowed. A chart creates its workloads after its RBAC.
const SETTLE: Duration = Duration::from_secs(5);
const RECHECK: Duration = Duration::from_secs(5);
/// ConfigMaps are not watched, since that would take the right to list them.
const CONFIG_MAP_AGE: Duration = Duration::from_secs(30);
const MOST_CONFIG_MAPS: usize = 256;
const MINUTE: Duration = Duration::from_secs(60);

pub(crate) struct Narrower {
    per_minute: usize,
    /// Whether the chart's restraint is installed, and when that was last looked up.
    installed: Option<(bool, Instant)>,
    /// What came of the last test of the restraint, and when.
    probed: Option<(Option<Blocker>, Instant)>,
    config_maps: BTreeMap<Key, Instant>,
    ready_since: BTreeMap<RoleRef, Instant>,
    changed: VecDeque<(RoleRef, StepKind, Instant)>,
}

/// An assessment, with its step held back unless it is to be taken now.
pub(crate) struct Prepared {
    pub assessment: Assessment,
    pub look_again: Option<Instant>,
}

fn not_enabled() -> Blocker {
    let message = format!(
        "The operator may not edit roles, or its restraint (ValidatingAdmissionPolicy {RESTRAINT} \
         and its binding) is missing. Install the chart with narrowing.enabled=true."
    );
    Blocker { code: BlockerCode::NotEnabled, message }
}

/// Reading them may make `allowUnverified` needless, so it is the cure to try first.
fn point_to_config_maps(assessment: &mut Assessment) {
    let advice = assessment.evaluation.iter_mut().flat_map(|it| &mut it.status.recommendation);
    for blocker in advice.flat_map(|it| &mut it.blockers) {
        if blocker.code == BlockerCode::Unverified {
            blocker.message += " But first try the chart's narrowing.enabled, without which the \
                operator cannot read ConfigMaps.";
        }
    }
}

impl Narrower {
    pub(crate) fn new(per_minute: usize) -> Self {
        Self {
            per_minute,
            installed: None,
            probed: None,
            config_maps: BTreeMap::new(),
            ready_since: BTreeMap::new(),
            changed: VecDeque::new(),
        }
    }

    /// Whether the operator may edit roles, if the policy asks it to.
    pub(crate) async fn condition(
        &mut self,
        cluster: &Cluster,
        policy: &KubeletAccessPolicySpec,
    ) -> Result<Option<Condition>, Failure> {
        if policy.narrowing.as_ref().is_none_or(|it| it.mode != Some(NarrowingMode::Apply)) {
            return Ok(None);
        }
        Ok(Some(match self.obstacle(cluster).await? {
            Some(it) => condition("Narrowing", false, it.code, it.message, Utc::now()),
            None => {
                condition("Narrowing", true, "Enabled", "The operator may edit roles", Utc::now())
            }
        }))
    }

    /// What keeps the operator from narrowing any role at all, as far as is known.
    async fn obstacle(&mut self, cluster: &Cluster) -> Result<Option<Blocker>, Failure> {
        Ok(match self.is_installed(cluster).await? {
            true => self.probed.as_ref().and_then(|(blocker, _)| blocker.clone()),
            false => Some(not_enabled()),
        })
    }

    async fn is_installed(&mut self, cluster: &Cluster) -> Result<bool, Failure> {
        if let Some((is_installed, _)) = self.installed.filter(|(_, at)| at.elapsed() < RECHECK) {
            return Ok(is_installed);
        }
        let action = "read the restraint";
        let policies = Api::<ValidatingAdmissionPolicy>::all(cluster.client.clone());
        let bindings = Api::<ValidatingAdmissionPolicyBinding>::all(cluster.client.clone());
        let is_installed = fetch(action, policies.get_metadata(RESTRAINT)).await?.is_some()
            && fetch(action, bindings.get_metadata(RESTRAINT)).await?.is_some();
        if !is_installed {
            self.probed = None;
        }
        self.installed = Some((is_installed, Instant::now()));
        Ok(is_installed)
    }

    /// Rehearses a forbidden edit. Only its refusal shows that the restraint binds this very token.
    async fn probe(&mut self, cluster: &Cluster, role: &RoleRef) -> Result<(), Failure> {
        let forbidden =
            json!({"metadata": {"labels": {"kubeletaccess.io/restraint-test": "dry-run"}}});
        let blocker = match RoleApi::new(&cluster.client, &role.name).rehearse(&forbidden).await {
            Err(failure)
                if failure.mentions(&format!("ValidatingAdmissionPolicy '{RESTRAINT}'")) =>
            {
                None
            }
            Err(failure) if failure.is_forbidden() => Some(not_enabled()),
            Err(failure) => return Err(failure),
            Ok(_) => Some(Blocker {
                code: BlockerCode::Unrestrained,
                message: format!(
                    "ValidatingAdmissionPolicy {RESTRAINT} did not stop a forbidden edit. Run the \
                     operator as the chart's ServiceAccount, and put the policy back with `helm upgrade`."
                ),
            }),
        };
        self.probed = Some((blocker, Instant::now()));
        Ok(())
    }

    pub(crate) async fn prepare(
        &mut self,
        cluster: &Cluster,
        view: &mut View,
        role: &RoleRef,
    ) -> Result<Prepared, Failure> {
        let now = Instant::now();
        let ready_since = self.ready_since.remove(role);
        let is_ripe =
            ready_since.is_some_and(|since| since + SETTLE <= now) && self.next_slot(now) <= now;
        let mut assessment = view.index.assess(role, Utc::now());
        let mut look_again = None;
        if !assessment.config_maps.is_empty() {
            look_again = Some(now + CONFIG_MAP_AGE);
            let max_age = if is_ripe { Duration::ZERO } else { CONFIG_MAP_AGE };
            if self.read_config_maps(cluster, &mut view.index, &assessment, max_age).await? {
                assessment = view.index.assess(role, Utc::now());
            }
            if !self.is_installed(cluster).await? {
                point_to_config_maps(&mut assessment);
            }
        }
        let Some(step) = assessment.step.take() else {
            return Ok(Prepared { assessment, look_again });
        };

        let mut due = now + (step.due - Utc::now()).to_std().unwrap_or_default();
        if step.kind.is_a_change() {
            let blocker = self.blocker(cluster, role, is_ripe).await?;
            if let Some((blocker, evaluation)) = blocker.zip(assessment.evaluation.as_mut()) {
                evaluation.refuse(blocker);
                due = now + RECHECK;
            } else {
                let since =
                    *self.ready_since.entry(role.clone()).or_insert(ready_since.unwrap_or(now));
                due = if is_ripe { now } else { (since + SETTLE).max(self.next_slot(now)) };
            }
        } else if !self.is_installed(cluster).await? {
            due = due.max(now + RECHECK);
        }
        // The pods of a new holder might have shown a reason not to.
        if view.pending_pod_requests > 0 {
            due = due.max(now + Duration::from_millis(200));
        }
        assessment.step = (due <= now).then_some(step);
        let wait = Some(due).filter(|due| *due > now);
        Ok(Prepared { assessment, look_again: look_again.into_iter().chain(wait).min() })
    }

    async fn blocker(
        &mut self,
        cluster: &Cluster,
        role: &RoleRef,
        is_ripe: bool,
    ) -> Result<Option<Blocker>, Failure> {
        // Rounds are counted on the role. This is for a reverter that wipes the count too.
        let rounds =
            self.changed.iter().filter(|(it, kind, _)| it == role && *kind == StepKind::Narrow);
        if rounds.count() >= MOST_ROUNDS as usize {
            let message = format!(
                "nodes/proxy came back after each of {MOST_ROUNDS} narrowings today. Change it in the role's source."
            );
            return Ok(Some(Blocker { code: BlockerCode::KeepsComingBack, message }));
        }
        let is_stale =
            is_ripe || self.probed.as_ref().is_none_or(|(_, at)| at.elapsed() >= RECHECK);
        if self.is_installed(cluster).await? && is_stale {
            self.probe(cluster, role).await?;
        }
        self.obstacle(cluster).await
    }

    /// When the limit on narrowings a minute next leaves room for one.
    fn next_slot(&mut self, now: Instant) -> Instant {
        self.changed.retain(|(.., at)| at.elapsed().as_secs_f64() < ROUND_MEMORY.as_seconds_f64());
        match self.per_minute.checked_sub(1) {
            Some(others) => {
                self.changed.iter().nth_back(others).map_or(now, |(.., at)| *at + MINUTE)
            }
            None => now + MINUTE,
        }
    }

    /// Returns whether the index may have changed.
    async fn read_config_maps(
        &mut self,
        cluster: &Cluster,
        index: &mut Index,
        assessment: &Assessment,
        max_age: Duration,
    ) -> Result<bool, Failure> {
        let known = self.config_maps.len();
        self.config_maps.retain(|_, read| read.elapsed() < 4 * CONFIG_MAP_AGE);
        let mut has_changed = self.config_maps.len() < known;
        if has_changed {
            index.retain(Kind::ConfigMap, |key| self.config_maps.contains_key(key));
        }
        // The right to read them comes with narrowing.
        if !self.is_installed(cluster).await? {
            return Ok(has_changed);
        }
        for key in assessment.config_maps.iter().take(MOST_CONFIG_MAPS) {
            if self.config_maps.get(key).is_some_and(|read| read.elapsed() < max_age) {
                continue;
            }
            match config_map(&cluster.client, key).await {
                Ok(Some(object)) => index.insert(object),
                Err(failure) if !failure.is_forbidden() => return Err(failure),
                _ => index.remove(key.clone()),
            }
            self.config_maps.insert(key.clone(), Instant::now());
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// The watch then shows the new role, from which the report and the next step follow.
    pub(crate) async fn take(
        &mut self,
        cluster: &Cluster,
        role: &RoleRef,
        step: Step,
    ) -> Result<(), Failure> {
        let api = RoleApi::new(&cluster.client, &role.name);
        let patch = match step.kind {
            StepKind::ReleaseRules => api.release_patch().await?,
            // Another role in the same batch may have taken the last slot.
            kind if kind.is_a_change() && self.next_slot(Instant::now()) > Instant::now() => None,
            _ => Some(step.patch),
        };
        let Some(patch) = patch else { return Ok(()) };
        cluster.write("clusterroles", api.patch(&patch)).await?;
        tracing::info!(role = mention(&role.name), step = %step.kind, "wrote to a role");
        if step.kind.is_a_change() {
            self.ready_since.remove(role);
            self.changed.push_back((role.clone(), step.kind, Instant::now()));
        }
        Ok(())
    }
}
