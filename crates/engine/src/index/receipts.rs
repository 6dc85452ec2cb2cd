//! Proof that the operator wrote a record.
//!
//! Whoever can write a role can write its annotations. So before the operator writes a record, it
//! stores the record's digest in a KubeletAccessReceipt, which nobody else can write.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kubelet_access_api::{KubeletAccessReceipt, KubeletAccessReceiptSpec};

use super::new_holders::HolderMemory;
use crate::model::{
    kind::Kind,
    record::{EditableRole, Record, Stage},
};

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

/// A receipt that must be rewritten, so that a record which has left its role cannot be put back, or a
/// new holder is remembered.
#[derive(Clone, Debug, PartialEq)]
pub struct OutdatedReceipt {
    /// What to store in its place.
    pub receipt: KubeletAccessReceipt,
    /// The role has neither a record nor `nodes/proxy` any more, if it still exists.
    pub has_lost_record: bool,
}

pub(crate) fn receipt(uid: &str, spec: KubeletAccessReceiptSpec) -> KubeletAccessReceipt {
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

impl Receipts {
    pub(super) fn of_cluster(receipts: Vec<KubeletAccessReceipt>) -> Self {
        Self(Some(receipts.into_iter().map(entry).collect()))
    }

    pub(super) fn update(&mut self, receipt: KubeletAccessReceipt) {
        let (key, spec) = entry(receipt);
        if let Some(all) = &mut self.0 {
            all.remove(&key);
            let is_empty = spec.digests.is_empty()
                && spec.observation.is_none()
                && spec.former_holders.is_none();
            all.extend((!is_empty).then_some((key, spec)));
        }
    }

    pub(crate) fn of(&self, name: &str, uid: &str) -> Option<&KubeletAccessReceiptSpec> {
        self.0.as_ref()?.get(&(name.into(), uid.into()))
    }

    pub(crate) fn proof(&self, name: &str, role: &EditableRole) -> Proof {
        match self.of(name, &role.uid) {
            Some(receipt) if receipt.digests.contains(&role.record_digest) => Proof::Proven,
            Some(_) => Proof::Contradicted,
            None if self.0.is_some() => Proof::Missing,
            None => Proof::Unknown,
        }
    }

    /// Those that vouch for a record which the ClusterRole of this `name` does not bear, or that differ
    /// from `memory`.
    pub(crate) fn outdated(
        &self,
        name: &str,
        role: Option<&EditableRole>,
        memory: &HolderMemory,
    ) -> Vec<OutdatedReceipt> {
        let from_name = self.0.iter().flat_map(|it| it.range((name.into(), "".into())..));
        let outdated = |((_, uid), stored): (&(String, String), &KubeletAccessReceiptSpec)| {
            let same_role = role.filter(|role| role.uid == *uid);
            // The watch may not show the write yet.
            if same_role.is_some_and(|it| !is_later(&it.resource_version, &stored.role_version)) {
                return None;
            }
            let mut spec = stored.clone();
            spec.digests.retain(|digest| same_role.is_some_and(|it| it.record_digest == *digest));
            // A holder has failed, or somebody has asked for an undo.
            let is_refuted =
                |it: &Record| it.stage == Some(Stage::Paused) || it.details.undo_withheld;
            spec.observation
                .take_if(|_| same_role.is_none_or(|it| it.record.as_ref().is_some_and(is_refuted)));
            // A role that has lost its record is still narrowed, so its former holders are kept.
            if role.is_some() {
                let HolderMemory { former_holders, has_new_holders } =
                    same_role.map(|_| memory.clone()).unwrap_or_default();
                (spec.former_holders, spec.has_new_holders) = (former_holders, has_new_holders);
            }
            let has_lost_record = role.is_none() && !stored.digests.is_empty();
            (spec != *stored)
                .then(|| OutdatedReceipt { receipt: receipt(uid, spec), has_lost_record })
        };
        from_name.take_while(|((role, _), _)| role == name).filter_map(outdated).collect()
    }
}
