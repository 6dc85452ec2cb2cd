//! Reads the audit logs that a command was given.

use std::{
    fs::File,
    io::{self, Read},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kubelet_access_audit::{Event, MAX_RECORD_BYTES, MAX_SUBJECTS, Observer, Reader, Skipped};
use kubelet_access_engine::{
    Evidence,
    text::{count, printable},
};
use kubelet_access_manifests::Problem;
use kubelet_access_repository::gap::Gap;

use crate::outcome;

const PARTIAL_QUERY: &str = "the Logs Insights query had not finished, or matched more events than \
    it returned. Wait for the status Complete, or query a shorter time";

pub(crate) enum Entry {
    Event(Event),
    /// Records were skipped here, or the rest of a file could not be read.
    Loss,
    EndOfFile,
}

pub(crate) struct Summary {
    pub events: usize,
    pub skipped: usize,
    /// The files that were not read to their end, and the like.
    pub failures: Vec<Problem>,
}

impl Summary {
    /// Notes what is wrong with the input as a whole.
    pub(crate) fn fail(&mut self, cause: impl ToString) {
        self.failures.push(Problem::new("the audit log", None, cause));
    }

    pub(crate) fn gaps(&self) -> Vec<Gap> {
        self.failures.iter().cloned().map(Gap::unreadable).collect()
    }
}

/// What the logs show, with a warning for whatever they cannot.
pub(crate) fn evidence(paths: &[PathBuf], api_server_users: &[String]) -> (Evidence, Summary) {
    let (mut observer, mut evidence) = (Observer::new(api_server_users), Evidence::default());
    let (mut latest_in_file, mut has_lost) = (None, false);
    let mut summary = read(paths, |entry| {
        let latest = match entry {
            Entry::Loss => {
                has_lost = true;
                return ControlFlow::Continue(());
            }
            Entry::Event(event) => {
                latest_in_file = latest_in_file.max(Some(event.time()));
                evidence.observe(&mut observer, event);
                latest_in_file
            }
            Entry::EndOfFile => latest_in_file.take(),
        };
        // A record that cannot be read has no time. It is taken to be as late as any event up to the next.
        if let (true, Some(time)) = (std::mem::take(&mut has_lost), latest) {
            evidence.usage.mark_lost(time);
        }
        ControlFlow::Continue(())
    });
    let usage = &mut evidence.usage;
    if summary.events == 0 && summary.failures.is_empty() {
        summary.fail("the input holds no audit events");
    }
    if let Some(cause) = usage.coverage().lack_of_detail(None).filter(|_| summary.events > 0) {
        outcome::warn(format_args!(
            "{cause}. It takes nodes/proxy at level Metadata, and the subjectaccessreviews of \
             system:nodes at level RequestResponse, as in config/audit/policy.yaml"
        ));
    }
    if usage.coverage().untrusted_reviews.is_some() {
        outcome::note("ignored reviews about a node that did not come from that node");
    }
    if !summary.failures.is_empty() {
        usage.mark_partial();
    }
    if usage.overflow().is_some() {
        let cause = format!(
            "some callers are left out: there are over {MAX_SUBJECTS}, or a name is too long"
        );
        summary.fail(cause);
    }
    (evidence, summary)
}

/// Streams the events of files, and of standard input for `-`, until `each` breaks.
pub(crate) fn read(paths: &[PathBuf], mut each: impl FnMut(Entry) -> ControlFlow<()>) -> Summary {
    let mut summary = Summary { events: 0, skipped: 0, failures: Vec::new() };
    for path in paths {
        let name = if path == Path::new("-") { "<stdin>".into() } else { path.to_string_lossy() };
        let events_before = summary.events;
        let result = open(path, &name).and_then(|mut reader| {
            let mut skipped = Skipped::default();
            loop {
                let event = reader.next();
                let has_lost = *reader.skipped() != skipped || matches!(event, Some(Err(_)));
                skipped.clone_from(reader.skipped());
                if has_lost && each(Entry::Loss).is_break() {
                    return Ok(None);
                }
                let Some(event) = event else { return Ok(Some(skipped)) };
                let flow = each(Entry::Event(event?));
                summary.events += 1;
                if flow.is_break() {
                    return Ok(None);
                }
            }
        });
        let failure = match result {
            Ok(None) => break,
            Ok(Some(skipped)) => {
                summary.skipped += report(&name, &skipped);
                // An empty file is no failure: a log that has just been rotated is one.
                let is_foreign = summary.events == events_before && skipped.first_line.is_some();
                if is_foreign {
                    Some("holds no audit events in JSON".into())
                } else {
                    (skipped.partial_queries > 0).then(|| PARTIAL_QUERY.into())
                }
            }
            Err(error) => Some(error.to_string()),
        };
        if let Some(cause) = failure {
            summary.failures.push(Problem::new(name, None, cause));
        }
        _ = each(Entry::EndOfFile);
    }
    summary
}

/// Progress is drawn only on a terminal, and is cleared when the reader is dropped.
fn open(path: &Path, name: &str) -> io::Result<Reader<'static>> {
    let (source, size): (Box<dyn Read>, _) = if path == Path::new("-") {
        (Box::new(io::stdin().lock()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    let template =
        if size == 0 { "{msg} {bytes}" } else { "{msg} {wide_bar} {bytes}/{total_bytes}" };
    let progress = ProgressBar::new(size)
        .with_style(ProgressStyle::with_template(template).map_err(io::Error::other)?)
        .with_message(printable(name).into_owned())
        .with_finish(ProgressFinish::AndClear);
    Reader::new(progress.wrap_read(source))
}

/// Returns how many records that makes.
fn report(name: &str, skipped: &Skipped) -> usize {
    let Some(line) = skipped.first_line else { return 0 };
    let (unreadable, oversized) = (skipped.unreadable as usize, skipped.oversized as usize);
    let kinds = [
        (unreadable > 0).then(|| count(unreadable, "torn or foreign record")),
        (oversized > 0)
            .then(|| format!("{} over {} MiB", count(oversized, "record"), MAX_RECORD_BYTES >> 20)),
    ];
    let kinds = kinds.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    outcome::warn(format_args!(
        "{name}: skipped {kinds}, starting at line {line}. The time up to the last of them proves nothing"
    ));
    unreadable + oversized
}
