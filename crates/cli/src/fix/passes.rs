//! The kinds of edit in their order. Each pass sees the files as the earlier ones have left them.

use std::{collections::BTreeSet, rc::Rc};

use kubelet_access_api::{Action, Basis};
use kubelet_access_engine::{Change, text::mention};
use kubelet_access_repository::Repository;

use super::{
    args::{Format, Stage},
    bases::Bases,
    cases::Case,
    changes::Changes,
    deployers,
    narrowing::{self, Extent},
    patches::Patch,
    reconfiguring::{self, Id, detours},
    refusals, restructuring,
    work::Work,
};
use crate::outcome::{self, Error};

/// The changes so far, and the input as it reads with them.
pub(super) struct Attempt<'a> {
    work: &'a Work<'a>,
    pub state: Rc<Repository>,
    pub changes: Changes,
    /// The files as they are to be on the way to `changes`. With each, every holder has the access that it needs.
    pub stages: Vec<Changes>,
}

/// Makes every edit that was asked for. `first` are the cases of `start`, with their detours.
///
/// A scraper is only moved if that gets it anywhere. So where one does not, all is done again without it.
pub(super) fn run<'a>(
    work: &'a Work<'a>,
    start: &Rc<Repository>,
    first: &[Case<'_>],
) -> Result<Attempt<'a>, Error> {
    const GIVEN_UP: &str = " keeps its holders' configuration: what can be rewritten in the input \
        would not end its violation";
    let args = work.judge.args;
    let mut chosen = BTreeSet::from_iter(detours(first).into_keys().filter(|_| args.reconfigure));
    for case in first.iter().filter(|case| !case.gaps.is_empty()) {
        chosen.remove(&case.id());
    }
    let mut said = outcome::Messages::default();
    loop {
        let mut attempt =
            Attempt { work, state: start.clone(), changes: Changes::default(), stages: Vec::new() };
        let (granted, messages) = outcome::hold(|| attempt.make_all(&chosen));
        said.add(messages);
        let last =
            if args.is_all_or_nothing() { attempt.cases(Action::Reconfigure) } else { Vec::new() };
        let stuck = Vec::from_iter(
            last.iter().filter(|it| chosen.contains(&it.id()) && !attempt.has_moved(it)),
        );
        if stuck.is_empty() {
            said.say();
            args.is_all_or_nothing().then(|| attempt.check(start, first, &last)).transpose()?;
            if let Some(granted) = granted.filter(|_| args.until == Some(Stage::Grant)) {
                attempt.changes.files = granted.files;
                attempt.stages.clear();
            }
            return Ok(attempt);
        }
        chosen.retain(|id| stuck.iter().all(|it| it.id() != *id));
        let given_up = first.iter().filter(|it| stuck.iter().any(|stuck| stuck.id() == it.id()));
        said.add(outcome::hold(|| given_up.for_each(|it| it.warn(GIVEN_UP))).1);
    }
}

