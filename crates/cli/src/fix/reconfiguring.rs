//! Moves the scrapers that hold some roles to the direct route.
//!
//! Configuration may reach a holder through a chart, a generator or an operator. Such a rewrite is tried, and
//! kept if it takes a detour from one of those roles.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use kubelet_access_api::Action;
use kubelet_access_engine::Change;
use kubelet_access_manifests::{Draft, Origin};
use kubelet_access_repository::Repository;

use super::{
    args::Stage,
    cases::Case,
    changes::{Changes, Drafts},
    detours::{Rewrite, rewrites},
    work::Work,
};
use crate::outcome;

/// Each trial reads all the input again.
const MOST_TRIALS: usize = 100;

pub(super) type Id = (Option<String>, String);

pub(super) fn detours(cases: &[Case<'_>]) -> BTreeMap<Id, usize> {
    cases
        .iter()
        .map(|it| (it.id(), it.remedy.detours.len()))
        .filter(|(_, count)| *count > 0)
        .collect()
}

/// `chosen` are the roles whose holders are to be moved.
pub(super) fn make(
    work: &Work<'_>,
    state: &Repository,
    chosen: &BTreeSet<Id>,
    changes: &mut Changes,
) {
    let cases = work.judge.cases(state, changes, Action::Reconfigure);
    let before = detours(&cases);
    let sources = state
        .files
        .iter()
        .filter(|_| !chosen.is_empty())
        .filter_map(|it| work.texts(changes).open(it).ok());
    let all = sources.flat_map(|it| rewrites(it, work.judge.args.kubelet_tls()));
    let mut drafts = Drafts::default();
    let (loaded, mut trials) = (config_maps(&cases, chosen), 0);
    for rewrite in all.filter(|it| work.judge.is_given(it.origin())) {
        rewrite.refusals.iter().for_each(outcome::warn);
        if !rewrite.changes_anything() {
            continue;
        }
        if loaded.iter().any(|origin| origin.is_same_place(rewrite.origin())) {
            keep(&rewrite, &mut drafts, None);
            continue;
        }
        let (mut trial, mut draft) = (changes.clone(), Draft::of(rewrite.origin()));
        trials += 1;
        if trials > MOST_TRIALS
            || rewrite.make(&mut draft).inspect_err(|it| outcome::warn(it)).is_err()
        {
            continue;
        }
        trial.keep(draft, []);
        let after = detours(&work.judge.cases(&work.read(&trial), &trial, Action::Reconfigure));
        if chosen.iter().any(|id| after.get(id) < before.get(id)) {
            keep(&rewrite, &mut drafts, None);
        }
    }
    drafts.add_to(changes);
    let holders = cases.iter().filter(|it| chosen.contains(&it.id())).flat_map(Case::holdings);
    changes.rerouted.extend(holders.map(|(.., subject)| subject));
}

/// The ConfigMaps of the chosen roles' scrapers that are applied as they are written, and so need no trial.
fn config_maps<'a>(cases: &[Case<'a>], chosen: &BTreeSet<Id>) -> Vec<&'a Origin> {
    let mut origins = Vec::new();
    for case in cases.iter().filter(|case| chosen.contains(&case.id())) {
        let edits = case.remedy.edits.iter().filter(|edit| edit.change == Change::Reroute);
        let provenances = edits.filter_map(|edit| case.environment.provenances.get(&edit.object));
        origins.extend(provenances.map(|it| &it.origin).filter(|origin| origin.is_written_out()));
    }
    origins
}

/// For files that the user has named, and whose holders are not in the input. Returns whether any was refused.
pub(super) fn make_loose(work: &Work<'_>, first: &[Case<'_>], changes: &mut Changes) -> bool {
    const WARNING: &str = "the role that goes with this is not in the input. Before this is rolled out, give it get on \
                           nodes/metrics, or for kubeletstats on nodes/stats and nodes/pods";
    let args = work.judge.args;
    let has_holders =
        first.iter().any(|it| it.provenance.is_some() && it.holdings().next().is_some());
    let is_loose =
        |path: &&PathBuf| !path.is_dir() && (!has_holders || work.bare.contains(&path.as_path()));
    let paths = args
        .paths
        .iter()
        .filter(|_| args.reconfigure && args.until != Some(Stage::Grant))
        .filter(is_loose);
    let (mut drafts, mut has_refused) = (Drafts::default(), false);
    let sources = paths.filter_map(|it| work.texts(changes).open(it).ok());
    for rewrite in sources.flat_map(|it| rewrites(it, work.judge.args.kubelet_tls())) {
        rewrite.refusals.iter().for_each(outcome::warn);
        has_refused |= !rewrite.refusals.is_empty();
        has_refused |= rewrite.changes_anything() && !keep(&rewrite, &mut drafts, Some(WARNING));
    }
    drafts.add_to(changes);
    has_refused
}

fn keep(rewrite: &Rewrite, drafts: &mut Drafts, warning: Option<&str>) -> bool {
    let file = drafts.of(rewrite.origin());
    let is_made = rewrite.make(&mut file.draft).inspect_err(|it| outcome::warn(it)).is_ok();
    let own = ["kubelets are now dialled directly"]
        .into_iter()
        .chain(warning)
        .chain(rewrite.caveats.iter().copied());
    for note in own.filter(|_| is_made).map(|it| format!("{}: {it}", rewrite.origin().file())) {
        file.notes.extend((!file.notes.contains(&note)).then_some(note));
    }
    is_made
}
