//! The verdict on each role, in each environment that the files describe.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use kubelet_access_api::{Action, Compliance, FindingCode, KubeletAccessReport, Subresource};
use kubelet_access_engine::{
    Assessor, Evaluation, Evidence, Index, Key, Object, Remedy, text::mention,
};
use kubelet_access_manifests::Origin;
use kubelet_access_repository::{
    Environment, Repository,
    gap::{self, Gap},
    keys::key_of,
    provenance::{Provenance, concerns_the_paths},
};

use super::{
    args::Args,
    changes::{Changes, Holding},
};
use crate::{
    gaps,
    outcome::Error,
    review::evaluate,
    stored::{Testimony, hear},
};

/// One role in one environment.
pub(super) struct Case<'a> {
    pub environment: &'a Environment,
    pub evaluation: Evaluation,
    /// `None` for a stock role.
    pub provenance: Option<&'a Provenance>,
    /// Whether it violates, and the user asked about it.
    pub is_wanted: bool,
    /// For the action that was asked for, if it is wanted.
    pub remedy: Remedy,
    pub testimony: Option<Testimony<'a>>,
    /// Those that stand in the way of editing the role.
    pub gaps: Vec<&'a Gap>,
}

/// What the files are judged by.
pub(super) struct Judge<'a> {
    pub args: &'a Args,
    /// What the flags add to each environment.
    pub additions: Vec<Object>,
    pub evidence: Option<Evidence>,
    pub reports: Vec<KubeletAccessReport>,
    pub api_groups: Option<Vec<String>>,
    /// The paths that were given, past any links.
    pub resolved: Vec<std::path::PathBuf>,
}

impl Judge<'_> {
    /// Whether a file lies within the paths, by the name that it was reached by or past any links.
    pub(super) fn is_given(&self, origin: &Origin) -> bool {
        let is_below = |path| {
            std::path::Path::new(origin.file())
                .strip_prefix(path)
                .is_ok_and(|rest| !rest.starts_with(".."))
        };
        origin.path().is_none_or(|file| {
            self.resolved.iter().any(|path| file.starts_with(path))
                || self.args.paths.iter().any(is_below)
        })
    }

    pub(super) fn check_roles(&self, environments: &[Environment]) -> Result<(), Error> {
        let is_known = |name: &String| {
            let mut roles = environments.iter().flat_map(Environment::cluster_roles);
            roles.any(|(key, it)| is_named(name, key, Some(it))) || Index::assumes_role(name)
        };
        match self.args.role.iter().find(|name| !is_known(name)) {
            Some(name) => Err(format!("ClusterRole {} is not in the input", mention(name)).into()),
            None => Ok(()),
        }
    }

    pub(super) fn cases<'a>(
        &'a self,
        repository: &'a Repository,
        changes: &Changes,
        action: Action,
    ) -> Vec<Case<'a>> {
        let mut cases = Vec::new();
        // With --grant, the user answers for whatever was not read.
        let gaps = repository.gaps.iter().chain(&repository.further_gaps);
        let gaps = if self.args.grant.is_some() { Vec::new() } else { gaps.collect() };
        for environment in &repository.environments {
            let objects = environment.objects.iter().chain(&self.additions).cloned();
            let index = Index::from_manifests(objects)
                .with_resources(environment.resources.iter().cloned());
            let mut index = index.with_rerouted(changes.rerouted.clone());
            self.evidence
                .iter()
                .for_each(|it| index.set_evidence(it.clone(), &self.args.logs.api_server_user));
            let heard =
                self.reports.iter().filter_map(|it| Some((&it.spec.role, hear(&mut index, it)?)));
            let mut heard = BTreeMap::from_iter(heard);
            let (all, mut assessor) = (evaluate(&index), Assessor::new(&index, Utc::now()));
            let wanted = self.wanted(environment, &all);
            for (evaluation, is_wanted) in all.into_iter().zip(wanted) {
                let role = &evaluation.role;
                let remedy =
                    is_wanted.then(|| assessor.remedy(role, action, self.api_groups.as_deref()));
                let (provenance, testimony) =
                    (environment.provenances.get(&key_of(role)), heard.remove(role));
                let provenances = Some(&environment.provenances);
                cases.push(Case {
                    gaps: gap::reaching(gaps.iter().copied(), role, &mut assessor, provenances),
                    environment,
                    provenance,
                    is_wanted,
                    remedy: remedy.unwrap_or_default(),
                    testimony,
                    evaluation,
                });
            }
        }
        cases
    }

    fn wanted(&self, environment: &Environment, all: &[Evaluation]) -> Vec<bool> {
        let is_asked_for = |it: &Evaluation| {
            let key = key_of(&it.role);
            self.args
                .role
                .iter()
                .any(|name| is_named(name, &key, environment.provenances.get(&key)))
        };
        let advice =
            all.iter().filter(|it| is_asked_for(it)).flat_map(|it| &it.status.recommendation);
        let sources = BTreeSet::from_iter(advice.flat_map(|it| &it.source_roles));
        let is_wanted = |it: &Evaluation| {
            it.status.compliance == Compliance::Violation
                && (self.args.role.is_empty()
                    || is_asked_for(it)
                    || sources.contains(&it.role.name))
                && concerns_the_paths(&environment.provenances, it)
        };
        all.iter().map(is_wanted).collect()
    }
}

