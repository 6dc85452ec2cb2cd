//! Narrows a role where it is written, and proves what the edit did.

use std::collections::BTreeSet;

use kubelet_access_api::{RoleRef, RuleText};
use kubelet_access_engine::{Change, text::list};
use kubelet_access_manifests::{Draft, Edit, Origin, Problem};
use serde_json::Value;

use super::{
    cases::Case,
    changes::{Changes, edits_for},
    show,
};
use crate::outcome;

/// One written role, and the cases that are made from it.
pub(super) struct Narrowing<'a> {
    pub origin: &'a Origin,
    pub cases: Vec<&'a Case<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    /// The role keeps `nodes/proxy` for now.
    GrantOnly,
}

/// Makes all the changes to one file, or none.
pub(super) fn make(
    mut all: Vec<Narrowing<'_>>,
    extent: Extent,
    names_charts: bool,
    changes: &mut Changes,
) {
    all.sort_by_key(|it| (it.origin.path(), it.origin.file()));
    for of_a_file in all.chunk_by(|a, b| Draft::of(a.origin).holds(b.origin)) {
        let mut draft = Draft::of(of_a_file[0].origin);
        if let Err(problem) = edit(&mut draft, of_a_file, extent) {
            outcome::error(format_args!("{problem}. The file was left alone"));
            changes.has_failed = true;
        } else if draft.text() != draft.source().text() {
            changes.keep(draft, of_a_file.iter().flat_map(|it| it.notes(extent, names_charts)));
            let cases =
                of_a_file.iter().flat_map(|it| &it.cases).filter(|_| extent == Extent::Whole);
            changes.ended.extend(cases.flat_map(|it| it.holdings()));
        }
    }
}

fn edit(draft: &mut Draft, all: &[Narrowing<'_>], extent: Extent) -> Result<(), Problem> {
    let edits =
        all.iter().map(|narrowing| narrowing.edits(extent)).collect::<Result<Vec<_>, _>>()?;
    let placed = Vec::from_iter(all.iter().zip(&edits).map(|(it, edits)| (it.origin, &edits[..])));
    let roles = draft.edit_all(&placed)?;
    all.iter().zip(&roles).try_for_each(|(narrowing, role)| narrowing.check(role, extent))
}

impl Narrowing<'_> {
    /// What all the cases need. They have the same rules, and so lose the same.
    fn added(&self) -> Vec<RuleText> {
        let mut added = Vec::<RuleText>::new();
        for rule in self
            .cases
            .iter()
            .flat_map(|it| &it.evaluation.status.recommendation)
            .flat_map(|it| &it.add)
        {
            match added.iter_mut().find(|it| scope(it) == scope(rule)) {
                Some(known) => {
                    let further = rule.resources.iter().filter(|it| !known.resources.contains(it));
                    known.resources.extend(Vec::from_iter(further.cloned()));
                }
                None => added.push(rule.clone()),
            }
        }
        added
    }

    fn edits(&self, extent: Extent) -> Result<Vec<Edit>, Problem> {
        let role = self.origin.object();
        let change = Change::narrowing(role, &self.added(), extent == Extent::GrantOnly);
        edits_for(self.origin, &change.operations(role).unwrap_or_default())
    }

    /// `after` is the role as it is read back.
    fn check(&self, after: &Value, extent: Extent) -> Result<(), Problem> {
        let (role, added) = (self.origin.object(), self.added());
        let recommendations = self.cases.iter().flat_map(|it| &it.evaluation.status.recommendation);
        let removed = Vec::from_iter(
            recommendations.flat_map(|it| it.remove.clone()).filter(|_| extent == Extent::Whole),
        );
        let before = rules(role);
        match permissions(&rules(after))
            == &(&permissions(&before) - &permissions(&removed)) | &permissions(&added)
        {
            true => Ok(()),
            false => Err(self
                .origin
                .problem("rules", "the edit would not change the permissions as planned")),
        }
    }

    fn notes(&self, extent: Extent, names_charts: bool) -> Vec<String> {
        let Some(first) = self.cases.first().map(|it| &it.evaluation) else { return Vec::new() };
        let name = self.origin.object()["metadata"]["name"].as_str().unwrap_or(&first.role.name);
        let added = BTreeSet::from_iter(self.added().into_iter().flat_map(|it| it.resources));
        let loss = (extent == Extent::Whole).then(|| "loses nodes/proxy".to_owned());
        let gain = (!added.is_empty()).then(|| format!("gains get on {}", list(added, usize::MAX)));
        let what = Vec::from_iter(loss.into_iter().chain(gain)).join(" and ");
        let mut notes =
            vec![format!("{}: {} {what}", self.origin.file(), RoleRef::cluster_role(name))];
        for caveat in self
            .cases
            .iter()
            .flat_map(|it| &it.evaluation.status.recommendation)
            .flat_map(|it| &it.caveats)
        {
            notes.extend((!notes.contains(caveat)).then(|| caveat.clone()));
        }
        notes.extend(show::chart_advice(first, self.origin).filter(|_| names_charts));
        notes
    }
}

/// As the API server reads them: `null` is an empty list or an empty string.
fn rules(role: &Value) -> Vec<RuleText> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
    let strings = |list| items(list).map(|it| it.as_str().unwrap_or_default().into()).collect();
    let rules = role["rules"].as_array().into_iter().flatten();
    rules
        .map(|rule| RuleText {
            api_groups: strings(&rule["apiGroups"]),
            resources: strings(&rule["resources"]),
            resource_names: strings(&rule["resourceNames"]),
            verbs: strings(&rule["verbs"]),
        })
        .collect()
}

fn scope(rule: &RuleText) -> [&[String]; 3] {
    [&rule.api_groups, &rule.resource_names, &rule.verbs]
}

/// What rules permit, however their resources are grouped.
fn permissions(rules: &[RuleText]) -> BTreeSet<(&String, [&[String]; 3])> {
    rules.iter().flat_map(|rule| rule.resources.iter().map(move |it| (it, scope(rule)))).collect()
}
