//! Keeps a stored report small, whatever its role and bindings hold.

use kubelet_access_api::KubeletAccessReportStatus;

use crate::model::text::clip;

const SUBJECTS: usize = 50;
const ACCESS: usize = 50;
const REACHERS: usize = 20;
const FINDINGS: usize = 20;
/// For the lists within one subject or one access entry, and for the policies.
pub(super) const DETAILS: usize = 10;
const REASONS: usize = 2;
const PATCH_BYTES: usize = 8 << 10;
/// RBAC puts no limit on the length of a name.
const NAME_BYTES: usize = 512;

/// How much of a report's longest lists to work out. Counts are true either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Everything.
    Whole,
    /// Every holder, but only as many workloads, controls and indirect routes as a stored report has.
    Brief,
    /// As `Brief`, and only as many holders as a stored report has.
    Stored,
    /// As `Whole`, but only as many indirect routes as a stored report has.
    Holders,
}

impl Detail {
    pub(super) fn most_details(self) -> usize {
        if matches!(self, Self::Whole | Self::Holders) { usize::MAX } else { DETAILS }
    }

    pub(super) fn most_reachers(self) -> usize {
        if self == Self::Whole { usize::MAX } else { REACHERS }
    }

    pub(super) fn most_holders(self) -> usize {
        if self == Self::Stored { SUBJECTS } else { usize::MAX }
    }
}

/// Caps the lists, which are sorted worst first, and shortens outsize names. Counts stay true.
pub fn cap_for_storage(status: &mut KubeletAccessReportStatus) {
    status.subjects.truncate(SUBJECTS);
    status.access.truncate(ACCESS);
    status.findings.truncate(FINDINGS);
    status.policies.truncate(DETAILS);
    status.reached_by.truncate(REACHERS);
    status.subjects.iter_mut().skip(DETAILS).for_each(|holder| holder.controls.clear());
    for reacher in &mut status.reached_by {
        reacher.chain.truncate(DETAILS);
        reacher.chain.iter_mut().for_each(|link| shorten(&mut link.binding));
        for subject in reacher
            .chain
            .iter_mut()
            .flat_map(|link| &mut link.becomes)
            .chain([&mut reacher.subject])
        {
            subject.namespace.iter_mut().chain([&mut subject.name]).for_each(shorten);
        }
    }
    for finding in &mut status.findings {
        finding.message = clip(&finding.message, 2 * NAME_BYTES).into_owned();
    }
    if let Some(recommendation) = &mut status.recommendation {
        recommendation.patch.take_if(|patch| patch.len() > PATCH_BYTES);
        recommendation.caveats.truncate(DETAILS);
        recommendation.source_roles.truncate(DETAILS);
        recommendation.source_roles.iter_mut().for_each(shorten);
        for rules in [&mut recommendation.remove, &mut recommendation.add] {
            rules.truncate(DETAILS);
            let lists = rules
                .iter_mut()
                .flat_map(|it| [&mut it.api_groups, &mut it.resource_names, &mut it.verbs]);
            for list in lists {
                list.truncate(DETAILS);
                list.iter_mut().for_each(shorten);
            }
        }
    }
    if let Some(narrowing) = &mut status.narrowing {
        narrowing.new_holders.truncate(DETAILS);
        for subject in &mut narrowing.new_holders {
            subject.namespace.iter_mut().chain([&mut subject.name]).for_each(shorten);
        }
    }
    for access in &mut status.access {
        access.resource_names.truncate(DETAILS);
        access.resource_names.iter_mut().chain(&mut access.source_role).for_each(shorten);
    }
    for holder in &mut status.subjects {
        holder.bindings.truncate(DETAILS);
        holder.workloads.truncate(DETAILS);
        holder.exceptions.truncate(DETAILS);
        holder.agents.truncate(DETAILS);
        holder.reasons.truncate(REASONS);
        holder.reasons.iter_mut().for_each(|reason| shorten(&mut reason.justification));
        shorten(&mut holder.name);
        holder.namespace.iter_mut().for_each(shorten);
        for binding in &mut holder.bindings {
            shorten(&mut binding.name);
            binding.aggregate.iter_mut().for_each(shorten);
        }
        for workload in &mut holder.workloads {
            // Both may come from an owner reference, which is free text.
            workload.kind = clip(&workload.kind, 63).into_owned();
            workload.name = clip(&workload.name, 254).into_owned();
        }
    }
}

fn shorten(name: &mut String) {
    if name.len() > NAME_BYTES {
        *name = clip(name, NAME_BYTES).into_owned();
    }
}
