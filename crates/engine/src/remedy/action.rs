//! Which kind of change ends a violation.

use std::collections::BTreeMap;

use kubelet_access_api::{Action, BlockerCode, Subject, Subresource};

use super::{needs::Needs, plan::Plan};
use crate::{
    index::topic::Topic,
    model::{policy::has_expired, subject::Accounts},
    verdict::{case::Case, permissions::Permissions},
};

/// What each holder of `nodes/proxy` against policy would need, if it had the role to itself.
pub(super) fn of_holders<'a>(case: &Case<'a>, plan: &Plan<'a>) -> BTreeMap<&'a Subject, Action> {
    let known = plan.needs.iter().map(|(it, needs)| (*it, of_holder(case, plan, it, needs)));
    known.chain(plan.new_holders.iter().map(|it| (*it, Action::Narrow))).collect()
}

fn of_holder(case: &Case<'_>, plan: &Plan<'_>, subject: &Subject, needs: &Needs) -> Action {
    if is_gone(case, subject) {
        return Action::Unbind;
    }
    let is_vouched_for = plan.settings.allow_unverified && plan.declared().is_some();
    let may_hand_on = || Permissions::new(case.index).can_hand_on(subject, &case.topics);
    let action = match needs {
        Needs { hands_on: true, .. } if may_hand_on() => {
            if needs.chart_values.iter().any(|it| it.ends_need) {
                Action::Reconfigure
            } else {
                Action::Except
            }
        }
        Needs { is_stuck: true, .. } => Action::Except,
        _ if !needs.proxy.is_empty() => Action::Reconfigure,
        _ if is_vouched_for => Action::Narrow,
        _ if needs.is_certain() && (plan.declared().is_some() || !may_hand_on()) => Action::Narrow,
        _ => Action::Investigate,
    };
    match action {
        Action::Except | Action::Investigate if has_lapsed(case, subject) => Action::Unbind,
        action => action,
    }
}

pub(super) fn has_lapsed(case: &Case<'_>, subject: &Subject) -> bool {
    case.standings
        .get(subject)
        .is_some_and(|it| it.lapsed.iter().any(|(_, it)| has_expired(it, case.now)))
}

pub(super) fn is_gone(case: &Case<'_>, subject: &Subject) -> bool {
    let Some(Accounts::One { namespace, name }) = Accounts::of(subject) else { return false };
    case.topics.insert(Topic::subject(subject));
    case.index.accounts.is_missing(&namespace, &name)
}

/// Whether a holder can get a role of its own and lose nothing else.
pub(super) fn can_move(case: &Case<'_>, subject: &Subject) -> bool {
    let is_direct = case
        .standings
        .get(subject)
        .is_some_and(|it| it.bindings.iter().all(|(_, via)| via.is_none()));
    is_direct && case.role.editable.is_some() && !case.has_wildcard()
}

/// Who could give itself `nodes/proxy` again, were it taken out of a wildcard.
pub(super) fn self_granter<'a>(case: &Case<'a>) -> Option<&'a Subject> {
    case.violators().find(|it| Permissions::new(case.index).can_grant_itself(it, &case.topics))
}

/// The first thing to do about a role that violates.
pub(super) fn of_role(case: &Case<'_>, plan: &Plan<'_>) -> Action {
    let holders = of_holders(case, plan);
    let any = |action| holders.values().any(|it| *it == action);
    let has = |code| plan.blockers.iter().any(|it| it.code == code);
    let is_shared = has(BlockerCode::StockRole) || case.keepers().next().is_some();
    let is_narrowable = |(subject, action): (&&Subject, &Action)| {
        *action == Action::Narrow && can_move(case, subject)
    };
    let rest = if holders.is_empty() {
        let only_checkpoint = case.violated().into_iter().eq([Subresource::Checkpoint]);
        if only_checkpoint && case.has_wildcard() {
            Action::ExpandWildcard
        } else {
            Action::Investigate
        }
    } else if has(BlockerCode::PolicyInvalid) {
        Action::Investigate
    } else if case.has_wildcard() {
        match is_shared || any(Action::Except) || self_granter(case).is_some() {
            true => Action::Except,
            false if any(Action::Reconfigure) => Action::Reconfigure,
            false => Action::ExpandWildcard,
        }
    } else if has(BlockerCode::KubeletTooOld) || has(BlockerCode::NotEditable) {
        Action::Except
    } else if has(BlockerCode::GrantNotAllowed) || has(BlockerCode::GrantTooSmall) {
        Action::Investigate
    } else if !is_shared && holders.values().all(|it| *it == Action::Narrow) {
        Action::Narrow
    } else if any(Action::Reconfigure) {
        Action::Reconfigure
    } else if holders.iter().any(is_narrowable) {
        Action::Split
    } else if any(Action::Except) || is_shared && !any(Action::Investigate) {
        Action::Except
    } else {
        Action::Investigate
    };
    // An exception for the others need not wait for that.
    let goes_first = rest != Action::Except || holders.values().all(|it| *it == Action::Unbind);
    if any(Action::Unbind) && goes_first { Action::Unbind } else { rest }
}
