//! The reasons not to narrow a role, each with the way forward.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    hash::{BuildHasher, RandomState},
};

use kubelet_access_api::{Blocker, BlockerCode, Subresource};

use super::plan::{Plan, proxy_sources};
use crate::{
    model::{
        node::FineGrained,
        record::can_be_recorded,
        rule::{PROXY, resource_matches},
        stock::StockRole,
        subject::Accounts,
        text::{list, mention},
    },
    verdict::{case::Case, missing_grants::held_by, permissions::Permissions, words::resources},
};

/// The restraint compares each added rule with each removed one, and CEL's budget is finite.
const MOST_PROXY_RULES: usize = 100;
/// A role's annotations hold 256 KiB in all.
const MOST_RECORDED_BYTES: usize = 32 << 10;
/// So many are named, of the reasons that share a code.
const MOST_OF_A_KIND: usize = 3;

/// A blocker, with its message for files where that differs.
pub(crate) struct Obstacle {
    pub blocker: Blocker,
    pub for_files: Option<String>,
}

fn blocker(code: BlockerCode, message: impl Into<String>) -> Obstacle {
    Obstacle { blocker: Blocker { code, message: message.into() }, for_files: None }
}

/// `word` is given the name of the grant: a policy's field, or the flag of `fix`.
fn about_the_grant(code: BlockerCode, word: impl Fn(&str) -> String) -> Obstacle {
    Obstacle { for_files: Some(word("--grant")), ..blocker(code, word("narrowing.grant")) }
}

/// The most fundamental first.
pub(crate) fn obstacles(case: &Case<'_>, plan: &Plan<'_>) -> Vec<Obstacle> {
    if !plan.has_violators() {
        return Vec::new();
    }
    if let Some(blocker) = against_editing(case, plan) {
        return vec![blocker];
    }
    let mut blockers = Vec::from_iter(against_sharing(case, plan));
    let reasons: BTreeSet<_> = plan.needs.values().flat_map(|needs| &needs.proxy).collect();
    blockers.extend(reasons.into_iter().take(MOST_OF_A_KIND).map(|reason| {
        blocker(
            BlockerCode::ProxyNeeded,
            format!("{reason}. If it must stay so, add an exception."),
        )
    }));
    if let Some(grant) = &plan.grant {
        blockers.extend(against_the_grant(plan, grant));
        blockers.extend(against_its_size(case, plan, grant).filter(|_| !plan.learns));
        blockers.extend(against_the_kubelets(case, grant));
    }
    blockers.extend(against_its_manager(case, plan));
    blockers.extend(against_handing_on(case, plan));
    blockers.extend(against_guessing(plan).filter(|_| !plan.learns));
    blockers.sort_by_key(|it| it.blocker.code);
    blockers
}

fn against_editing(case: &Case<'_>, plan: &Plan<'_>) -> Option<Obstacle> {
    let proxy = || case.grants.iter().filter(|it| it.grant.subresource == Subresource::Proxy);
    let is_wildcard = |it: &String| it != PROXY && resource_matches(it, Subresource::Proxy);
    let removed = &plan.removal.removed;
    let recorded_bytes: usize =
        removed.iter().flat_map(|it| &it.resource_names).map(|it| it.len() + 3).sum();
    let (code, message) = if StockRole::named(&case.reference.name).is_some() {
        let message =
            "A stock role is never edited. Bind a narrower role in its place, or add an exception.";
        (BlockerCode::StockRole, message)
    } else if !proxy_sources(case).is_empty() {
        return None;
    } else if proxy().any(|traced| traced.rule.resources.iter().any(is_wildcard)) {
        let message = "RBAC cannot take nodes/proxy out of a wildcard. List the resources that \
                       the holders need, or add an exception.";
        (BlockerCode::WildcardRule, message)
    } else if case.role.is_aggregate() {
        let message = "The rule is written in an aggregate, whose rules belong to a controller. \
                       Move it to a source role.";
        (BlockerCode::NotEditable, message)
    } else if removed.len() > MOST_PROXY_RULES || recorded_bytes > MOST_RECORDED_BYTES {
        let message = "Its rules on nodes/proxy are too many to record: the limits are 100 rules \
                       and 32 KiB of names. Edit it by hand.";
        (BlockerCode::NotEditable, message)
    } else if !removed.iter().all(can_be_recorded) {
        let message = "A rule on nodes/proxy holds a quote, a backslash or other odd text, which \
                       cannot be recorded. Take that out.";
        (BlockerCode::NotEditable, message)
    } else {
        return None;
    };
    Some(blocker(code, message))
}