impl<'a> Attempt<'a> {
    /// The violations that the changes were meant to end, and do not.
    pub(super) fn left(&self) -> Vec<Case<'_>> {
        let (args, ended) = (self.work.judge.args, &self.changes.ended);
        let is_on_its_way = |it: &Case<'_>| args.until.is_some() && it.remedy.detours.is_empty();
        // Such a role reads as it did, though its deployer has been changed.
        let is_rendered_elsewhere = |it: &Case<'_>| {
            args.output.is_some()
                && it.provenance.is_some_and(|it| it.deployer.is_none())
                && it.holdings().any(|it| ended.contains(&it))
        };
        let mut left = self.cases(Action::Reconfigure);
        left.retain(|it| it.is_wanted && !is_on_its_way(it) && !is_rendered_elsewhere(it));
        left
    }

    /// Whether any holder has lost `nodes/proxy` through the case's role.
    pub(super) fn has_narrowed(&self, case: &Case<'_>) -> bool {
        let (environment, role) = case.id();
        self.changes.ended.iter().any(|it| (&it.0, &it.1) == (&environment, &role))
    }

    fn has_moved(&self, case: &Case<'_>) -> bool {
        let is_granted =
            self.work.judge.args.until.is_some() && case.missing_grants().next().is_none();
        !case.is_wanted || case.remedy.detours.is_empty() && (is_granted || self.has_narrowed(case))
    }

    fn cases(&self, action: Action) -> Vec<Case<'_>> {
        self.work.judge.cases(&self.state, &self.changes, action)
    }

    fn pass(&mut self, make: impl FnOnce(&Self, &mut Changes)) {
        let mut changes = self.changes.clone();
        make(self, &mut changes);
        if changes.bytes() != self.changes.bytes() {
            self.state = self.work.read(&changes).into();
        }
        self.changes = changes;
    }

    /// With `--until`, it returns the changes as they were after the grant.
    fn make_all(&mut self, chosen: &BTreeSet<Id>) -> Option<Changes> {
        let (work, args) = (self.work, self.work.judge.args);
        let granted = args.until.map(|_| {
            self.pass(|it, changes| {
                let cases = it.cases(Action::Reconfigure);
                it.narrow(&cases, &lacking_grants(&cases, chosen), Extent::GrantOnly, changes);
            });
            self.changes.clone()
        });
        if args.reconfigure {
            self.add_stage(chosen);
            self.pass(|it, changes| reconfiguring::make(work, &it.state, chosen, changes));
            self.add_stage(chosen);
        }
        if args.until.is_some() {
            return granted;
        }
        // With an output format, the expansion is one more patch.
        let expands = args.expand_wildcards && args.output.is_none_or(|it| it == Format::Diff);
        for (action, _) in [(Action::Split, args.split), (Action::ExpandWildcard, expands)]
            .into_iter()
            .filter(|it| it.1)
        {
            self.pass(|it, changes| {
                restructuring::make(&work.judge, &it.cases(action), action, changes)
            });
            self.add_stage(chosen);
        }
        match args.output.filter(|it| *it != Format::Diff) {
            Some(format) => self.add_to_deployers(format),
            None => self.pass(|it, changes| {
                let cases = it.cases(Action::Reconfigure);
                let narrowable =
                    refusals::narrowable(args, &it.state.environments, &Vec::from_iter(&cases));
                it.narrow(&cases, &narrowable, Extent::Whole, changes);
            }),
        }
        None
    }

    /// The changes so far, with the grants that the `chosen` scrapers need once they are moved.
    fn add_stage(&mut self, chosen: &BTreeSet<Id>) {
        let (args, mut stage) = (self.work.judge.args, self.changes.clone());
        if !args.write {
            return;
        }
        let cases = if chosen.is_empty() { Vec::new() } else { self.cases(Action::Reconfigure) };
        let moving = lacking_grants(&cases, chosen);
        // The last pass says what there is to say.
        outcome::hold(|| match args.output {
            Some(format) => {
                let grants = Vec::from_iter(moving.iter().filter_map(|case| Patch::granting(case)));
                deployers::write(self.work, format, &self.state, &grants, &mut stage);
            }
            None => self.narrow(&cases, &moving, Extent::GrantOnly, &mut stage),
        });
        drop(cases);
        self.stages.push(stage);
    }

    /// A chart's value is tried first. If the chart is rendered here and still grants as much, it gets a patch.
    fn add_to_deployers(&mut self, format: Format) {
        let before = (self.state.clone(), self.changes.clone());
        for uses_values in [true, false] {
            (self.state, self.changes) = before.clone();
            self.pass(|it, changes| {
                let cases = it.cases(Action::ExpandWildcard);
                let mut all = patches_for(it.work, &it.state, &cases);
                all.iter_mut().filter(|_| !uses_values).for_each(|it| it.values.clear());
                deployers::write(it.work, format, &it.state, &all, changes);
            });
            let cases = self.cases(Action::Narrow);
            let deployed =
                cases.iter().filter(|it| it.provenance.is_some_and(|it| it.deployer.is_some()));
            if !deployed.flat_map(Case::holdings).any(|it| self.changes.ended.contains(&it)) {
                return;
            }
        }
    }

    fn narrow(
        &self,
        cases: &[Case<'_>],
        narrowable: &[&Case<'_>],
        extent: Extent,
        changes: &mut Changes,
    ) {
        let judge = &self.work.judge;
        let bases = Bases { judge, environments: &self.state.environments, cases, narrowable };
        narrowing::make(
            bases.narrowings(),
            extent,
            !judge.args.is_filter() && extent == Extent::Whole,
            changes,
        );
    }

    /// Whatever the passes did, nothing may be worse than it was.
    fn check(
        &self,
        start: &Repository,
        first: &[Case<'_>],
        last: &[Case<'_>],
    ) -> Result<(), String> {
        let left = BTreeSet::from_iter(last.iter().flat_map(Case::holdings));
        let mut lost = first
            .iter()
            .flat_map(Case::holdings)
            .filter(|it| !left.contains(it) && !self.changes.ended.contains(it));
        let lacking = BTreeSet::from_iter(first.iter().flat_map(Case::missing_grants));
        let known = BTreeSet::from_iter(
            start.gaps.iter().chain(&start.further_gaps).map(|it| (it.kind, &it.name)),
        );
        let mut gaps = self.state.gaps.iter().chain(&self.state.further_gaps);
        let harm = if self.changes.has_failed {
            "some file could not be edited".into()
        } else if let Some(gap) = gaps.find(|it| !known.contains(&(it.kind, &it.name))) {
            format!("afterwards {gap}")
        } else if let Some((environment, role, subject)) = lost.next() {
            let place = environment.map(|it| format!(" in {}", mention(it))).unwrap_or_default();
            format!(
                "{}{place} would lose nodes/proxy through {} too, and may need it",
                mention(subject),
                mention(role)
            )
        } else if let Some(message) =
            last.iter().flat_map(Case::missing_grants).find(|it| !lacking.contains(it))
        {
            format!("afterwards {message}")
        } else {
            return Ok(());
        };
        Err(format!("nothing was changed: {harm}"))
    }
}

/// The cases of the `chosen` roles, unless none of them needs a further grant.
fn lacking_grants<'a>(cases: &'a [Case<'a>], chosen: &BTreeSet<Id>) -> Vec<&'a Case<'a>> {
    let moving = Vec::from_iter(cases.iter().filter(|case| chosen.contains(&case.id())));
    let mut advice = moving.iter().flat_map(|case| &case.evaluation.status.recommendation);
    if advice.any(|it| !it.add.is_empty()) { moving } else { Vec::new() }
}

/// `cases` have the remedy that spells out a wildcard.
pub(super) fn patches_for<'a>(
    work: &Work<'_>,
    state: &Repository,
    cases: &'a [Case<'a>],
) -> Vec<Patch<'a>> {
    let args = work.judge.args;
    let (expanded, rest): (Vec<_>, Vec<_>) =
        cases.iter().partition(|it| args.expand_wildcards && !it.remedy.edits.is_empty());
    let narrowed =
        refusals::narrowable(args, &state.environments, &rest).into_iter().filter_map(|case| {
            let recommendation = case.evaluation.status.recommendation.as_ref()?;
            // A value narrows the role for what its chart configures, and knows nothing of a declared grant.
            let is_enough =
                recommendation.basis == Basis::KnownAgent && args.output != Some(Format::Kustomize);
            let values = case
                .provenance
                .filter(|_| is_enough)
                .map(|it| it.of_the_release(&recommendation.chart_values));
            let values = values.unwrap_or_default();
            Some(Patch {
                case,
                operations: serde_json::from_str(recommendation.patch.as_ref()?).ok()?,
                values,
            })
        });
    let expanded = expanded.into_iter().filter_map(|case| {
        if let Some(gap) = case.gap_in_the_way() {
            case.warn(format_args!(" is not expanded, since {gap}"));
            return None;
        }
        case.remedy
            .remarks
            .iter()
            .for_each(|it| outcome::note(format_args!("{}: {it}", case.evaluation.role)));
        let Change::Patch(operations) = &case.remedy.edits.first()?.change else { return None };
        Some(Patch { case, operations: operations.clone(), values: Vec::new() })
    });
    narrowed.chain(expanded).collect()
}
