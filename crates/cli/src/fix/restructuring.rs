//! Makes the edits of a remedy that spells out a wildcard or splits a role.

use kubelet_access_api::Action;
use kubelet_access_engine::{Change, Edit, Kind, text::list};
use kubelet_access_manifests::Origin;
use serde_json::Value;

use super::{
    bases::editable,
    cases::{Case, Judge},
    changes::{Changes, Drafts, File, patch},
};

/// An edit to one written object, with the objects that are to follow it in its file.
struct Placed<'a> {
    origin: &'a Origin,
    change: &'a Change,
    created: Vec<Value>,
}

pub(super) fn make(judge: &Judge<'_>, cases: &[Case<'_>], action: Action, changes: &mut Changes) {
    let (mut drafts, mut made) = (Drafts::default(), Vec::<Placed<'_>>::new());
    let verb = if action == Action::Split { "split" } else { "expanded" };
    for case in cases {
        let remarks = Vec::from_iter(case.remedy.remarks.iter().map(ToString::to_string)).join(" ");
        if case.remedy.edits.is_empty() {
            if !remarks.is_empty() {
                case.warn(format_args!(" is not {verb}. {remarks}"));
            }
            continue;
        }
        if let Some(gap) = case.gap_in_the_way() {
            case.warn(format_args!(" is not {verb}, since {gap}"));
            continue;
        }
        let before = drafts.clone();
        let result = place(judge, case).and_then(|all| {
            all.iter().try_for_each(|it| it.make(&mut drafts, &made))?;
            Ok(all)
        });
        match result {
            Ok(all) => {
                for Placed { origin, .. } in all.iter().take(1) {
                    drafts
                        .of(origin)
                        .notes
                        .push(format!("{}. {remarks}", note(case, origin)).trim_end().into());
                }
                let leaves = |subject: &_| {
                    all.iter().any(
                        |it| !matches!(it.change, Change::Unbind(all) if !all.contains(subject)),
                    )
                };
                changes.ended.extend(case.holdings().filter(|(.., subject)| leaves(subject)));
                made.extend(all);
            }
            Err(reason) => {
                drafts = before;
                case.warn(format_args!(" is not {verb}: {reason}"));
            }
        }
    }
    drafts.add_to(changes);
}

/// New objects go after the first that is changed.
fn place<'a>(judge: &Judge<'_>, case: &'a Case<'a>) -> Result<Vec<Placed<'a>>, String> {
    let (mut placed, mut created) = (Vec::new(), Vec::new());
    for Edit { object, change, .. } in &case.remedy.edits {
        if let Change::Create(value) = change {
            created.push(value.clone());
            continue;
        }
        let provenance = case.environment.provenances.get(object).filter(|it| !it.is_patched);
        let provenance =
            provenance.ok_or_else(|| format!("{object} is not written as it is applied"))?;
        let origin = editable(judge, provenance)
            .map_err(|why| format!("{object} cannot be edited, since {why}"))?;
        placed.push(Placed { origin, change, created: std::mem::take(&mut created) });
    }
    Ok(placed)
}

impl Placed<'_> {
    /// Another environment may have made the same edit, but must not have made another.
    fn make(&self, drafts: &mut Drafts, made: &[Self]) -> Result<(), String> {
        let Self { origin, change, created } = self;
        let refuse = |cause| Err(origin.problem("", cause).to_string());
        match made.iter().find(|it| it.origin.is_same_place(origin)) {
            Some(other) if (other.change, &other.created) == (change, created) => return Ok(()),
            Some(_) => return refuse("overlays need this in different ways: edit it by hand"),
            None => {}
        }
        let Some(operations) = change.operations(origin.object()) else {
            return refuse(
                "an overlay changes the subjects that are written here: edit it by hand",
            );
        };
        let File { draft, adds_objects, .. } = drafts.of(origin);
        *adds_objects |= !created.is_empty();
        patch(draft, origin, &operations)
            .and_then(|_| draft.add_after(origin, created))
            .map_err(|it| it.to_string())
    }
}

fn note(case: &Case<'_>, origin: &Origin) -> String {
    let (file, role, edits) = (origin.file(), &case.evaluation.role, &case.remedy.edits);
    let new_roles = edits
        .iter()
        .filter(|it| it.object.kind == Kind::ClusterRole && matches!(it.change, Change::Create(_)));
    match list(new_roles.map(|it| &it.object.name), usize::MAX) {
        names if names.is_empty() => format!(
            "{file}: the wildcard of {role} is spelled out, without nodes/proxy and nodes/checkpoint"
        ),
        names => format!(
            "{file}: holders of {role} move to {names}. Apply the new objects before the changed binding"
        ),
    }
}
