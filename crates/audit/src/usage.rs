//! What has been seen of each subject.
//!
//! Every field only grows, as a minimum, a maximum or a union, and bounds keep the names that sort
//! first. That is why neither order nor repetition matters, and why nothing here is a count.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_api::{Subject, Subresource};
use serde::{Deserialize, Serialize};

use crate::{Call, Coverage, Endpoint, Route, Span, Time, coverage::widen};

/// The most subjects that a [`Usage`] holds.
pub const MAX_SUBJECTS: usize = 1000;
const MAX_GROUPS: usize = 32;
const MAX_NAME_BYTES: usize = 512;
const VERSION: u32 = 1;

/// Who used the kubelet, how and when. Adding and merging are idempotent and commutative.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Usage {
    pub(crate) coverage: Coverage,
    callers: BTreeMap<Subject, Caller>,
    overflow: Option<Overflow>,
}

/// What the log has shown of one subject: its groups, and the kinds of call that it made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The groups that it had in any of its calls. At most 32 are kept.
    pub groups: BTreeSet<String>,
    /// It has groups beyond these: too many to keep, or ones that the log leaves out.
    pub has_other_groups: bool,
    /// When each kind of call was allowed, and when it was denied.
    pub accesses: BTreeMap<Access, Seen>,
}

/// A kind of call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Access {
    /// Whether the calls went straight to the kubelet, or through the API server.
    pub route: Route,
    /// The subresource that was checked. Through the API server, that is always `proxy`.
    pub subresource: Subresource,
    /// Known only through the API server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<Endpoint>,
    /// The verb is not `get`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes: bool,
}

/// When one kind of call was allowed, and when it was denied. The two spans may overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// The first and last time that it was allowed, if it ever was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Span>,
    /// The first and last time that it was denied, if it ever was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denied: Option<Span>,
}

/// The calls that were left out, of one subject too many or of one with too long a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overflow {
    /// No subject that sorts before this one is affected.
    pub from: Subject,
    /// The times of the first and the last call that were left out.
    #[serde(flatten)]
    pub span: Span,
}

impl Usage {
    /// What period the events cover, and in how much detail.
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// The subjects that called a kubelet or tried to, up to [`MAX_SUBJECTS`] of them.
    pub fn callers(&self) -> &BTreeMap<Subject, Caller> {
        &self.callers
    }

    /// Which calls were left out because of a limit on subjects, or `None` if there are none.
    pub fn overflow(&self) -> Option<&Overflow> {
        self.overflow.as_ref()
    }

    /// Adds everything that `other` has seen. Merging the same usage again changes nothing.
    pub fn merge(&mut self, other: &Self) {
        self.coverage.merge(&other.coverage);
        other.callers.iter().for_each(|(subject, caller)| self.absorb(subject, caller));
        other.overflow.iter().for_each(|overflow| self.leave_out(overflow.clone()));
    }

    /// Records that some input was lost, so that silence proves nothing from now on.
    pub fn mark_partial(&mut self) {
        self.coverage.partial = true;
    }

    /// Records that events were lost at `time`, so that the silence until then proves nothing.
    pub fn mark_lost(&mut self, time: Time) {
        self.coverage.last_loss = self.coverage.last_loss.max(Some(time));
    }

    /// Makes room, by dropping the subjects last seen before `time`. A merge may bring them back, so
    /// call this after it.
    pub fn forget_before(&mut self, time: Time) {
        self.coverage.forgotten_before = self.coverage.forgotten_before.max(Some(time));
        self.callers.retain(|_, caller| caller.span().is_some_and(|span| span.last >= time));
        self.overflow.take_if(|overflow| overflow.span.last < time);
    }

