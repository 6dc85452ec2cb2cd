//! The holders of a role, as its report lists them.

use std::{cmp::Reverse, collections::BTreeMap};

use kubelet_access_api::{BindingRef, Control, Holder, Subject, WorkloadRef};
use strum::VariantArray;

use super::stored::{DETAILS, Detail};
use crate::{
    index::workloads::Workloads,
    model::subject::{Accounts, breadth},
    remedy::plan::Plan,
    verdict::{case::Case, standings::Standing, words::count},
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
        let mut standings: Vec<_> = case.standings.iter().collect();
        standings.sort_by_cached_key(|(subject, standing)| {
            let reach = breadth(subject).map(|breadth| breadth.is_public);
            (standing.compliance(), standing.violates.first().copied(), Reverse(reach))
        });
        let most = detail.limit(DETAILS);
        let listed = standings.into_iter().enumerate().map(|(position, (subject, standing))| {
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
        exceptions: (standing.excused_by.iter())
            .map(|(policy, exception)| format!("{policy}/{}", exception.name))
            .collect(),
        stock: standing.stock.map(Into::into),
        purpose: needs.map(|needs| needs.purpose(plan.declared())),
        agents: needs.iter().flat_map(|it| &it.agents).map(|it| (*it).into()).collect(),
        binding_count: count(bindings.len()),
        bindings,
        ..Default::default()
    }
}
