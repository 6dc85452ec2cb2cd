//! Whether the chart's restraint binds the operator's token.

use kubelet_access_api::{Blocker, BlockerCode};
use tokio::time::Instant;

use super::{
    decide::RECHECK,
    requests::{RESTRAINT, Rehearsal, Requests},
};
use crate::client::failure::Failure;

/// The latest answers, each with its time.
#[derive(Default)]
pub(super) struct RestraintCheck {
    installed: Option<(bool, Instant)>,
    rehearsed: Option<(Rehearsal, Instant)>,
}

impl RestraintCheck {
    pub(super) async fn is_installed(
        &mut self,
        api: &impl Requests,
        now: Instant,
    ) -> Result<bool, Failure> {
        if let Some((is_installed, _)) = self.installed.filter(|(_, at)| now - *at < RECHECK) {
            return Ok(is_installed);
        }
        let is_installed = api.has_restraint().await?;
        if !is_installed {
            self.rehearsed = None;
        }
        self.installed = Some((is_installed, now));
        Ok(is_installed)
    }

    /// Only the refusal of a forbidden edit shows that the restraint binds this very token. A recent
    /// answer will do, unless the role `is_ripe` to be changed.
    pub(super) async fn rehearse(
        &mut self,
        api: &impl Requests,
        role: &str,
        is_ripe: bool,
        now: Instant,
    ) -> Result<(), Failure> {
        let is_due = is_ripe || self.rehearsed.is_none_or(|(_, at)| now - at >= RECHECK);
        if self.is_installed(api, now).await? && is_due {
            self.rehearsed = Some((api.rehearse_forbidden_edit(role).await?, now));
        }
        Ok(())
    }

    /// What keeps the operator from narrowing any role at all, as far as is known.
    pub(super) async fn blocker(
        &mut self,
        api: &impl Requests,
        now: Instant,
    ) -> Result<Option<Blocker>, Failure> {
        let is_installed = self.is_installed(api, now).await?;
        Ok(match self.rehearsed.map(|(rehearsal, _)| rehearsal) {
            Some(Rehearsal::Restrained) | None if is_installed => None,
            Some(Rehearsal::Admitted) => Some(unrestrained()),
            _ => Some(not_enabled()),
        })
    }
}

pub(super) fn not_enabled() -> Blocker {
    let message = format!(
        "The operator may not edit roles, or its restraint (ValidatingAdmissionPolicy {RESTRAINT} \
         and its binding) is missing. Install the chart with narrowing.enabled=true."
    );
    Blocker { code: BlockerCode::NotEnabled, message }
}

fn unrestrained() -> Blocker {
    let message = format!(
        "ValidatingAdmissionPolicy {RESTRAINT} did not stop a forbidden edit. Run the operator as \
         the chart's ServiceAccount, and put the policy back with `helm upgrade`."
    );
    Blocker { code: BlockerCode::Unrestrained, message }
}
