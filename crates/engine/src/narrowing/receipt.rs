//! Proof that the operator wrote a record.
//!
//! Whoever can write a role can write its annotations. So before the operator writes a record, it
//! stores the record's digest in a KubeletAccessReceipt, which nobody else can write.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kubelet_access_api::{KubeletAccessReceipt, KubeletAccessReceiptSpec};

use super::{
    Step, StepKind, Stewardship,
    record::{DETAILS, Details, record_digest},
};
use crate::{index::Index, object::Kind};

/// A write that timed out may still land, so the digests of a few earlier attempts are kept.
const MOST_ATTEMPTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proof {
    Proven,
    /// The receipts have not been read.
    Unknown,
    /// The role has no receipt.
    Missing,
    /// The role has a receipt, but not for this record.
    Contradicted,
}

impl Proof {
    pub(crate) fn is_lacking(self) -> bool {
        matches!(self, Self::Missing | Self::Contradicted)
    }
}

/// The receipts by role name and UID, or `None` until they have been read.
#[derive(Default)]
pub(crate) struct Receipts(Option<BTreeMap<(String, String), KubeletAccessReceiptSpec>>);

impl Receipts {
    fn of(&self, name: &str, uid: &str) -> Option<&KubeletAccessReceiptSpec> {
        self.0.as_ref()?.get(&(name.into(), uid.into()))
    }

    pub(crate) fn proof(&self, name: &str, role: &Stewardship) -> Proof {
        match self.of(name, &role.uid) {
            Some(receipt) if receipt.digests.contains(&role.record_digest) => Proof::Proven,
            Some(_) => Proof::Contradicted,
            None if self.0.is_some() => Proof::Missing,
            None => Proof::Unknown,
        }
    }
}

/// A receipt that must be rewritten, so that a record which has left its role cannot be put back.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OutdatedReceipt {
    /// What to store in its place.
    pub receipt: KubeletAccessReceipt,
    /// The role has neither a record nor `nodes/proxy` any more, if it still exists.
    pub has_lost_record: bool,
}

fn receipt(uid: &str, spec: KubeletAccessReceiptSpec) -> KubeletAccessReceipt {
    let owner = OwnerReference {
        api_version: Kind::ClusterRole.api_version().into(),
        kind: Kind::ClusterRole.to_string(),
        name: spec.role.clone(),
        uid: uid.into(),
        ..Default::default()
    };
    let mut receipt = KubeletAccessReceipt::new(uid, spec);
    receipt.metadata.owner_references = Some(vec![owner]);
    receipt
}

fn entry(receipt: KubeletAccessReceipt) -> ((String, String), KubeletAccessReceiptSpec) {
    ((receipt.spec.role.clone(), receipt.metadata.name.unwrap_or_default()), receipt.spec)
}

/// Resource versions of one resource are ordered integers.
fn is_later(version: &str, than: &str) -> bool {
    (version.len(), version) > (than.len(), than)
}

impl Index {
    /// Takes all the receipts of a cluster. Without them no narrowing is undone.
    pub fn set_receipts(&mut self, receipts: Vec<KubeletAccessReceipt>) {
        receipts.iter().for_each(|receipt| self.touch_role(&receipt.spec.role));
        self.receipts.0 = Some(receipts.into_iter().map(entry).collect());
    }

    /// Takes a receipt that has just been stored.
    pub fn update_receipt(&mut self, receipt: KubeletAccessReceipt) {
        let (key, spec) = entry(receipt);
        if let Some(all) = &mut self.receipts.0 {
            if spec.digests.is_empty() {
                all.remove(&key)
            } else {
                all.insert(key, spec)
            };
        }
    }

    /// Whether a receipt shows that the operator wrote the record on this ClusterRole.
    pub fn has_receipt_for(&self, name: &str) -> bool {
        self.stewardship(name).is_some_and(|it| self.receipts.proof(name, it) == Proof::Proven)
    }

    /// Returns the receipt to store before `step` is taken, if it needs one.
    ///
    /// `nonce` must be unpredictable. It goes into the step's record, so that nobody else can write
    /// that record if the step fails.
    pub fn sign(&self, name: &str, step: &mut Step, nonce: &str) -> Option<KubeletAccessReceipt> {
        let role = self.stewardship(name)?;
        let is_proven = self.has_receipt_for(name);
        let mut digests = Vec::new();
        match step.kind {
            StepKind::DropRecord if is_proven => {}
            // Ending its probation must not make a stranger's record the operator's own.
            StepKind::EndProbation if !is_proven => return None,
            StepKind::Observe | StepKind::Narrow | StepKind::EndProbation => {
                let annotations = &mut step.patch["metadata"]["annotations"];
                let details: Details = serde_json::from_str(annotations[DETAILS].as_str()?).ok()?;
                annotations[DETAILS] = Details { nonce: nonce.into(), ..details }.to_json().into();
                let known = self.receipts.of(name, &role.uid).into_iter();
                let attempts = known
                    .filter(|receipt| receipt.role_version == role.resource_version)
                    .flat_map(|receipt| &receipt.digests)
                    .filter(|digest| **digest != role.record_digest);
                digests.push(record_digest(&role.uid, |key| annotations[key].as_str()));
                digests.extend(attempts.take(MOST_ATTEMPTS - 1).cloned());
                digests.extend(is_proven.then(|| role.record_digest.clone()));
            }
            StepKind::DropRecord | StepKind::ReleaseRules | StepKind::Undo => return None,
        }
        let role_version = role.resource_version.clone();
        let spec = KubeletAccessReceiptSpec { role: name.into(), role_version, digests };
        Some(receipt(&role.uid, spec))
    }

    /// The receipts for this ClusterRole that vouch for a record which it does not bear.
    pub fn outdated_receipts(&self, name: &str) -> Vec<OutdatedReceipt> {
        let role = self.stewardship(name);
        let from_name = self.receipts.0.iter().flat_map(|it| it.range((name.into(), "".into())..));
        let outdated = |((_, uid), stored): (&(String, String), &KubeletAccessReceiptSpec)| {
            let same_role = role.filter(|role| role.uid == *uid);
            // The watch may not show the write yet.
            if same_role.is_some_and(|it| !is_later(&it.resource_version, &stored.role_version)) {
                return None;
            }
            let mut spec = stored.clone();
            spec.digests.retain(|digest| same_role.is_some_and(|it| it.record_digest == *digest));
            let has_lost_record = role.is_none();
            (spec != *stored)
                .then(|| OutdatedReceipt { receipt: receipt(uid, spec), has_lost_record })
        };
        from_name.take_while(|((role, _), _)| role == name).filter_map(outdated).collect()
    }
}
