//! Who would get `nodes/proxy` from an undo.

use std::collections::BTreeSet;

use kubelet_access_api::Subject;
use serde::{Deserialize, Serialize};

use super::receipt::Proof;
use crate::{index::Index, names::strong_digest};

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

fn mark(Subject { kind, namespace, name }: &Subject) -> String {
    let mut mark = strong_digest([&kind.to_string(), namespace.as_deref().unwrap_or(""), name]);
    mark.truncate(MARK_LENGTH);
    mark
}

impl FormerHolders {
    pub(super) fn of(holders: &BTreeSet<&Subject>) -> Self {
        let marks = holders.iter().map(|holder| mark(holder));
        if holders.len() <= MOST_LISTED {
            Self::Each(marks.collect())
        } else {
            Self::Together(strong_digest(marks))
        }
    }
}

/// The subjects that would get `nodes/proxy` if a narrowing were undone now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gains {
    /// Those who lost it in the narrowing.
    pub returning: Vec<Subject>,
    /// Those who did not, or cannot be shown to have.
    pub new: Vec<Subject>,
    /// All of them, for a record of release 0.1.0, which does not say who lost it.
    pub unrecorded: Vec<Subject>,
    /// Why the record cannot show who lost it, as a clause.
    pub doubt: Option<&'static str>,
    /// Whether holders can be [`new`](Self::new): the undo gives `nodes/proxy`, and the record is
    /// not one of release 0.1.0.
    pub is_checked: bool,
}

impl Index {
    /// Who would gain from undoing the narrowing of a ClusterRole.
    pub fn gains(&self, name: &str) -> Gains {
        let Some(role) = self.stewardship(name) else { return Gains::default() };
        let Some(record) = role.fitting_record().filter(|record| !record.removed.is_empty()) else {
            return Gains::default();
        };
        let bound = self.bound_to(name);
        let everyone = || bound.iter().copied().cloned().collect();
        let checked = || Gains { is_checked: true, ..Default::default() };
        let doubtful = |why| Gains { new: everyone(), doubt: Some(why), ..checked() };
        if self.receipts.proof(name, role) == Proof::Contradicted {
            return doubtful("its record has been changed since the operator wrote it");
        }
        match &record.details.former_holders {
            None => Gains { unrecorded: everyone(), ..Default::default() },
            Some(_) if record.details.role_uid != role.uid => {
                doubtful("its record was written on another role, or before it was created again")
            }
            Some(FormerHolders::Each(marks)) => {
                let subjects = bound.into_iter().cloned();
                let (returning, new) = subjects.partition(|it| marks.contains(&mark(it)));
                Gains { returning, new, ..checked() }
            }
            Some(together) if *together == FormerHolders::of(&bound) => {
                Gains { returning: everyone(), ..checked() }
            }
            Some(_) => doubtful("it had too many holders to record each, and they have changed"),
        }
    }
}
