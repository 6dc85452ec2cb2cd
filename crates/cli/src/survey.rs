//! All that a command has read, and the gaps in it.

use std::collections::BTreeMap;

use kubelet_access_engine::{Index, Key, Kind, Object};
use kubelet_access_operator::Snapshot;
use kubelet_access_repository::{
    Environment, Repository,
    gap::{Gap, GapKind, Reach},
    provenance::Provenance,
};

use crate::{
    connect::Target,
    gaps,
    outcome::{self, Outcome},
};

/// All that a command was given.
#[derive(Default)]
pub(crate) struct Survey {
    pub inputs: Vec<Input>,
    /// Whether there are several clusters, so that each report must name its own.
    pub is_fleet: bool,
    /// They have been reported.
    pub gaps: Vec<Gap>,
    /// These cannot change the answer to the command's question, but they stop the edits that they may reach.
    pub further_gaps: Vec<Gap>,
    /// The contexts that could not be read at all. `gaps` says why.
    pub unread: Vec<String>,
    /// The details that the user's rights did not show. They have been reported.
    pub unseen: Vec<String>,
    pub is_strict: bool,
}

/// What a command wants to know. That decides what must be read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Question {
    WhoHolds,
    /// Also who can become a holder.
    WhoCanBecome,
    /// Also who else uses the roles in the paths.
    WhatToChange,
}

/// One cluster, or the files for one.
pub(crate) struct Input {
    pub index: Index,
    /// Where each object stands. `None` for a cluster.
    pub provenances: Option<BTreeMap<Key, Provenance>>,
    /// `None` for files.
    pub target: Option<Target>,
    /// The context that was asked for, or the environment among several in the files.
    pub context: Option<String>,
    /// See [`Environment::homes`].
    pub homes: BTreeMap<Key, String>,
}

impl Survey {
    pub(crate) fn add_files(&mut self, repository: Repository, additions: &[Object]) {
        self.is_fleet = repository.environments.len() > 1;
        self.gaps.extend(repository.gaps);
        self.further_gaps.extend(repository.further_gaps);
        for environment in repository.environments {
            let Environment { name, objects, resources, provenances, homes, .. } = environment;
            let index = Index::from_manifests(objects.into_iter().chain(additions.iter().cloned()))
                .with_resources(resources);
            let provenances = Some(provenances);
            self.inputs.push(Input { index, provenances, target: None, context: name, homes });
        }
    }

    pub(crate) fn add_cluster(
        &mut self,
        target: Target,
        snapshot: Snapshot,
        additions: &[Object],
        question: Question,
    ) {
        let Snapshot {
            mut index, invalid, unlisted, not_enforced, not_checked, mut warnings, ..
        } = snapshot;
        additions.iter().cloned().for_each(|object| index.insert(object));
        for (kind, cause) in
            [(GapKind::NotEnforced, not_enforced), (GapKind::NotChecked, not_checked)]
        {
            self.gaps
                .extend(cause.map(|cause| self.gap_in(&target, kind, "the API server", &cause)));
        }
        for (key, cause) in invalid {
            let (name, cause) = (key.to_string(), format!("{key}: {cause}"));
            let gap = self.gap_in(&target, GapKind::Unreadable, &name, &cause);
            // The engine knows which roles an invalid policy may select, and holds those back itself.
            let is_a_policy = key.kind == Kind::KubeletAccessPolicy;
            self.gaps.push(if is_a_policy { Gap { reach: Reach::NoEdit, ..gap } } else { gap });
        }
        for (kind, cause) in unlisted {
            let gap = self.gap_in(&target, GapKind::Forbidden, &format!("the kind {kind}"), &cause);
            let gap = Gap { reach: reach_of_unlisted(kind), ..gap };
            if decides(kind, question, &index) {
                self.gaps.push(gap);
            } else {
                self.further_gaps.push(gap);
                warnings.push(cause);
            }
        }
        for warning in warnings {
            let warning = self.labelled(&target, &warning);
            outcome::warn(&warning);
            self.unseen.push(warning);
        }
        let (context, homes) = (target.context.clone(), BTreeMap::new());
        self.inputs.push(Input { index, provenances: None, target: Some(target), context, homes });
    }

    pub(crate) fn add_unreachable(&mut self, target: &Target, cause: &str) {
        let context = target.context.clone().unwrap_or_default();
        self.gaps.push(self.gap_in(
            target,
            GapKind::Unreachable,
            &format!("context {context}"),
            cause,
        ));
        self.unread.push(context);
    }

    pub(crate) fn gap_in(&self, target: &Target, kind: GapKind, name: &str, cause: &str) -> Gap {
        Gap {
            context: target.context.clone(),
            ..Gap::new(kind, name, self.labelled(target, cause))
        }
    }

    fn labelled(&self, target: &Target, message: &str) -> String {
        match &target.context {
            Some(context) if self.is_fleet => format!("context {context}: {message}"),
            _ => message.into(),
        }
    }

    /// False if a holder may be missing from it.
    pub(crate) fn has_read_whole(&self, input: &Input) -> bool {
        !self.gaps.iter().any(|gap| input.has(gap))
    }

    pub(crate) fn outcome(&self, violates: bool) -> Outcome {
        gaps::outcome(&self.gaps, self.is_strict, violates)
    }

    /// A figure for each context of a fleet of clusters, or `None` for one that could not be read.
    pub(crate) fn by_context<T>(&self, figure: impl Fn(&str) -> T) -> BTreeMap<&str, Option<T>> {
        let clusters = self.inputs.iter().filter(|it| self.is_fleet && it.target.is_some());
        let read = clusters.filter_map(|it| it.context.as_deref()).map(|it| (it, Some(figure(it))));
        read.chain(self.unread.iter().map(|it| (&**it, None))).collect()
    }

    /// The same as lines, which hold users' text.
    pub(crate) fn lines_by_context(&self, sentence: impl Fn(&str) -> String) -> Vec<String> {
        let is_whole = |name| {
            self.inputs
                .iter()
                .any(|it| it.context.as_deref() == Some(name) && self.has_read_whole(it))
        };
        let line = |(name, sentence)| match sentence {
            Some(sentence) if is_whole(name) => format!("Context {name}: {sentence}"),
            Some(sentence) => format!("Context {name}, read in part: {sentence}"),
            None => format!("Context {name}: not read."),
        };
        self.by_context(sentence).into_iter().map(line).collect()
    }
}

impl Input {
    /// What to call it, even where it is the only one.
    pub(crate) fn name(&self) -> String {
        match &self.target {
            Some(target) => target.name().unwrap_or("this cluster".into()),
            None => self.context.clone().unwrap_or("files".into()),
        }
    }

    /// Whether it is one of the clusters that a gap lies in.
    pub(crate) fn has(&self, gap: &Gap) -> bool {
        gap.context.is_none() || gap.context == self.context
    }
}

/// Whether a kind that was not listed can change the answer.
fn decides(kind: Kind, question: Question, index: &Index) -> bool {
    let mut exceptions = index.policies().flat_map(|(_, policy)| &policy.exceptions);
    kind == Kind::KubeletAccessPolicy
        || exceptions.any(|exception| !exception.require.is_empty())
        || question == Question::WhoCanBecome && !matches!(kind, Kind::Node | Kind::Secret)
}

fn reach_of_unlisted(kind: Kind) -> Reach {
    match kind {
        Kind::Role | Kind::RoleBinding | Kind::Node | Kind::ServiceAccount | Kind::Secret => {
            Reach::NoEdit
        }
        // A policy or a workload.
        _ => Reach::Everything,
    }
}
