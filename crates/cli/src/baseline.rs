//! The violations and gaps that were there before, and should not fail a build.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use kubelet_access_api::{Access, KubeletAccessReport, RoleRef, Subject, Subresource};
use kubelet_access_manifests::{Found, Manifest, Origin, find};
use kubelet_access_repository::gap::Gap;
use serde::Deserialize;

use crate::{
    outcome::Error,
    review::{CONTEXT_ANNOTATION, Report, SHARED},
};

/// A report or a gap that names no context speaks for every cluster.
#[derive(Default)]
pub(crate) struct Baseline {
    /// By role and context.
    violations: BTreeMap<(RoleRef, Option<String>), Accepted>,
    gaps: BTreeSet<ListedGap>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct ListedGap {
    id: String,
    context: Option<String>,
}

#[derive(Default)]
struct Accepted {
    holdings: BTreeSet<(Subject, Subresource)>,
    access: Vec<Access>,
}

impl Baseline {
    /// Reads what `scan` printed as JSON or YAML.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let (mut baseline, mut last) = (Self::default(), None);
        for found in find(path) {
            match found {
                Found::Source(source) => {
                    source.manifests().try_for_each(|it| baseline.add(it?, &mut last))?
                }
                Found::Problem(problem) => return Err(problem.into()),
                Found::Skipped => {}
            }
        }
        Ok(baseline)
    }

    fn add(
        &mut self,
        Manifest { kind, value, origin, .. }: Manifest,
        last: &mut Option<Origin>,
    ) -> Result<(), Error> {
        let refuse = |cause| {
            let cause = format!("this is no baseline ({cause}): make one with `scan -o json`");
            origin.problem("kind", cause)
        };
        // The items of a List all lead to its gaps.
        if !last
            .replace(origin.clone())
            .is_some_and(|last| std::ptr::eq(last.text(), origin.text()))
        {
            let listed = Option::<Vec<ListedGap>>::deserialize(&origin.document()["gaps"]);
            self.gaps
                .extend(listed.map_err(|error| refuse(error.to_string()))?.unwrap_or_default());
        }
        let report: KubeletAccessReport = match &*kind {
            "List" => return Ok(()),
            "KubeletAccessReport" => {
                serde_json::from_value(value).map_err(|error| refuse(error.to_string()))?
            }
            _ => return Err(refuse(format!("it holds a {kind}")).into()),
        };
        let context = report
            .metadata
            .annotations
            .and_then(|mut it| it.remove(CONTEXT_ANNOTATION))
            .filter(|it| it != SHARED);
        let status = report.status.unwrap_or_default();
        let accepted = self.violations.entry((report.spec.role, context)).or_default();
        for holder in &status.subjects {
            accepted.holdings.extend(holder.violates.iter().map(|it| (holder.subject(), *it)));
        }
        accepted.access.extend(status.access);
        Ok(())
    }

    pub(crate) fn lists(&self, gap: &Gap) -> bool {
        let contexts = [gap.context.clone(), None];
        contexts.into_iter().any(|context| self.gaps.contains(&ListedGap { id: gap.id(), context }))
    }

    /// Another holder, subresource, verb or node makes a violation new. A moved rule does not.
    pub(crate) fn knows(&self, report: &Report<'_>) -> bool {
        let find = |context| self.violations.get(&(report.evaluation.role.clone(), context));
        find(report.cluster.map(Into::into).or(report.input.context.clone()))
            .or_else(|| find(None))
            .is_some_and(|accepted| {
                report.violates()
                    && report.offending_access().all(|access| accepted.covers(access))
                    && report.violators().all(|holder| {
                        let is_held = |it: &_| accepted.holdings.contains(&(holder.subject(), *it));
                        holder.violates.iter().all(is_held)
                    })
            })
    }
}

impl Accepted {
    fn covers(&self, access: &Access) -> bool {
        access.verbs.iter().all(|verb| {
            let known = || {
                let alike = self.access.iter().filter(|it| it.subresource == access.subresource);
                alike.filter(|it| it.verbs.contains(verb)).map(|it| &it.resource_names)
            };
            let nodes = &access.resource_names;
            known().any(Vec::is_empty)
                || !nodes.is_empty() && nodes.iter().all(|node| known().any(|it| it.contains(node)))
        })
    }
}
