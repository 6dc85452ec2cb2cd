//! What an observation has shown, kept for when an upgrade brings `nodes/proxy` back.
//!
//! It is stored in the role's receipt, which outlasts the record and which only the operator writes.

use std::{collections::BTreeMap, rc::Rc};

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_api::{Observation, Subject, Subresource};

use super::needs::Needs;
use crate::{
    model::names::{digest, strong_digest},
    verdict::case::Case,
};

type Holders<'a> = BTreeMap<&'a Subject, Rc<Needs>>;

pub(crate) fn holders_digest(holders: &Holders<'_>) -> String {
    format!("{:x}", digest(holders.keys().map(ToString::to_string)))
}

/// All that a finished observation holds good for.
pub(crate) fn proof_digest(holders: &Holders<'_>, observe_for: TimeDelta) -> String {
    let each = holders.iter().map(|(subject, needs)| {
        let configured = needs.replacements.iter().map(ToString::to_string);
        strong_digest(
            [subject.to_string()].into_iter().chain(needs.images.iter().cloned()).chain(configured),
        )
    });
    strong_digest(each.chain([observe_for.to_string()]))
}

fn remembered<'a>(case: &Case<'a>) -> Option<&'a Observation> {
    let role = case.role.editable.as_deref()?;
    case.index.receipts.of(&case.reference.name, &role.uid)?.observation.as_ref()
}

/// The grant that was proved enough for these holders and their programs, unless one has since
/// been refused a call or made a new kind of call.
///
/// A new holder would have exec for all of another observation. So with `has_new_holders`, the proof also
/// holds if the former holders have changed their images.
pub(crate) fn proven_grant<'a>(
    case: &Case<'a>,
    holders: &Holders<'_>,
    observe_for: TimeDelta,
    has_new_holders: bool,
) -> Option<&'a [Subresource]> {
    let (observation, evidence) = remembered(case).zip(case.index.evidence.as_ref())?;
    let mut denials = holders.keys().flat_map(|holder| evidence.recent_denials(holder));
    let is_for_them = match has_new_holders {
        true => !observation.proven_for.is_empty(),
        false => observation.proven_for == proof_digest(holders, observe_for),
    };
    let is_good = is_for_them
        && holders.values().flat_map(|needs| needs.all()).all(|it| observation.grant.contains(&it))
        && !denials.any(|it| it == Subresource::Proxy || it.falls_back_to_proxy());
    is_good.then_some(&observation.grant)
}

/// When an observation of these holders with this grant began, if it was cut short.
pub(crate) fn interrupted_since(
    case: &Case<'_>,
    holders: &str,
    grant: &[Subresource],
) -> Option<DateTime<Utc>> {
    let observation =
        remembered(case).filter(|it| it.proven_for.is_empty() && it.holders == holders)?;
    grant.iter().all(|it| observation.grant.contains(it)).then_some(observation.since)
}
