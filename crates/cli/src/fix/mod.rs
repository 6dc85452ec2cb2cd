//! `fix`: ends violations where they are written.
//!
//! `passes` makes the edits in memory, and reads the input back after each. Only then is anything written.

mod args;
mod bases;
mod cases;
mod changes;
mod deployers;
mod detours;
mod diff;
mod narrowing;
mod passes;
mod patches;
mod reconfiguring;
mod refusals;
mod restructuring;
mod show;
mod work;

use std::rc::Rc;

use kubelet_access_api::Action;
use kubelet_access_manifests::{Draft, NotSaved};
use kubelet_access_repository::Repository;

pub(crate) use self::{args::Args, detours::obstacles_in, refusals::command};
use self::{args::Format, changes::Changes, work::Work};
use crate::{
    connect::block_on,
    gaps, interrupt,
    outcome::{self, Error, Outcome, print},
};

const ROLL_OUT: &str = "to roll this out with no gap, apply the grant first, then the configuration, and the removal \
    of nodes/proxy last. --until grant and --until configuration make the first two by themselves";

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    args.check()?;
    let (mut work, mut changes) = (Work::new(&args), Changes::default());
    let outcome = work.start().and_then(|start| {
        discover(&mut work, &start)?;
        let start = Rc::new(start);
        let outcome = match args.output.filter(|_| args.prints_patches()) {
            Some(format) => print_patches(&work, &start, format)?,
            None => edit(&work, &start, &mut changes)?,
        };
        // A filter is given a part of a cluster on purpose, and its status can stop an install.
        let gaps = if args.is_filter() { &[][..] } else { &start.gaps };
        gaps::cures(gaps).into_iter().for_each(outcome::note);
        let violates = outcome == Outcome::Violations && !args.allow_violations;
        Ok(if outcome == Outcome::Incomplete {
            outcome
        } else {
            gaps::outcome(gaps, false, violates)
        })
    });
    // Whatever happened, a filter passes on what it was given.
    work.texts(&changes)
        .stdin()
        .filter(|_| args.is_filter())
        .map(|bytes| print(&bytes))
        .transpose()?;
    outcome
}

/// Asks a cluster for its API groups, if some wildcard takes them all in.
fn discover(work: &mut Work<'_>, start: &Repository) -> Result<(), Error> {
    let (args, none) = (work.judge.args, Changes::default());
    let cases = || work.judge.cases(start, &none, Action::ExpandWildcard);
    if args.expand_wildcards && cases().iter().any(|it| it.remedy.needs_api_groups) {
        let groups = block_on(args.cluster.api_groups());
        let explain = |error| {
            format!(
                "nothing was changed: apiGroups [\"*\"] is spelled out with the groups of a cluster: {error}"
            )
        };
        work.judge.api_groups = Some(groups.map_err(explain)?);
    }
    Ok(())
}

fn print_patches(work: &Work<'_>, start: &Repository, format: Format) -> Result<Outcome, Error> {
    let cases = work.judge.cases(start, &Changes::default(), Action::ExpandWildcard);
    let all = passes::patches_for(work, start, &cases);
    for patch in &all {
        show::caveats(&patch.case.evaluation).for_each(outcome::note);
        show::chart_values(&patch.case.evaluation)
            .iter()
            .filter(|_| patch.values.is_empty())
            .for_each(outcome::note);
    }
    let violates = cases.iter().any(|it| it.is_wanted);
    if !violates {
        nothing_to_narrow(start);
    }
    print(&patches::printed(format, start, &all)?)?;
    Ok(Outcome::of(true, violates))
}

/// `kept` gets the changes once they stand.
fn edit(work: &Work<'_>, start: &Rc<Repository>, kept: &mut Changes) -> Result<Outcome, Error> {
    let args = work.judge.args;
    let first = work.judge.cases(start, &Changes::default(), Action::Reconfigure);
    let attempt = passes::run(work, start, &first)?;
    let mut changes = attempt.changes.clone();
    let has_refused = reconfiguring::make_loose(work, &first, &mut changes);
    let has_work = first.iter().any(|it| it.is_wanted) || has_refused || !changes.files.is_empty();
    if !has_work {
        nothing_to_narrow(start);
    }
    let is_saved = !args.write || args.is_filter() || save(work, &attempt.stages, &mut changes)?;
    let is_whole = is_saved && !changes.has_failed;
    report(args, start, &changes)?;
    *kept = changes;
    if !args.write && !args.is_filter() {
        return Ok(Outcome::of(is_whole, has_work));
    }
    let left = attempt.left();
    if args.until.is_some() && has_work && left.is_empty() && kept.files.is_empty() {
        outcome::note("there is nothing to do at this stage");
    }
    let edited = left.iter().filter(|it| attempt.has_narrowed(it) && !args.split);
    edited.for_each(|it| refusals::leftover(&it.evaluation));
    Ok(Outcome::of(is_whole, has_refused || !left.is_empty()))
}

fn nothing_to_narrow(start: &Repository) {
    let limit = if start.gaps.is_empty() { "" } else { " in what could be read" };
    outcome::note(format_args!("nothing to narrow{limit}"));
}

fn report(args: &Args, start: &Repository, changes: &Changes) -> Result<(), Error> {
    for (path, file) in &changes.files {
        if !args.is_filter() {
            diff::print(&file.draft, start.secret_files.contains(path))?;
        }
        file.notes.iter().for_each(outcome::note);
    }
    if !changes.rerouted.is_empty() && args.until.is_none() {
        outcome::note(ROLL_OUT);
    }
    if !changes.files.is_empty() && !args.write && !args.has_stdin() {
        outcome::note("nothing was written: add --write");
    }
    Ok(())
}

/// Returns whether every file was written, and forgets those that were not.
fn save(work: &Work<'_>, stages: &[Changes], changes: &mut Changes) -> Result<bool, Error> {
    let (before, texts) = (changes.files.len(), work.texts(changes));
    let save = |drafts: &[&Draft]| interrupt::hold_back(|| texts.bounds().save(drafts));
    if !work.judge.args.is_all_or_nothing() {
        let report = |it: &NotSaved| outcome::error(&it.problem);
        changes.files.retain(|_, file| save(&[&file.draft]).inspect_err(report).is_ok());
        return Ok(changes.files.len() == before);
    }
    // Wherever a crash stops this, no holder lacks what it needs.
    let mut drafts = Vec::new();
    for stage in stages.iter().chain([&*changes]) {
        let mut files = Vec::from_iter(stage.files.iter());
        files.retain(|(path, _)| changes.files.contains_key(*path));
        files.sort_by_key(|(_, file)| !file.adds_objects);
        drafts.extend(files.into_iter().map(|(_, file)| &file.draft));
    }
    save(&drafts)?;
    Ok(true)
}
