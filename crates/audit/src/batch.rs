//! Splits what an audit webhook posts into events as it arrives, holding one at a time.
//!
//! An API server limits a batch by its number of events, so a body can be of any size.

use memchr::memchr2;

use crate::{Event, InvalidEventList, dialects::Record, event::Meaning, parse_event_list};

/// The largest event of a batch that is read.
pub const MAX_EVENT_BYTES: usize = 16 << 20;
/// For all of a body that is not in its `items`.
const MAX_ENVELOPE_BYTES: usize = 1 << 20;
/// The room for an event that is kept from one to the next.
const KEPT_BYTES: usize = 64 << 10;
/// The brackets that are open between two items: the body's and the list's.
const LIST_DEPTH: usize = 2;

/// One of a batch's `items`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// An audit event that could be read, whether or not it concerns a kubelet.
    Event(Event),
    /// It is no audit event.
    Unreadable,
    /// It is above [`MAX_EVENT_BYTES`], or the API server has cut out the part that matters.
    Oversized,
}

/// An `EventList` that is being received.
#[derive(Debug, Default)]
pub struct Batch {
    /// The body so far, less its items.
    envelope: Vec<u8>,
    item: Vec<u8>,
    is_oversized: bool,
    is_in_list: bool,
    depth: usize,
    text: Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Text {
    #[default]
    Outside,
    Inside,
    Escaped,
}

impl Batch {
    /// Takes bytes from the front of `bytes` until an item is whole, or there are none left.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<Item>, InvalidEventList> {
        while let Some(&byte) = bytes.first() {
            let is_between_items =
                self.is_in_list && self.depth == LIST_DEPTH && self.text == Text::Outside;
            if is_between_items && matches!(byte, b',' | b']') {
                // The closing bracket is left for the envelope.
                self.is_in_list = byte == b',';
                *bytes = &bytes[usize::from(self.is_in_list)..];
                match self.finish_item() {
                    Some(item) => return Ok(Some(item)),
                    None => continue,
                }
            }
            let opens_list = byte == b'['
                && (self.depth, self.text) == (LIST_DEPTH - 1, Text::Outside)
                && self.is_at_items();
            let (token, rest) = bytes.split_at(self.advance(bytes));
            *bytes = rest;
            self.keep(token)?;
            self.is_in_list |= opens_list;
        }
        Ok(None)
    }

    /// Whether the body has been a whole `EventList`.
    pub fn finish(&self) -> Result<(), InvalidEventList> {
        match parse_event_list(&self.envelope) {
            Ok(list) if list.events.len() + list.unreadable == 0 => Ok(()),
            // A place in the envelope is none in the body.
            Ok(_) | Err(InvalidEventList::Malformed { .. }) => Err(InvalidEventList::Broken),
            Err(other) => Err(other),
        }
    }

    /// Follows strings and brackets through the first token of `bytes`, and returns its length.
    fn advance(&mut self, bytes: &[u8]) -> usize {
        match (self.text, bytes[0]) {
            (Text::Escaped, _) | (Text::Outside, b'"') => self.text = Text::Inside,
            (Text::Inside, b'\\') => self.text = Text::Escaped,
            (Text::Inside, b'"') => self.text = Text::Outside,
            (Text::Inside, _) => return memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()),
            (Text::Outside, b'{' | b'[') => self.depth += 1,
            (Text::Outside, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (Text::Outside, _) => {}
        }
        1
    }

    fn is_at_items(&self) -> bool {
        let key = self.envelope.trim_ascii_end().strip_suffix(b":");
        key.is_some_and(|key| key.trim_ascii_end().ends_with(br#""items""#))
    }

    fn keep(&mut self, token: &[u8]) -> Result<(), InvalidEventList> {
        if self.is_in_list {
            self.is_oversized |= self.item.len() + token.len() > MAX_EVENT_BYTES;
            if !self.is_oversized {
                self.item.extend_from_slice(token);
            }
        } else if self.envelope.len() + token.len() <= MAX_ENVELOPE_BYTES {
            self.envelope.extend_from_slice(token);
        } else {
            return Err(InvalidEventList::TooLarge);
        }
        Ok(())
    }

    fn finish_item(&mut self) -> Option<Item> {
        let item = match std::mem::take(&mut self.is_oversized) {
            true => Some(Item::Oversized),
            false => (!self.item.trim_ascii().is_empty()).then(|| read(&self.item)),
        };
        self.item.clear();
        self.item.shrink_to(KEPT_BYTES);
        item
    }
}

fn read(json: &[u8]) -> Item {
    let Ok(record) = serde_json::from_slice::<Record>(json) else { return Item::Unreadable };
    match record.event() {
        Some(Event { meaning: Meaning::CoarseReview { .. }, .. }) if record.is_truncated() => {
            Item::Oversized
        }
        Some(event) => Item::Event(event),
        None => Item::Unreadable,
    }
}