fn against_its_manager(case: &Case<'_>, plan: &Plan<'_>) -> Option<Obstacle> {
    let managers = &case.role.editable.as_ref()?.managers;
    let (manager, other_way) = match &managers.other {
        Some(other) => (other.as_str(), ""),
        None => (
            managers.git_ops.filter(|_| !plan.settings.allow_git_ops)?,
            " Or set the chart's narrowing.atAdmission and the policy's narrowing.allowGitOps.",
        ),
    };
    let message = format!(
        "The role is managed by {}, which would undo the edit. Make the change in its \
         source: the recommendation has it as a patch.{other_way}",
        mention(manager)
    );
    Some(blocker(BlockerCode::ManagedElsewhere, message))
}

fn against_sharing(case: &Case<'_>, plan: &Plan<'_>) -> Option<Obstacle> {
    // One new holder's exception must not leave another with exec.
    let overruled = if plan.new_holders.is_empty() { BTreeSet::new() } else { case.new_holders() };
    let keepers = list(case.keepers().filter(|it| !overruled.contains(it)), MOST_OF_A_KIND);
    let message = format!(
        "The role is shared with {keepers}, who may keep nodes/proxy. Give the other holders a \
         role of their own."
    );
    (!keepers.is_empty()).then(|| blocker(BlockerCode::SharedWithException, message))
}

/// RBAC lets nobody grant what they do not hold. So a subject that creates roles may need this
/// permission without ever using it.
fn against_handing_on(case: &Case<'_>, plan: &Plan<'_>) -> Option<Obstacle> {
    let permissions = Permissions::new(case.index);
    let mut writers = plan.needs.iter().filter(|(subject, needs)| {
        // Declaring a grant vouches for a holder, but not against what its program is known to do.
        (needs.hands_on || plan.declared().is_none())
            && permissions.can_hand_on(subject, &case.topics)
    });
    let (subject, needs) = writers.next()?;
    let who = mention(subject);
    if needs.hands_on {
        let message = format!(
            "{who} holds nodes/proxy to hand it on to the agents that it creates, and could no longer \
             write their roles. Give the agents narrower roles first, or add an exception."
        );
        return Some(blocker(BlockerCode::ProxyNeeded, message));
    }
    Some(about_the_grant(BlockerCode::ProxyNeeded, |grant| {
        format!(
            "{who} writes roles or bindings, and may hold nodes/proxy to hand it on, which neither \
             its configuration nor an audit log shows. If it does not, declare {grant}."
        )
    }))
}

fn against_its_size(
    case: &Case<'_>,
    plan: &Plan<'_>,
    grant: &BTreeSet<Subresource>,
) -> Option<Obstacle> {
    plan.needs.iter().find_map(|(subject, needs)| {
        // Whoever declares a grant means it to be all that the holder needs.
        let direct = needs.direct.iter().copied().filter(|_| plan.declared().is_some());
        let mut missing = &BTreeSet::from_iter(needs.all().chain(direct)) - grant;
        missing.retain(|it| !case.role.grants(*it));
        if let Some(accounts) = Accounts::of(subject).filter(|_| !missing.is_empty()) {
            missing = &missing - &held_by(case, &accounts);
        }
        let message = |grant: &str| {
            format!(
                "{} also needs {}. Add that to {grant}.",
                mention(subject),
                resources(missing.iter().copied())
            )
        };
        (!missing.is_empty()).then(|| about_the_grant(BlockerCode::GrantTooSmall, message))
    })
}

