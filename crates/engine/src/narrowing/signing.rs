//! The receipt that goes before a step.

use kubelet_access_api::{KubeletAccessReceipt, KubeletAccessReceiptSpec};

use super::step::{Step, StepKind};
use crate::{
    index::{
        Index,
        new_holders::HolderMemory,
        receipts::{Proof, receipt},
    },
    model::record::{DETAILS, Details, EditableRole, record_digest},
};

/// A write that timed out may still land, so the digests of a few earlier attempts are kept.
const MOST_ATTEMPTS: usize = 4;

/// See [`Index::sign`](crate::Index::sign).
pub(crate) fn sign(
    index: &Index,
    name: &str,
    role: &EditableRole,
    step: &mut Step,
    nonce: &str,
) -> Option<KubeletAccessReceipt> {
    let receipts = &index.receipts;
    let is_proven = receipts.proof(name, role) == Proof::Proven;
    let mut digests = Vec::new();
    match step.kind {
        StepKind::DropRecord if is_proven => {}
        // Ending its probation must not make a stranger's record the operator's own.
        StepKind::EndProbation if !is_proven => return None,
        StepKind::Observe | StepKind::Narrow | StepKind::EndProbation => {
            let annotations = &mut step.patch["metadata"]["annotations"];
            let details: Details = serde_json::from_str(annotations[DETAILS].as_str()?).ok()?;
            annotations[DETAILS] = Details { nonce: nonce.into(), ..details }.to_json().into();
            let known = receipts.of(name, &role.uid).into_iter();
            let attempts = known
                .filter(|receipt| receipt.role_version == role.resource_version)
                .flat_map(|receipt| &receipt.digests)
                .filter(|digest| **digest != role.record_digest);
            digests.push(record_digest(&role.uid, |key| annotations[key].as_str()));
            digests.extend(attempts.take(MOST_ATTEMPTS - 1).cloned());
            digests.extend(is_proven.then(|| role.record_digest.clone()));
        }
        StepKind::DropRecord
        | StepKind::ReleaseRules
        | StepKind::Undo
        | StepKind::Lift
        | StepKind::EndLift => return None,
    }
    let role_version = role.resource_version.clone();
    let observation =
        step.observation.clone().or_else(|| receipts.of(name, &role.uid)?.observation.clone());
    let HolderMemory { former_holders, has_new_holders } = match step.kind {
        StepKind::Narrow => index.memory_of_narrowing(name),
        _ => index.holder_memory(name, role),
    };
    let spec = KubeletAccessReceiptSpec {
        role: name.into(),
        role_version,
        digests,
        observation,
        former_holders,
        has_new_holders,
    };
    Some(receipt(&role.uid, spec))
}
