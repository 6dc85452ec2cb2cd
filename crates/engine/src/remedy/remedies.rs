//! The remedy for each kind of action.

use kubelet_access_api::{Action, BlockerCode, Operation, Subject};

use super::{
    action::{is_gone, of_holders, self_granter},
    model::{Change, Edit, Remedy, Rollout, unbindings},
    patch::{additions, removals},
    plan::{Plan, editable_rules},
    remark::Remark,
    split,
    wildcard::{expansion, needs_discovery},
};
use crate::{
    model::object::Key,
    verdict::{case::Case, reach::ways_to_become_a_holder},
};

pub(crate) fn remedy(
    case: &Case<'_>,
    plan: &Plan<'_>,
    action: Action,
    api_groups: Option<&[String]>,
) -> Remedy {
    match action {
        Action::Narrow => Remedy { edits: narrowing(case, plan), ..Default::default() },
        Action::Reconfigure => reconfiguration(case, plan),
        Action::ExpandWildcard => spelling_out(case, plan, api_groups),
        Action::Split => Remedy { edits: split::edits(case, plan), ..Default::default() },
        _ => unbinding(case, plan),
    }
}

fn patch(case: &Case<'_>, rollout: Rollout, operations: Vec<Operation>) -> Option<Edit> {
    let object = Key::cluster_role(&case.reference.name);
    (!operations.is_empty()).then_some(Edit { rollout, object, change: Change::Patch(operations) })
}

fn narrowing(case: &Case<'_>, plan: &Plan<'_>) -> Vec<Edit> {
    let grant = patch(case, Rollout::Grant, additions(&plan.added));
    let removal = patch(case, Rollout::Removal, removals(editable_rules(case)));
    grant.into_iter().chain(removal).filter(|_| !plan.forbids_editing()).collect()
}

fn reconfiguration(case: &Case<'_>, plan: &Plan<'_>) -> Remedy {
    let mut remedy = Remedy { edits: narrowing(case, plan), ..Default::default() };
    for needs in plan.needs.values().filter(|it| !it.detours.is_empty()) {
        remedy.detours.extend(needs.detours.iter().cloned());
        remedy.checks_certificates |= needs.checks_certificates;
        let reroute = |key: &Key| Edit {
            rollout: Rollout::Configuration,
            object: key.clone(),
            change: Change::Reroute,
        };
        remedy.edits.extend(needs.sources.config_maps.iter().map(reroute));
    }
    remedy.edits.sort_by_key(|edit| edit.rollout);
    let is_curable = |code| {
        matches!(
            code,
            BlockerCode::ProxyNeeded
                | BlockerCode::ManagedElsewhere
                | BlockerCode::KubeletVersionUnknown
                | BlockerCode::NoEvidence
        )
    };
    remedy.is_all_detours = !remedy.detours.is_empty()
        && plan.blockers.iter().all(|it| is_curable(it.code))
        && of_holders(case, plan)
            .values()
            .all(|it| matches!(it, Action::Narrow | Action::Reconfigure))
        && plan.needs.values().all(|it| {
            it.proxy == it.detours && (it.is_certain() || plan.settings.allow_unverified)
        });
    remedy
}

fn spelling_out(case: &Case<'_>, plan: &Plan<'_>, api_groups: Option<&[String]>) -> Remedy {
    let mut remedy = Remedy::default();
    let is_stock = plan.blockers.iter().any(|it| it.code == BlockerCode::StockRole);
    if is_stock || case.role.is_aggregate() || !case.has_wildcard() {
        return remedy;
    }
    let keepers = Vec::from_iter(case.keepers().cloned());
    remedy.remarks.extend((!keepers.is_empty()).then_some(Remark::SharedWith(keepers)));
    let reasons = plan.needs.values().flat_map(|needs| &needs.proxy);
    remedy.remarks.extend(reasons.take(3).cloned().map(Remark::NeedsProxy));
    let hands_on = plan.needs.iter().find(|(_, needs)| needs.hands_on);
    remedy.remarks.extend(hands_on.map(|(holder, _)| Remark::HandsOn((*holder).clone())));
    let is_open_ended = case.role.rules.iter().any(|(_, rule)| needs_discovery(rule));
    remedy.needs_api_groups = remedy.remarks.is_empty() && is_open_ended && api_groups.is_none();
    if remedy.remarks.is_empty() && !remedy.needs_api_groups {
        remedy.edits.extend(patch(
            case,
            Rollout::Removal,
            expansion(&case.role.rules, api_groups.unwrap_or_default()),
        ));
        remedy.remarks.push(match is_open_ended {
            true => Remark::CoversTodaysGroups,
            false => Remark::CoversKnownResources,
        });
    }
    for subject in case.violators().take(3) {
        let ways = ways_to_become_a_holder(case.index, subject, &case.topics);
        remedy.remarks.extend((!ways.is_empty()).then(|| Remark::CanRegain(subject.clone(), ways)));
    }
    remedy.remarks.extend(self_granter(case).cloned().map(Remark::CanGrantItself));
    remedy
}

/// For the holders that are gone, or whose exception has lapsed.
fn unbinding(case: &Case<'_>, plan: &Plan<'_>) -> Remedy {
    let mut holders = of_holders(case, plan);
    holders.retain(|_, action| *action == Action::Unbind);
    let why = |subject: &Subject| match is_gone(case, subject) {
        true => Remark::IsGone(subject.clone()),
        false => Remark::ExceptionHasLapsed(subject.clone()),
    };
    let remarks = holders.keys().copied().take(3).map(why).collect();
    Remedy { edits: unbindings(case, holders.into_keys()), remarks, ..Default::default() }
}
