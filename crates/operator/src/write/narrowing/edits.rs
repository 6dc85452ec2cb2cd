//! Writes to a role and to its receipt, in an order that a crash can cut anywhere.

use k8s_openapi::api::core::v1::ObjectReference;
use kubelet_access_api::{KubeletAccessReceipt, RoleRef};
use kubelet_access_engine::{OutdatedReceipt, Step, StepKind, text::mention};

use super::api::NarrowingApi;
use crate::{
    client::{events::Notice, failure::Failure},
    telemetry::labels::Reason,
};

pub(crate) struct RoleWrite {
    pub role: RoleRef,
    /// For Events to regard.
    pub report: ObjectReference,
    pub edit: Edit,
}

pub(crate) struct Edit {
    pub step: Option<Step>,
    /// To be stored before the step.
    pub receipt: Option<KubeletAccessReceipt>,
    /// To be amended afterwards, whatever has become of the step.
    pub outdated: Vec<OutdatedReceipt>,
}

/// How far a [`RoleWrite`] got.
pub(crate) struct RoleWritten {
    pub role: RoleRef,
    pub step: Option<(StepKind, Result<Effect, Failure>)>,
    /// Those that were stored.
    pub receipts: Vec<KubeletAccessReceipt>,
    pub amendment: Result<(), Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Written,
    /// The role has changed since the step was decided.
    Outdated,
    /// An undo was not made, since it would reach somebody whom the watches have yet to show.
    NewHolder,
}

impl RoleWrite {
    pub(crate) async fn run(self, api: &impl NarrowingApi) -> RoleWritten {
        let mut receipts = Vec::new();
        let step = match &self.edit.step {
            Some(step) => Some((step.kind, self.take(api, step, &mut receipts).await)),
            None => None,
        };
        let amendment = self.amend(api, &mut receipts).await;
        RoleWritten { role: self.role, step, receipts, amendment }
    }

    async fn take(
        &self,
        api: &impl NarrowingApi,
        step: &Step,
        stored: &mut Vec<KubeletAccessReceipt>,
    ) -> Result<Effect, Failure> {
        let name = &self.role.name;
        // The patch is tied to the role's version, but nothing ties it to bindings or aggregates.
        if step.kind == StepKind::Undo && !api.current_rbac().await?.gains(name).new.is_empty() {
            return Ok(Effect::NewHolder);
        }
        let version = step.patch["metadata"]["resourceVersion"].as_str();
        if let Some(warning) = &step.warning {
            self.tell_of_dropped_record(api, warning, version.unwrap_or_default()).await?;
        }
        if let Some(receipt) = &self.edit.receipt {
            // An earlier attempt may have landed unseen, and must not lose its receipt.
            if api.current_role(name).await?.and_then(|it| it.resource_version).as_deref()
                != version
            {
                return Ok(Effect::Outdated);
            }
            api.store_receipt(receipt).await?;
            stored.push(receipt.clone());
        }
        match step.kind {
            StepKind::ReleaseRules => api.release_rules(name).await?,
            _ => api.patch_role(name, &step.patch).await?,
        }
        tracing::info!(role = mention(name), step = %step.kind, "wrote to a role");
        Ok(Effect::Written)
    }

    async fn amend(
        &self,
        api: &impl NarrowingApi,
        stored: &mut Vec<KubeletAccessReceipt>,
    ) -> Result<(), Failure> {
        for OutdatedReceipt { receipt, has_lost_record, .. } in &self.edit.outdated {
            // The step's own receipt has taken its place.
            if stored.iter().any(|it| it.metadata.name == receipt.metadata.name) {
                continue;
            }
            // Unless the role is gone altogether, somebody has taken away its undo.
            if *has_lost_record
                && api.current_role(&self.role.name).await?.and_then(|it| it.uid)
                    == receipt.metadata.name
            {
                let what = "has lost the record of its narrowing, so neither probation nor \
                            `kubelet-access restore` can undo that.";
                self.tell_of_dropped_record(api, what, &receipt.spec.role_version).await?;
            }
            api.amend_receipt(receipt).await?;
            stored.push(receipt.clone());
        }
        Ok(())
    }

    async fn tell_of_dropped_record(
        &self,
        api: &impl NarrowingApi,
        what: &str,
        role_version: &str,
    ) -> Result<(), Failure> {
        let note = format!("{} {what}", mention(&self.role));
        let notice = Notice::new(Reason::RecordDropped, note, role_version);
        api.announce(&self.role, &self.report, &notice).await
    }
}