fn against_the_kubelets(case: &Case<'_>, grant: &BTreeSet<Subresource>) -> Option<Obstacle> {
    let recent = resources(grant.iter().copied().filter(|it| it.falls_back_to_proxy()));
    match case.index.nodes.fine_grained() {
        _ if recent.is_empty() => None,
        FineGrained::Everywhere => None,
        FineGrained::NotOn((major, minor)) => Some(blocker(
            BlockerCode::KubeletTooOld,
            format!(
                "A kubelet runs {major}.{minor}, which ignores {recent}. Upgrade every node to 1.33 or later."
            ),
        )),
        FineGrained::TurnedOff => Some(blocker(
            BlockerCode::KubeletTooOld,
            format!(
                "A kubelet has fine-grained checks turned off, and ignores {recent}. Turn on its feature \
                 gate KubeletFineGrainedAuthz, which exists from 1.32."
            ),
        )),
        FineGrained::Unknown => {
            let message = format!(
                "Kubelets before 1.33 ignore {recent}, and not every node's version is known."
            );
            let for_files = Some(format!(
                "{message} State it with --kubelet-version, or give --kubelets a result in which no node is unknown."
            ));
            Some(Obstacle { for_files, ..blocker(BlockerCode::KubeletVersionUnknown, message) })
        }
    }
}

fn against_the_grant(plan: &Plan<'_>, grant: &BTreeSet<Subresource>) -> Option<Obstacle> {
    if grant.contains(&Subresource::Checkpoint) {
        return Some(about_the_grant(BlockerCode::GrantNotAllowed, |grant| {
            format!(
                "nodes/checkpoint is no part of nodes/proxy, and is never added. Take it out of {grant}."
            )
        }));
    }
    let outside = resources(grant - &plan.settings.allowed);
    let message = format!("Policy does not allow {outside}. Add it to allow, or do without it.");
    (!outside.is_empty()).then(|| blocker(BlockerCode::GrantNotAllowed, message))
}

fn against_guessing(plan: &Plan<'_>) -> Option<Obstacle> {
    let is_ruled_out = plan.needs.values().any(|needs| !needs.proxy.is_empty());
    if is_ruled_out || plan.settings.allow_unverified && plan.settings.grant.is_some() {
        return None;
    }
    let doubts = first_few(plan.needs.iter().flat_map(|(subject, needs)| needs.doubts(subject)))?;
    let message = |cure: &str| {
        format!("Nothing shows what is enough: {doubts}. Check what the holders call, then {cure}.")
    };
    Some(Obstacle {
        for_files: Some(message("name it with `fix --grant`")),
        ..blocker(
            BlockerCode::Unverified,
            message("set narrowing.grant and narrowing.allowUnverified"),
        )
    })
}

/// Those that sort first, and the number of others. A role may have thousands, so no more are held.
fn first_few<'a>(texts: impl Iterator<Item = Cow<'a, str>>) -> Option<String> {
    let (mut first, mut seen, hasher) = (BTreeSet::new(), BTreeSet::new(), RandomState::new());
    for text in texts {
        if seen.insert(hasher.hash_one(&text)) && first.insert(text) && first.len() > MOST_OF_A_KIND
        {
            first.pop_last();
        }
    }
    let more = seen.len() - first.len();
    let all = first.into_iter().chain((more > 0).then(|| format!("and {more} more").into()));
    (!seen.is_empty()).then(|| Vec::from_iter(all).join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_doubt_counts_once_whatever_the_order() {
        for (texts, expected) in [
            ("", None),
            ("b a b", Some("a; b")),
            ("c b a", Some("a; b; c")),
            ("e d e c b a d", Some("a; b; c; and 2 more")),
        ] {
            assert_eq!(first_few(texts.split_whitespace().map(Cow::from)).as_deref(), expected);
        }
    }
}
