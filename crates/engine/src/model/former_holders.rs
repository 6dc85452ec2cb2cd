//! Who lost `nodes/proxy` in a narrowing.

use std::collections::BTreeSet;

use kubelet_access_api::Subject;
use serde::{Deserialize, Serialize};

use super::names::strong_digest;

/// A role's annotations hold 256 KiB in all.
const MOST_LISTED: usize = 2000;
/// Hexadecimal digits: too many to find a name that matches any of [`MOST_LISTED`] marks.
const MARK_LENGTH: usize = 24;

/// The subjects that a narrowing took `nodes/proxy` from, as digests, since a name has no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum FormerHolders {
    Each(BTreeSet<String>),
    /// One digest of them all, which fits only for as long as none comes or goes.
    Together(String),
}

pub(crate) fn subject_mark(Subject { kind, namespace, name }: &Subject) -> String {
    let mut mark = strong_digest([&kind.to_string(), namespace.as_deref().unwrap_or(""), name]);
    mark.truncate(MARK_LENGTH);
    mark
}

impl FormerHolders {
    pub(crate) fn of(holders: &BTreeSet<&Subject>) -> Self {
        let marks = holders.iter().map(|holder| subject_mark(holder));
        if holders.len() <= MOST_LISTED {
            Self::Each(marks.collect())
        } else {
            Self::Together(strong_digest(marks))
        }
    }
}
