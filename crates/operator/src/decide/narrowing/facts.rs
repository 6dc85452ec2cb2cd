//! What narrowing has read from the API server, and whether that is recent enough to act on.
//!
//! Each method returns the fact, or as its error the question that must be answered first. `began` is
//! when the work that needs the fact began. An answer to a question asked since then always counts.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kubelet_access_api::{Blocker, BlockerCode};
use kubelet_access_engine::{Index, Key, Kind};
use tokio::time::Instant;

use super::timing::RECHECK;
use crate::{
    client::failure::Failure,
    write::narrowing::{
        api::{RESTRAINT, Rehearsal},
        questions::{Answer, Question},
    },
};

pub(super) const CONFIG_MAP_AGE: Duration = Duration::from_secs(30);
const MOST_CONFIG_MAPS_FOR_A_ROLE: usize = 256;

/// What was read, or why it could not be.
pub(super) type Read<T> = Result<T, Failure>;

struct Fact<T> {
    read: Read<T>,
    asked: Instant,
}

#[derive(Default)]
pub(super) struct Facts {
    /// The receipts and the ConfigMaps themselves are in the index.
    receipts: Option<Fact<()>>,
    config_maps: BTreeMap<Key, Fact<()>>,
    restraint: Option<Fact<bool>>,
    rehearsal: Option<Fact<()>>,
    /// The result of the last rehearsal that had one.
    last_rehearsal: Option<Rehearsal>,
}

/// A failure is never reused by later work.
fn recent<T: Clone>(fact: Option<&Fact<T>>, began: Instant, max_age: Duration) -> Option<Read<T>> {
    let Fact { read, asked } = fact?;
    let max_age = if read.is_ok() { max_age } else { Duration::ZERO };
    (*asked + max_age >= began).then(|| read.clone())
}

impl Facts {
    pub(super) fn learn(&mut self, index: &mut Index, answer: Answer, asked: Instant) {
        match answer {
            Answer::Receipts(read) => {
                self.receipts = Some(Fact { read: read.map(|all| index.set_receipts(all)), asked });
            }
            Answer::Restraint(read) => {
                if read == Ok(false) {
                    (self.rehearsal, self.last_rehearsal) = (None, None);
                }
                self.restraint = Some(Fact { read, asked });
            }
            Answer::Rehearsal(read) => {
                let read = read.map(|rehearsal| self.last_rehearsal = Some(rehearsal));
                self.rehearsal = Some(Fact { read, asked });
            }
            Answer::ConfigMaps(all) => {
                for (key, read) in all {
                    let read = read.map(|object| match object {
                        Some(object) => index.insert(object),
                        None => index.remove(key.clone()),
                    });
                    self.config_maps.insert(key, Fact { read, asked });
                }
            }
        }
    }

    pub(super) fn forget_unused_config_maps(&mut self, index: &mut Index, now: Instant) {
        let unused = self.config_maps.extract_if(.., |_, it| now - it.asked >= 4 * CONFIG_MAP_AGE);
        if unused.count() > 0 {
            index.retain(Kind::ConfigMap, |key| self.config_maps.contains_key(key));
        }
    }

    /// Only the leader writes receipts, so it reads them once.
    pub(super) fn receipts(&self, began: Instant) -> Result<Read<()>, Question> {
        let known =
            self.receipts.as_ref().filter(|it| it.read.is_ok() || it.asked + RECHECK > began);
        known.map(|fact| fact.read.clone()).ok_or(Question::Receipts)
    }

    pub(super) fn has_receipts(&self) -> bool {
        self.receipts.as_ref().is_some_and(|fact| fact.read.is_ok())
    }

    pub(super) fn config_maps(
        &self,
        wanted: &BTreeSet<Key>,
        began: Instant,
        max_age: Duration,
    ) -> Result<Read<()>, Question> {
        let mut unread = Vec::new();
        for key in wanted.iter().take(MOST_CONFIG_MAPS_FOR_A_ROLE) {
            match recent(self.config_maps.get(key), began, max_age) {
                Some(Ok(())) => {}
                Some(Err(failure)) => return Ok(Err(failure)),
                None => unread.push(key.clone()),
            }
        }
        if unread.is_empty() { Ok(Ok(())) } else { Err(Question::ConfigMaps(unread)) }
    }

    /// Whether the restraint is installed.
    pub(super) fn restraint(&self, began: Instant) -> Result<Read<bool>, Question> {
        recent(self.restraint.as_ref(), began, RECHECK).ok_or(Question::Restraint)
    }

    /// Only the refusal of a forbidden edit shows that the restraint binds this very token.
    pub(super) fn rehearsal(
        &self,
        role: &str,
        began: Instant,
        max_age: Duration,
    ) -> Result<Read<()>, Question> {
        recent(self.rehearsal.as_ref(), began, max_age).ok_or(Question::Rehearsal(role.into()))
    }

    /// What keeps the operator from narrowing any role at all, as far as is known.
    pub(super) fn blocker(&self, has_restraint: bool) -> Option<Blocker> {
        match self.last_rehearsal {
            Some(Rehearsal::Restrained) | None if has_restraint => None,
            Some(Rehearsal::Admitted) => Some(unrestrained()),
            _ => Some(not_enabled()),
        }
    }
}

pub(super) fn not_enabled() -> Blocker {
    let message = format!(
        "The operator may not edit roles, or its restraint (ValidatingAdmissionPolicy {RESTRAINT} \
         and its binding) is missing. Install the chart with narrowing.enabled=true."
    );
    Blocker { code: BlockerCode::NotEnabled, message }
}

fn unrestrained() -> Blocker {
    let message = format!(
        "ValidatingAdmissionPolicy {RESTRAINT} did not stop a forbidden edit. Run the operator as \
         the chart's ServiceAccount, and put the policy back with `helm upgrade`."
    );
    Blocker { code: BlockerCode::Unrestrained, message }
}
