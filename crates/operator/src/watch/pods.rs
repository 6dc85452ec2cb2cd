//! Lists the pods of ServiceAccounts that have become holders. Until then they were not kept.

use std::{collections::BTreeSet, future::pending};

use kube::Client;
use kubelet_access_engine::Accounts;
use tokio::sync::mpsc::UnboundedReceiver;

use super::update::{Update, Updates};
use crate::client::{failure::Failure, pages::Pages, undecoded::Watched};

/// Past this many new holders, one list of all pods is cheaper than a list for each.
const MOST_SEPARATE_LISTS: usize = 16;

/// Asks for the pods of ServiceAccounts that have become holders.
pub(crate) type PodRequest = BTreeSet<Accounts>;

/// Only the follower of pods has a receiver.
pub(crate) struct PodRequests(pub Option<UnboundedReceiver<PodRequest>>);

impl PodRequests {
    /// Waits until there is at least one.
    pub(super) async fn next(&mut self) -> Vec<PodRequest> {
        let mut batch = Vec::new();
        if let Some(receiver) = &mut self.0 {
            receiver.recv_many(&mut batch, usize::MAX).await;
        }
        if batch.is_empty() { pending().await } else { batch }
    }
}

/// The watch waits meanwhile. It may then replay events older than these lists, but every newer one
/// follows them, so the view ends up right.
pub(super) async fn send_pods(
    client: &Client,
    updates: &Updates,
    requests: Vec<PodRequest>,
) -> Result<(), Failure> {
    let count = requests.len();
    let mut holders: BTreeSet<_> = requests.into_iter().flatten().collect();
    if holders.len() > MOST_SEPARATE_LISTS || holders.contains(&Accounts::All) {
        holders = BTreeSet::from([Accounts::All]);
    }
    let result = list(client, updates, holders).await;
    // The failure goes first, so that the view never seems both current and complete.
    if let Err(failure) = &result {
        updates.send(Update::Failed(failure.clone())).await;
    }
    updates.send(Update::PodsSent(count)).await;
    result
}

async fn list(client: &Client, updates: &Updates, holders: PodRequest) -> Result<(), Failure> {
    for accounts in &holders {
        let mut pages = Pages::of_pods(client, accounts);
        while let Some(page) = pages.next().await? {
            for pod in page {
                updates.send(Update::of(Watched::PODS, pod)).await;
            }
        }
    }
    Ok(())
}