    pub(crate) fn add(&mut self, call: &Call) {
        let Call { route, subresource, endpoint, .. } = *call;
        let access = Access { route, subresource, endpoint, writes: call.verb != "get" };
        let now = Some(Span::at(call.time));
        let seen =
            Seen { allowed: now.filter(|_| call.allowed), denied: now.filter(|_| !call.allowed) };
        let caller = Caller {
            groups: call.groups.iter().cloned().collect(),
            has_other_groups: call.groups.is_empty(),
            accesses: [(access, seen)].into(),
        };
        self.absorb(&call.subject, &caller);
    }

    fn absorb(&mut self, subject: &Subject, caller: &Caller) {
        let namespace = subject.namespace.as_deref();
        let left_out = if subject.name.len() + namespace.map_or(0, str::len) > MAX_NAME_BYTES {
            // A beginning of a name never sorts after the name.
            let clip = |name: &str| name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
            let (namespace, name) = (namespace.map(clip), clip(&subject.name));
            Some((Subject { kind: subject.kind, namespace, name }, caller.clone()))
        } else {
            self.callers.entry(subject.clone()).or_default().merge(caller);
            (self.callers.len() > MAX_SUBJECTS).then(|| self.callers.pop_last()).flatten()
        };
        if let Some((from, caller)) = left_out
            && let Some(span) = caller.span()
        {
            self.leave_out(Overflow { from, span });
        }
    }

    fn leave_out(&mut self, new: Overflow) {
        self.overflow = Some(match self.overflow.take() {
            Some(old) => Overflow { from: old.from.min(new.from), span: old.span.join(new.span) },
            None => new,
        });
    }
}

impl Caller {
    /// From its first call to its last, allowed or not.
    pub fn span(&self) -> Option<Span> {
        let spans = self.accesses.values().flat_map(|seen| [seen.allowed, seen.denied]);
        spans.flatten().reduce(Span::join)
    }

    fn merge(&mut self, other: &Self) {
        self.has_other_groups |= other.has_other_groups;
        for group in &other.groups {
            if group.len() > MAX_NAME_BYTES {
                self.has_other_groups = true;
            } else if !self.groups.contains(group) {
                self.groups.insert(group.clone());
            }
            if self.groups.len() > MAX_GROUPS {
                self.groups.pop_last();
                self.has_other_groups = true;
            }
        }
        for (access, other) in &other.accesses {
            let seen = self.accesses.entry(*access).or_default();
            widen(&mut seen.allowed, other.allowed);
            widen(&mut seen.denied, other.denied);
        }
    }
}

/// The form that clusters hold. A change that an older release would misread needs a new version.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    coverage: Coverage,
    #[serde(default)]
    subjects: Vec<StoredCaller>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    overflow: Option<Overflow>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredCaller {
    subject: Subject,
    groups: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_other_groups: bool,
    calls: Vec<StoredAccess>,
}

#[derive(Serialize, Deserialize)]
struct StoredAccess {
    #[serde(flatten)]
    access: Access,
    #[serde(flatten)]
    seen: Seen,
}

impl From<Usage> for Stored {
    fn from(Usage { coverage, callers, overflow }: Usage) -> Self {
        let store = |(subject, Caller { groups, has_other_groups, accesses })| {
            let calls = accesses.into_iter().map(|(access, seen)| StoredAccess { access, seen });
            StoredCaller { subject, groups, has_other_groups, calls: calls.collect() }
        };
        let subjects = callers.into_iter().map(store).collect();
        Self { version: VERSION, coverage, subjects, overflow }
    }
}

impl TryFrom<Stored> for Usage {
    type Error = String;

    fn try_from(Stored { version, coverage, subjects, overflow }: Stored) -> Result<Self, String> {
        if version != VERSION {
            return Err(format!("this release reads usage of version {VERSION}, not {version}"));
        }
        let mut usage = Self { coverage, callers: BTreeMap::new(), overflow };
        for StoredCaller { subject, groups, has_other_groups, calls } in subjects {
            let accesses = calls.into_iter().map(|it| (it.access, it.seen)).collect();
            usage.absorb(&subject, &Caller { groups, has_other_groups, accesses });
        }
        Ok(usage)
    }
}
