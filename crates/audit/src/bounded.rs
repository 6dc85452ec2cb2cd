//! Keeps what is read of an event small, however large the event is.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, SeqAccess, Visitor},
};

/// Longer than any name that a [`Usage`](crate::Usage) keeps, so a cut one is known to be too long.
const MAX_TEXT_BYTES: usize = 1024;
/// Some 2,000 groups of ordinary length.
const MAX_LIST_BYTES: usize = 128 << 10;

pub(crate) fn shorten(text: &mut String) {
    if text.len() > MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text.push('…');
        text.shrink_to_fit();
    }
}

/// The first distinct strings of a list.
#[derive(Default)]
pub(crate) struct Names(pub Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Names {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        let (mut seen, mut bytes) = (HashSet::new(), 0);
        while bytes < MAX_LIST_BYTES {
            let Some(mut name) = list.next_element::<String>()? else { return Ok(self) };
            shorten(&mut name);
            if !seen.contains(&name) {
                bytes += name.len() + size_of::<String>();
                seen.insert(name.clone());
                self.0.push(name);
            }
        }
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(self)
    }
}
