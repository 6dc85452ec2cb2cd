//! Undoes a narrowing by hand, with the caller's own rights.

use chrono::Utc;
use kube::Client;
use kubelet_access_engine::{Gains, Index, Kind, Object, Restoration};

use crate::client::{
    cluster::attempt,
    failure::Failure,
    lists::{read_cluster_rbac, read_receipts},
    roles::RoleApi,
};

/// How often to start over when somebody else writes to the role first.
const ATTEMPTS: usize = 5;

/// Options for [`restore`]. By default it writes, but refuses if there are new holders.
#[derive(Clone, Copy, Debug, Default)]
pub struct RestoreOptions {
    /// Restore even if that may give `nodes/proxy` to somebody who did not lose it.
    pub allow_new_holders: bool,
    /// Write nothing.
    pub dry_run: bool,
}

/// What it takes to restore a role, and who gains by it.
#[derive(Debug)]
pub struct RestoreOutcome {
    /// What the role needs. Its patch is not applied in a dry run, or if `is_refused` is set.
    pub restoration: Restoration,
    /// The subjects that get `nodes/proxy` from the undo, by whether they had lost it.
    pub gains: Gains,
    /// Why nobody is listed in `gains`, if the caller may not list roles and bindings.
    pub unlisted: Option<String>,
    /// Why no receipt can prove the record, if the caller may not list them.
    pub receipts_unread: Option<String>,
    /// Nothing was written, for want of [`RestoreOptions::allow_new_holders`].
    pub is_refused: bool,
}

/// Undoes the narrowing of a ClusterRole, and says who gains by that. A refusal is no error.
pub async fn restore(
    client: &Client,
    role: &str,
    options: RestoreOptions,
) -> Result<RestoreOutcome, String> {
    let api = RoleApi::new(client, role);
    let outcome = despite_conflicts(async || undo(client, &api, options).await).await?;
    if !outcome.is_refused && !options.dry_run {
        despite_conflicts(async || release(&api).await).await?;
    }
    Ok(outcome)
}

async fn undo(
    client: &Client,
    api: &RoleApi,
    options: RestoreOptions,
) -> Result<RestoreOutcome, Failure> {
    let action = format!("restore {}", api.label);
    let role = api.get().await?.ok_or_else(|| Failure::new(&action, "there is no such role"))?;
    let invalid = |cause| Failure::new(&action, cause);
    let restoration =
        kubelet_access_engine::restore(role.json.get(), Utc::now()).map_err(invalid)?;
    let (mut index, mut unlisted, mut receipts_unread) = (Index::default(), None, None);
    if matches!(restoration, Restoration::Undo(_)) {
        let receipts = read_receipts(client).await;
        match read_cluster_rbac(client).await {
            Ok(rbac) => index = rbac,
            Err(failure) if failure.is_forbidden() => unlisted = Some(failure.to_string()),
            Err(failure) => return Err(failure),
        }
        match receipts {
            Ok(receipts) => index.set_receipts(receipts),
            // A receipt that cannot be read proves as little as one that is missing.
            Err(failure) if failure.is_forbidden() => {
                index.set_receipts(Vec::new());
                receipts_unread = Some(failure.to_string());
            }
            Err(failure) => return Err(failure),
        }
        // The version that the patch applies to.
        index.insert(Object::decode(Kind::ClusterRole, role.json.get(), "").map_err(invalid)?);
    }
    let gains = index.gains(&api.name);
    let may_be_new =
        !gains.new.is_empty() || gains.doubt.is_some() || unlisted.is_some() && gains.adds_proxy;
    let is_refused = may_be_new && !options.allow_new_holders;
    if let Restoration::Undo(patch) | Restoration::Pause(patch) | Restoration::Drop(patch) =
        &restoration
        && !is_refused
        && !options.dry_run
    {
        attempt(&action, api.patch(patch)).await?;
    }
    Ok(RestoreOutcome { restoration, gains, unlisted, receipts_unread, is_refused })
}

async fn release(api: &RoleApi) -> Result<(), Failure> {
    if let Some(patch) = api.release_patch().await? {
        attempt(&format!("hand back the rules of {}", api.label), api.patch(&patch)).await?;
    }
    Ok(())
}

async fn despite_conflicts<T>(work: impl AsyncFn() -> Result<T, Failure>) -> Result<T, String> {
    let mut result = work().await;
    for _ in 1..ATTEMPTS {
        if result.as_ref().is_err_and(Failure::is_conflict) {
            result = work().await;
        }
    }
    result.map_err(|failure| failure.to_string())
}
