//! The holders of a role, as its report lists them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use kubelet_access_api::{BindingRef, Control, Holder, Reason, Subject, Subresource, WorkloadRef};
use strum::VariantArray;

use super::stored::{DETAILS, Detail};
use crate::{
    index::workloads::Workloads,
    model::{
        subject::{Accounts, breadth},
        text::{list, mention},
    },
    remedy::plan::Plan,
    verdict::{
        case::Case,
        lapses::unbinding_advice,
        standings::{Named, Standing},
        words::count,
    },
};

pub(super) struct HolderList<'a> {
    workloads: &'a Workloads,
    /// A group may take in every workload, and hold many roles.
    workloads_of_groups: BTreeMap<Accounts, Vec<WorkloadRef>>,
}

impl<'a> HolderList<'a> {
    pub(super) fn new(workloads: &'a Workloads) -> Self {
        Self { workloads, workloads_of_groups: BTreeMap::new() }
    }

    /// Worst first.
    pub(super) fn of(&mut self, case: &Case<'_>, plan: &Plan<'_>, detail: Detail) -> Vec<Holder> {
        let most = detail.most_details();
        let standings = worst_first(case).into_iter().take(detail.most_holders());
        let listed = standings.enumerate().map(|(position, (subject, standing))| {
            let mut holder = holder(subject, standing, plan);
            (holder.workloads, holder.workload_count) = self.workloads(subject, most);
            if standing.exceeds_policy() && position < most {
                let check = |control: &Control| case.check(*control, subject, standing);
                holder.controls = Control::VARIANTS.iter().map(check).collect();
            }
            holder
        });
        listed.collect()
    }

    /// The first few, and how many there are.
    fn workloads(&mut self, subject: &Subject, most: usize) -> (Vec<WorkloadRef>, i64) {
        let find = |accounts: &Accounts| Vec::from_iter(self.workloads.tops(accounts));
        let all = match Accounts::of(subject) {
            None => &Vec::new(),
            Some(account @ Accounts::One { .. }) => &find(&account),
            Some(group) => self.workloads_of_groups.entry(group).or_insert_with_key(find),
        };
        (all.iter().take(most).cloned().collect(), count(all.len()))
    }
}

pub(super) fn worst_first<'c, 'a>(case: &'c Case<'a>) -> Vec<(&'a Subject, &'c Standing<'a>)> {
    let mut standings: Vec<_> =
        case.standings.iter().map(|(it, standing)| (*it, &**standing)).collect();
    standings.sort_by_cached_key(|(subject, standing)| {
        let reach = breadth(subject).map(|breadth| breadth.is_public);
        (standing.compliance(), standing.violates.first().copied(), Reverse(reach))
    });
    standings
}

/// Some of the violators of a role, in as few words as an Event has room for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roster {
    /// Such as "User a (ClusterRoleBinding b)", or "User a, User b and 7 more".
    pub names: String,
    /// What any of them holds against policy.
    pub violates: BTreeSet<Subresource>,
    /// If the exception for any of them has expired, a sentence that names the bindings to delete.
    pub advice: Option<String>,
}

impl Roster {
    pub(super) fn of(case: &Case<'_>, is_wanted: impl Fn(&Subject) -> bool) -> Self {
        let mut all = worst_first(case);
        all.retain(|(subject, standing)| !standing.violates.is_empty() && is_wanted(subject));
        let names = match all[..] {
            [(only, standing)] => {
                let mut bindings: Vec<_> = standing.bindings.iter().map(|(name, _)| name).collect();
                bindings.sort();
                format!("{} (ClusterRoleBinding {})", mention(only), list(bindings, 1))
            }
            _ => list(all.iter().map(|(subject, _)| subject), DETAILS),
        };
        let violates = all.iter().flat_map(|(_, standing)| &standing.violates).copied().collect();
        Self {
            names,
            violates,
            advice: unbinding_advice([case], |it| it.subjects.iter().any(&is_wanted)),
        }
    }
}

/// As `POLICY/EXCEPTION`.
pub(super) fn full_name((policy, exception): &Named<'_>) -> String {
    format!("{policy}/{}", exception.name)
}

fn reason(named @ (_, exception): &Named<'_>) -> Reason {
    Reason {
        exception: full_name(named),
        subresources: exception.subresources.clone(),
        justification: exception.justification.clone(),
        owner: exception.owner.clone(),
        ticket: exception.ticket.clone(),
        expires: exception.expires,
    }
}

/// All but its workloads and controls.
fn holder(subject: &Subject, standing: &Standing<'_>, plan: &Plan<'_>) -> Holder {
    let needs = plan.needs.get(subject);
    let mut bindings: Vec<_> = (standing.bindings.iter())
        .map(|&(name, via)| BindingRef { name: name.into(), aggregate: via.map(Into::into) })
        .collect();
    bindings.sort();
    Holder {
        kind: subject.kind,
        namespace: subject.namespace.clone(),
        name: subject.name.clone(),
        compliance: standing.compliance(),
        violates: standing.violates.iter().copied().collect(),
        exceptions: standing.excused_by.iter().map(full_name).collect(),
        reasons: standing.excused_by.iter().map(reason).collect(),
        stock: standing.stock.map(Into::into),
        purpose: needs.map(|needs| needs.purpose(plan.declared())),
        agents: needs.iter().flat_map(|it| &it.agents).cloned().collect(),
        binding_count: count(bindings.len()),
        bindings,
        ..Default::default()
    }
}