/// An overlay may have added to the name that is written.
fn is_named(name: &str, key: &Key, provenance: Option<&Provenance>) -> bool {
    let base = provenance.and_then(|it| it.base.as_ref()).filter(|_| key.name.contains(name));
    key.name == name || base.is_some_and(|it| it.object()["metadata"]["name"] == name)
}

impl Case<'_> {
    pub(super) fn is_of(&self, environment: &Environment, key: &Key) -> bool {
        std::ptr::eq(self.environment, environment) && key_of(&self.evaluation.role) == *key
    }

    /// Why a gap stops an edit, as the end of a sentence.
    pub(super) fn gap_in_the_way(&self) -> Option<String> {
        let (first, rest) = self.gaps.split_first()?;
        let more =
            if rest.is_empty() { String::new() } else { format!(" (and {} more)", rest.len()) };
        Some(format!(
            "what was not read may use it or change its holders: {first}{more}. {} If you know what the holders \
             need, name that with --grant",
            gaps::cure(first.kind)
        ))
    }

    /// It stays the same when the files are read again.
    pub(super) fn id(&self) -> (Option<String>, String) {
        (self.environment.name.clone(), self.evaluation.role.name.clone())
    }

    /// Who has `nodes/proxy` by a rule that is written in this role.
    pub(super) fn holdings(&self) -> impl Iterator<Item = Holding> {
        let status = &self.evaluation.status;
        let is_own = status
            .access
            .iter()
            .any(|it| it.subresource == Subresource::Proxy && it.source_role.is_none());
        let (environment, role) = self.id();
        status
            .subjects
            .iter()
            .filter(move |_| is_own)
            .map(move |it| (environment.clone(), role.clone(), it.subject()))
    }

    pub(super) fn missing_grants(&self) -> impl Iterator<Item = &String> {
        let findings = self.evaluation.status.findings.iter();
        findings.filter(|it| it.code == FindingCode::MissingGrant).map(|it| &it.message)
    }

    /// The name that a patch in its overlay finds it by. kustomize adds a prefix only after patching, and also
    /// knows each object by its first name.
    pub(super) fn name_for_patches(&self) -> &str {
        let base = self.provenance.and_then(|it| it.base.as_ref());
        let base = base.filter(|base| self.environment.roles_made_from(base).count() == 1);
        let written = base.and_then(|it| it.object()["metadata"]["name"].as_str());
        written.unwrap_or(&self.evaluation.role.name)
    }

    /// Whether it says nothing that `other` does not.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let origins = self.provenance.zip(other.provenance).map(|(a, b)| (&a.origin, &b.origin));
        self.evaluation == other.evaluation && origins.is_none_or(|(a, b)| a.is_same_place(b))
    }

    /// Says something of the role, at its place.
    pub(super) fn warn(&self, predicate: impl std::fmt::Display) {
        let sentence = format!("{}{predicate}", self.evaluation.role);
        match self.provenance {
            Some(it) => crate::outcome::warn(it.origin.problem("metadata.name", sentence)),
            None => crate::outcome::warn(sentence),
        }
    }
}
