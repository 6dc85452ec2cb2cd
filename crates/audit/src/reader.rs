//! From bytes to events: files and pipes, or the body of one webhook request.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Event,
    dialects::Record,
    frames::{Frame, Frames},
};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Firehose may gzip what CloudWatch has gzipped. Each layer can grow its input a thousandfold.
const MOST_GZIP_LAYERS: usize = 2;

/// Streams the events of a native audit log, or of an export from EKS, AKS or GKE, gzipped or not.
///
/// Records that it cannot use are [counted](Self::skipped). It ends after an error from its source.
pub struct Reader<'a> {
    frames: Option<Frames<Box<dyn Read + 'a>>>,
    skipped: Skipped,
}

/// The records that a [`Reader`] could not use, counted by cause.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    /// Records that are torn, or are no audit events.
    pub unreadable: u64,
    /// Records above [`MAX_RECORD_BYTES`](crate::MAX_RECORD_BYTES).
    pub oversized: u64,
    /// Where the first of either kind begins.
    pub first_line: Option<u64>,
    /// Results of Logs Insights whose query had not finished, or matched more rows than they hold.
    pub partial_queries: u64,
}

impl<'a> Reader<'a> {
    /// Waits for the first bytes of `source`, to see whether it is gzipped.
    pub fn new(source: impl Read + 'a) -> io::Result<Self> {
        let bytes = decompressed(Box::new(source))?;
        // PowerShell redirects to UTF-16.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes);
        Ok(Self { frames: Some(Frames::new(Box::new(text))), skipped: Skipped::default() })
    }

    /// The records that have been skipped so far. The counts are final once iteration ends.
    pub fn skipped(&self) -> &Skipped {
        &self.skipped
    }
}

fn decompressed<'a>(mut source: Box<dyn Read + 'a>) -> io::Result<Box<dyn Read + 'a>> {
    for _ in 0..=MOST_GZIP_LAYERS {
        let mut head = Vec::new();
        source.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut head)?;
        let is_gzip = head == GZIP_MAGIC;
        let whole = Cursor::new(head).chain(source);
        if !is_gzip {
            return Ok(Box::new(whole));
        }
        source = Box::new(MultiGzDecoder::new(whole));
    }
    let cause = format!("is gzipped more than {MOST_GZIP_LAYERS} times over: unpack it first");
    Err(io::Error::new(io::ErrorKind::InvalidData, cause))
}

impl Iterator for Reader<'_> {
    type Item = io::Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (count, line) = match self.frames.as_mut()?.next().transpose()? {
                Ok(Frame::Event(event)) => return Some(Ok(event)),
                Ok(Frame::Unreadable { line }) => (&mut self.skipped.unreadable, line),
                Ok(Frame::Oversized { line }) => (&mut self.skipped.oversized, line),
                Ok(Frame::PartialQuery) => {
                    self.skipped.partial_queries += 1;
                    continue;
                }
                Err(error) => {
                    self.frames = None;
                    return Some(Err(error));
                }
            };
            *count += 1;
            self.skipped.first_line.get_or_insert(line);
        }
    }
}

/// The contents of one request from an API server's audit webhook.
#[derive(Clone, Debug, Default)]
pub struct EventList {
    /// The items that could be read, in the order of the body.
    pub events: Vec<Event>,
    /// The number of items that were no audit events.
    pub unreadable: usize,
}

/// It never quotes the body, which may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum InvalidEventList {
    /// The body is not JSON, or does not have the fields of an `EventList`.
    #[error("the body is not an EventList in JSON: see line {line}, column {column}")]
    Malformed {
        /// The line at which parsing failed, counted from 1.
        line: usize,
        /// The column at which parsing failed, in bytes.
        column: usize,
    },
    /// The body's `apiVersion` is not `audit.k8s.io/v1`, or its `kind` is not `EventList`.
    #[error("the body is not an EventList of audit.k8s.io/v1")]
    OtherKind,
    /// The body of a [`Batch`](crate::Batch) was cut off, or is malformed outside its items.
    #[error("the body is not a whole EventList in JSON")]
    Broken,
    /// The body of a [`Batch`](crate::Batch) has over 1 MiB outside its items.
    #[error("the body has over 1 MiB outside its items")]
    TooLarge,
}

/// Reads what an API server's audit webhook posts, all at once. The caller bounds the size of `body`,
/// or uses a [`Batch`](crate::Batch).
pub fn parse_event_list(body: &[u8]) -> Result<EventList, InvalidEventList> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body<'a> {
        api_version: String,
        kind: String,
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }

    let Body { api_version, kind, items } = serde_json::from_slice(body)
        .map_err(|it| InvalidEventList::Malformed { line: it.line(), column: it.column() })?;
    if (&*api_version, &*kind) != ("audit.k8s.io/v1", "EventList") {
        return Err(InvalidEventList::OtherKind);
    }
    let items = items.unwrap_or_default();
    let event = |item: &&RawValue| serde_json::from_str::<Record>(item.get()).ok()?.event();
    let events: Vec<_> = items.iter().filter_map(event).collect();
    Ok(EventList { unreadable: items.len() - events.len(), events })
}
