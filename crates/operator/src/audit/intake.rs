//! Reads a batch as it arrives. Whatever of it does not reach the ledger is recorded as a loss.

use std::{sync::Arc, time::Duration};

use axum::{body::Body, http::StatusCode};
use futures::StreamExt;
use kubelet_access_audit::{Batch, Event, InvalidEventList, Item};
use tokio::{
    sync::{Semaphore, mpsc::Sender},
    time::timeout,
};

use super::{Finding, ledger::Ledger};
use crate::telemetry::labels::Loss;

/// Events are recorded in groups, in which a review finds the denial that it fell back from.
const GROUP: usize = 64;
/// The room in the channel to the main loop.
pub(crate) const QUEUED_FINDINGS: usize = 4 * GROUP;
/// Each holds one event in memory.
const BATCHES_AT_ONCE: usize = 2;
const SILENCE: Duration = Duration::from_secs(10);

pub(super) type Refusal = (StatusCode, String);

pub(crate) struct Intake {
    ledger: Arc<Ledger>,
    findings: Sender<Finding>,
    turns: Semaphore,
}

/// Records a loss when it is dropped, which also happens when the sender hangs up.
struct Unfinished<'a>(Option<&'a Ledger>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.inspect(|ledger| ledger.lose(Loss::BrokenBatch));
    }
}

fn refusal(error: InvalidEventList) -> Refusal {
    let is_too_large = matches!(error, InvalidEventList::TooLarge);
    let status = if is_too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
    (status, error.to_string())
}

impl Intake {
    pub(crate) fn new(ledger: Arc<Ledger>, findings: Sender<Finding>) -> Self {
        Self { ledger, findings, turns: Semaphore::new(BATCHES_AT_ONCE) }
    }

    pub(super) async fn take(&self, body: Body) -> Result<(), Refusal> {
        let mut unfinished = Unfinished(Some(&self.ledger));
        let _turn = self.turns.acquire().await;
        let mut group = Vec::new();
        let result = self.read(body, &mut group).await;
        self.record(group).await;
        if result.is_ok() {
            unfinished.0 = None;
        }
        result
    }

    /// Leaves the last events in `group`.
    async fn read(&self, body: Body, group: &mut Vec<Event>) -> Result<(), Refusal> {
        let (mut chunks, mut batch) = (body.into_data_stream(), Batch::default());
        let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into());
        while let Some(chunk) = timeout(SILENCE, chunks.next()).await.map_err(too_slow)? {
            let chunk = chunk.map_err(|_| refusal(InvalidEventList::Broken))?;
            let mut rest = &chunk[..];
            while let Some(item) = batch.next(&mut rest).map_err(refusal)? {
                match item {
                    Item::Event(event) => group.push(event),
                    Item::Oversized => self.ledger.lose(Loss::Oversized),
                    _ => self.ledger.lose(Loss::Unreadable),
                }
                if group.len() == GROUP {
                    self.record(std::mem::take(group)).await;
                }
            }
        }
        batch.finish().map_err(refusal)
    }

    /// The ledger reports a call only once, so there must be room for its finding beforehand.
    async fn record(&self, events: Vec<Event>) {
        // The main loop only goes away at shutdown.
        let room = self.findings.reserve_many(events.len()).await;
        for (slot, finding) in room.into_iter().flatten().zip(self.ledger.record(events)) {
            slot.send(finding);
        }
    }
}
