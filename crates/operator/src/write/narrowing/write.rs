//! Takes a step, in an order that a crash can cut anywhere.

use kubelet_access_api::RoleRef;
use kubelet_access_engine::{Index, OutdatedReceipt, Step, StepKind, text::mention};
use tokio::time::Instant;

use super::{Narrower, Receipts, decide::may_go_unreported, requests::Requests};
use crate::{
    client::{events::Notice, failure::Failure},
    telemetry::labels::Reason,
};

/// Whether the role must be looked at again even if the watch shows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FollowUp {
    Soon,
    OnChange,
}

fn nonce() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Failure::new("get random bytes", error))?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

impl Narrower {
    /// Takes the step that [`Narrower::prepare`] let through, and keeps the role's receipt true. The
    /// watch then shows the new role, from which the report and the next step follow.
    pub(crate) async fn write(
        &mut self,
        api: &impl Requests,
        index: &mut Index,
        role: &RoleRef,
        step: Option<Step>,
        is_reported: bool,
        now: Instant,
    ) -> Result<FollowUp, Failure> {
        let mut follow_up = Ok(FollowUp::OnChange);
        if let Some(step) = step.filter(|step| is_reported || may_go_unreported(step.kind)) {
            let is_strangers = !step.kind.is_a_change() && !index.has_receipt_for(&role.name);
            follow_up = match self.take(api, index, role, step, now).await {
                // Anyone can write a record that the restraint will not let the operator tidy up.
                Err(failure) if is_strangers && failure.is_refusal() => {
                    tracing::warn!(role = mention(&role.name), "{failure}");
                    Ok(FollowUp::OnChange)
                }
                result => result.map(|()| FollowUp::Soon),
            };
        }
        if role.namespace.is_none() && matches!(self.receipts, Receipts::InIndex) {
            for outdated in index.outdated_receipts(&role.name) {
                amend(api, index, role, outdated).await?;
            }
        }
        follow_up
    }

    async fn take(
        &mut self,
        api: &impl Requests,
        index: &mut Index,
        role: &RoleRef,
        mut step: Step,
        now: Instant,
    ) -> Result<(), Failure> {
        let name = &role.name;
        // Another role in the same batch may have taken the last slot.
        if step.kind.is_a_change() && self.memory.next_slot(now) > now {
            return Ok(());
        }
        // The patch is tied to the role's version, but nothing ties it to bindings or aggregates.
        if step.kind == StepKind::Undo && !api.current_rbac().await?.gains(name).new.is_empty() {
            self.memory.note_new_holder(name);
            return Ok(());
        }
        let version = step.patch["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        if let Some(warning) = &step.warning {
            let note = format!("{} {warning}", mention(role));
            let occasion = version.clone().unwrap_or_default();
            api.announce(role, &Notice::new(Reason::RecordDropped, note, occasion)).await?;
        }
        if let Some(receipt) = index.sign(name, &mut step, &nonce()?) {
            // An earlier attempt may have landed unseen, and must not lose its receipt.
            if api.current_role(name).await?.and_then(|it| it.resource_version) != version {
                return Ok(());
            }
            api.store_receipt(&receipt).await?;
            index.update_receipt(receipt);
        }
        match step.kind {
            StepKind::ReleaseRules => api.release_rules(name).await?,
            _ => api.patch_role(name, &step.patch).await?,
        }
        tracing::info!(role = mention(name), step = %step.kind, "wrote to a role");
        if step.kind.is_a_change() {
            self.memory.note_change(name, step.kind, now);
        }
        Ok(())
    }
}

async fn amend(
    api: &impl Requests,
    index: &mut Index,
    role: &RoleRef,
    OutdatedReceipt { receipt, has_lost_record, .. }: OutdatedReceipt,
) -> Result<(), Failure> {
    // Unless the role is gone altogether, somebody has taken away its undo.
    if has_lost_record
        && api.current_role(&role.name).await?.and_then(|it| it.uid) == receipt.metadata.name
    {
        let note = format!(
            "{} has lost the record of its narrowing, so neither probation nor \
             `kubelet-access restore` can undo that.",
            mention(role)
        );
        let notice = Notice::new(Reason::RecordDropped, note, &receipt.spec.role_version);
        api.announce(role, &notice).await?;
    }
    api.amend_receipt(&receipt).await?;
    index.update_receipt(receipt);
    Ok(())
}
