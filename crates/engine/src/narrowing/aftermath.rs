//! What may go wrong for a role once it is narrowed: its source brings `nodes/proxy` back, or its holders
//! come to need it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use kubelet_access_api::Subresource;

use crate::{
    index::Index,
    model::{owner::Owner, subject::Accounts, text::mention},
    remedy::{needs::NeedsFinder, settings::narrowing_settings},
    verdict::{
        case::Case,
        missing_grants::{MissingGrants, held_by},
        words::resources,
    },
};

/// A role that bears the record of a narrowing.
#[derive(Clone, Debug, PartialEq)]
pub struct NarrowedRole {
    /// When it lost `nodes/proxy`.
    pub since: DateTime<Utc>,
    /// Whether the operator may still undo that.
    pub is_on_probation: bool,
    /// The receipts have been read, and none shows that the operator wrote the record.
    pub is_unproven: bool,
    /// What the narrowing added.
    pub grant: BTreeSet<Subresource>,
    /// Who installs the role, if it says.
    pub owner: Option<Owner>,
    /// Whether its chart or manifest still asks for `nodes/proxy`, as far as the role shows.
    pub source_asks_for_proxy: bool,
}

impl NarrowedRole {
    pub(crate) fn of(index: &Index, name: &str) -> Option<Self> {
        let role = index.editable(name)?;
        let (record, source) = role.narrowing_record().zip(role.source.as_ref())?;
        Some(Self {
            since: record.details.since,
            is_on_probation: role.is_on_probation(),
            is_unproven: index.receipts.proof(name, role).is_lacking(),
            grant: record
                .added
                .iter()
                .flat_map(|rule| rule.grants())
                .map(|it| it.subresource)
                .collect(),
            owner: source.owner.clone(),
            source_asks_for_proxy: !source.is_fixed && !record.removed().is_empty(),
        })
    }

    /// What follows if the source still asks, as sentences.
    pub fn outlook(&self) -> String {
        let owner = self.owner.as_ref().map(|owner| format!(", {owner},")).unwrap_or_default();
        format!(
            "The role's source{owner} still asks for nodes/proxy. Unless the chart's narrowing.atAdmission is in force, \
             the next upgrade brings that back, or is refused by the guard on Deny."
        )
    }
}

/// Adds what the workloads of a narrowed role now need and `nodes/proxy` would give them. No call need be
/// certain, since any of these would have blocked the narrowing.
pub(crate) fn add_new_needs<'a>(
    case: &Case<'a>,
    finder: &NeedsFinder<'a>,
    missing: &mut MissingGrants,
) {
    if !case.role.is_narrowed() || !missing.messages.is_empty() {
        return;
    }
    let narrowed = NarrowedRole::of(case.index, &case.reference.name);
    let cure = match narrowed.is_some_and(|it| it.is_unproven) {
        true => {
            "The role's record of a narrowing is unproven: see the report before you restore it."
        }
        false => "The role is narrowed: `kubelet-access restore` gives nodes/proxy back.",
    };
    let method = narrowing_settings(case).method;
    for subject in case.index.bound_to(&case.reference.name) {
        let Some(accounts @ Accounts::One { .. }) = Accounts::of(subject) else { continue };
        let held = held_by(case, &accounts);
        if held.contains(&Subresource::Proxy) {
            continue;
        }
        let needs = finder.by_configuration(subject, &method);
        missing.sources.add(&needs.sources);
        missing.messages.extend(needs.proxy.iter().map(|reason| format!("{reason}. {cure}")));
        let lacking = needs
            .replacements
            .iter()
            .copied()
            .filter(|it| it.falls_back_to_proxy() && !held.contains(it));
        let lacking = resources(lacking);
        missing.messages.extend((!lacking.is_empty()).then(|| {
            format!("{} now needs {lacking}, which no role gives it. {cure}", mention(subject))
        }));
    }
}
