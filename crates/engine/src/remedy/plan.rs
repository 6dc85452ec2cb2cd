//! What to put in the place of a role's `nodes/proxy`.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use kubelet_access_api::{Basis, Blocker, BlockerCode, Subject, Subresource};

use super::{
    edit::replacement,
    memory::proven_grant,
    needs::{Needs, NeedsFinder},
    patch::Removal,
    settings::{NarrowingSettings, narrowing_settings},
};
use crate::{
    model::{rule::Rule, text::list},
    verdict::case::Case,
};

pub(crate) struct Plan<'a> {
    pub(crate) settings: NarrowingSettings<'a>,
    /// Whether the grant is to be learnt from the audit feed.
    pub(crate) learns: bool,
    /// Whether an earlier observation has proved the grant, so that none is needed now.
    pub(crate) is_remembered: bool,
    /// For each holder of `nodes/proxy` against policy, apart from `new_holders`.
    pub needs: BTreeMap<&'a Subject, Rc<Needs>>,
    /// Such holders that were bound while the role was narrowed. They have no say in its narrowing.
    pub(crate) new_holders: BTreeSet<&'a Subject>,
    pub(crate) grant: Option<BTreeSet<Subresource>>,
    pub(crate) removal: Removal,
    pub(crate) added: Vec<Rule>,
    pub blockers: Vec<Blocker>,
}

impl<'a> Plan<'a> {
    /// It has no blockers yet.
    pub(crate) fn of(case: &Case<'a>, finder: &mut NeedsFinder<'a>) -> Self {
        let settings = narrowing_settings(case);
        let violators =
            case.standings.iter().filter(|(_, it)| it.violates.contains(&Subresource::Proxy));
        let all_new = case.new_holders();
        let (new_holders, others): (BTreeSet<_>, BTreeSet<_>) =
            violators.map(|(subject, _)| *subject).partition(|it| all_new.contains(it));
        let needs: BTreeMap<_, _> =
            others.into_iter().map(|it| (it, finder.needs_of(it, &settings.method))).collect();
        let has_only_new_holders = needs.is_empty() && !new_holders.is_empty();
        let rests_on_configuration =
            settings.use_configuration && needs.values().all(|it| it.is_understood());
        let learns = settings.mode.is_some()
            && settings.grant.is_none()
            && case.index.evidence.is_some()
            && !rests_on_configuration
            && !has_only_new_holders;
        // These two expose more than the agent had, so only a policy may name them.
        let is_modest =
            |it: &Subresource| !matches!(it, Subresource::Log | Subresource::Checkpoint);
        let is_known = |it: &Rc<Needs>| it.basis() != Basis::Nothing || it.all().next().is_some();
        let remembered =
            proven_grant(case, &needs, settings.method.observe_for, !new_holders.is_empty())
                .filter(|_| learns);
        let wanted = needs
            .values()
            .flat_map(|needs| needs.all())
            .chain(remembered.into_iter().flatten().copied());
        let suggested = (learns || has_only_new_holders || needs.values().any(is_known))
            .then(|| wanted.filter(is_modest).collect());
        let grant = settings.grant.clone().or(suggested);
        let rules = editable_rules(case);
        let added = grant.as_ref().map(|grant| replacement(rules, grant)).unwrap_or_default();
        Self {
            settings,
            learns,
            is_remembered: remembered.is_some(),
            needs,
            new_holders,
            grant,
            removal: Removal::of(rules),
            added,
            blockers: Vec::new(),
        }
    }

    /// Whether anybody holds `nodes/proxy` against policy.
    pub(crate) fn has_violators(&self) -> bool {
        !self.needs.is_empty() || !self.new_holders.is_empty()
    }

    pub(crate) fn declared(&self) -> Option<&BTreeSet<Subresource>> {
        self.settings.grant.as_ref()
    }

    /// Whether the role's rules cannot be narrowed at all, whatever the grant.
    pub(crate) fn forbids_editing(&self) -> bool {
        use BlockerCode::{NotEditable, StockRole, WildcardRule};
        self.blockers.iter().any(|it| matches!(it.code, StockRole | WildcardRule | NotEditable))
    }

    pub(crate) fn is_verified(&self) -> bool {
        let refutes =
            |it: &Blocker| matches!(it.code, BlockerCode::ProxyNeeded | BlockerCode::GrantTooSmall);
        self.needs.values().all(|needs| needs.is_certain()) && !self.blockers.iter().any(refutes)
    }

    /// Whether neither the audit feed nor the catalogue shows that the grant is enough.
    pub(crate) fn rests_on_a_guess(&self) -> bool {
        !self.learns && !self.is_verified()
    }

    pub(crate) fn basis(&self) -> Basis {
        match &self.settings.grant {
            Some(_) => Basis::Declared,
            None if self.learns && !self.is_verified() => Basis::AuditEvidence,
            None => self.needs.values().map(|needs| needs.basis()).min().unwrap_or_default(),
        }
    }
}

pub(crate) fn editable_rules<'a>(case: &Case<'a>) -> &'a [Rule] {
    case.role.editable.as_ref().map(|role| &*role.rules).unwrap_or_default()
}

/// The roles that an aggregate's `nodes/proxy` is written in.
pub(crate) fn proxy_sources<'a>(case: &Case<'a>) -> BTreeSet<&'a str> {
    let proxy = case.grants.iter().filter(|it| it.grant.subresource == Subresource::Proxy);
    proxy.map(|traced| traced.origin).filter(|origin| *origin != case.reference.name).collect()
}

/// "nodes/pods and nodes/stats".
pub(crate) fn added_resources(added: &[Rule]) -> Option<String> {
    let resources: BTreeSet<_> = added.iter().flat_map(|rule| &rule.resources).collect();
    (!resources.is_empty()).then(|| list(resources, 9))
}
