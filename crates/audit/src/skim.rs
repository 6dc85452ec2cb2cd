//! Passes over most lines of a native log without parsing them.

use std::sync::LazyLock;

use chrono::DateTime;
use memchr::{memchr, memmem::Finder};

use crate::{Event, event::Meaning};

const OPENING: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","#;
static OPENINGS: LazyLock<Finder> = LazyLock::new(|| Finder::new(OPENING));
static TIME: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""requestReceivedTimestamp":""#));
/// An event about the kubelet has one of these in its `objectRef`, which no client can escape.
static MARKS: LazyLock<[Finder; 2]> =
    LazyLock::new(|| [r#""proxy""#, r#""subjectaccessreviews""#].map(Finder::new));

/// The event on the first line and its length, if an API server wrote it and it cannot be about the
/// kubelet. Whatever is in doubt is left to the parser.
pub(crate) fn unrelated_line(bytes: &[u8]) -> Option<(Event, usize)> {
    let line = bytes.starts_with(OPENING).then(|| memchr(b'\n', bytes)).flatten()?;
    let line = bytes[..line].trim_ascii_end();
    // A record that was torn off may have the next one right behind it.
    let has_two_openings = OPENINGS.find(&line[1..]).is_some();
    if has_two_openings
        || !line.ends_with(b"}")
        || MARKS.iter().any(|mark| mark.find(line).is_some())
    {
        return None;
    }
    let tail = &line[TIME.find(line)? + TIME.needle().len()..];
    // A second time belongs to a second event, or the first one to an object within this event.
    if TIME.find(tail).is_some() {
        return None;
    }
    let time = str::from_utf8(&tail[..memchr(b'"', tail)?]).ok()?;
    let time = DateTime::parse_from_rfc3339(time).ok()?.to_utc();
    Some((Event { time, meaning: Meaning::Unrelated, omits_reads: false }, line.len()))
}
