//! `forward`: streams an export of the audit log to the operator.

mod receiver;

use std::{ops::ControlFlow, path::PathBuf, thread, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_engine::text::count;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use self::receiver::Receiver;
use crate::{
    audit_log::{self, Entry},
    connect::block_on,
    gaps,
    outcome::{self, Error, Outcome},
};

/// A batch closes when it reaches this size. No event is larger, so none reaches twice this size.
const BATCH_BYTES: usize = 512 << 10;
const PULSE: TimeDelta = TimeDelta::seconds(5);
const FLUSH_AFTER: Duration = Duration::from_secs(2);
const QUEUED_EVENTS: usize = 64;
/// An item that is no event, which the receiver records as a loss.
const GAP: &str = r#"{"lost":true}"#;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Audit logs or exports from EKS, AKS or GKE, gzipped or not, or - to follow standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    receiver: receiver::Args,
}

pub(crate) fn main(Args { files, receiver }: Args) -> Result<Outcome, Error> {
    block_on(async {
        let receiver = Receiver::new(receiver)?;
        let (sender, mut events) = mpsc::channel(QUEUED_EVENTS);
        // Not a task of the runtime, which would wait for an idle pipe before it let a failure exit.
        let reader = thread::spawn(move || read(&files, &sender));
        let mut sent = 0;
        while let Some(batch) = next_batch(&mut events).await {
            let failure = |cause| format!("stopped after {}: {cause}", count(sent, "event"));
            receiver.post(&batch).await.map_err(failure)?;
            sent += batch.iter().filter(|item| *item != GAP).count();
        }
        let summary = reader.join().map_err(|_| "cannot read the input")?;
        outcome::note(format_args!("forwarded {sent} of {}", count(summary.events, "event")));
        Ok(Outcome::of(summary.failures.is_empty(), false))
    })
}

fn read(files: &[PathBuf], sender: &mpsc::Sender<String>) -> audit_log::Summary {
    let (mut oversized, mut last_sent) = (0, None::<DateTime<Utc>>);
    let send = |json: String| {
        sender.blocking_send(json).map_or(ControlFlow::Break(()), ControlFlow::Continue)
    };
    let mut summary = audit_log::read(files, |entry| {
        let event = match entry {
            Entry::Event(event) => event,
            Entry::Loss => return send(GAP.into()),
            Entry::EndOfFile => return ControlFlow::Continue(()),
        };
        // The operator counts only time in which it can see that the log was being written.
        let is_overdue = last_sent.is_none_or(|last| (event.time() - last).abs() >= PULSE);
        let reduced = event.reduced().or_else(|| is_overdue.then(|| event.pulse()));
        last_sent = reduced.as_ref().map(|_| event.time()).or(last_sent);
        match reduced.map(|json| json.to_string()) {
            Some(json) if json.len() > BATCH_BYTES => {
                oversized += 1;
                send(GAP.into())
            }
            Some(json) => send(json),
            None => ControlFlow::Continue(()),
        }
    });
    if oversized > 0 {
        let (events, limit) = (count(oversized, "event"), BATCH_BYTES >> 10);
        let cause = format!("left out {events} of over {limit} KiB even when reduced");
        summary.fail(cause);
    }
    gaps::say(&summary.gaps());
    summary
}

async fn next_batch(events: &mut mpsc::Receiver<String>) -> Option<Vec<String>> {
    let first = events.recv().await?;
    let deadline = Instant::now() + FLUSH_AFTER;
    let (mut size, mut batch) = (first.len(), vec![first]);
    while size < BATCH_BYTES
        && let Ok(Some(event)) = timeout_at(deadline, events.recv()).await
    {
        size += event.len() + ",".len();
        batch.push(event);
    }
    Some(batch)
}
