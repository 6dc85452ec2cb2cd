//! What the audit log has shown, and for how much of the time it was shown anything.

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_api::{Subject, Subresource};
use kubelet_access_audit::{Call, Caller, Endpoint, Event, Observer, Route, Span, Usage};
use serde::{Deserialize, Serialize};

type Time = DateTime<Utc>;

/// An API server renews its own Lease every 10 seconds, and the shipped audit policy logs that.
const HEARTBEAT_GAP: TimeDelta = TimeDelta::seconds(25);
/// A kubelet asks again about a steady caller every 5 minutes.
const REVIEW_GAP: TimeDelta = TimeDelta::minutes(11);
/// Webhook batches come every 30 seconds, and a cloud's export may trail by more.
const LIVE_WITHIN: TimeDelta = TimeDelta::minutes(3);
/// A feed is late if an event takes longer than this to arrive.
const PROMPT: TimeDelta = TimeDelta::minutes(2);
/// How long the events of a late feed may take. Azure's take up to 10 minutes, in no order.
const LATE_DELAY: TimeDelta = TimeDelta::minutes(12);
/// A feed stays late until it has been prompt for this long.
const LATE_MEMORY: TimeDelta = TimeDelta::hours(1);
const MOST_SPANS: usize = 500;
/// How long a denied call stays in a report.
const DENIAL_MEMORY: TimeDelta = TimeDelta::hours(1);

/// Usage, with the times in which silence means something. Merging is idempotent and commutative.
///
/// This is a stored format: later releases may add fields, and must read these as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The calls that each subject was seen to make.
    pub usage: Usage,
    /// When events of any kind kept coming.
    heard: Timeline,
    /// When kubelets' reviews kept coming, in full detail.
    reviewed: Timeline,
    /// The timestamp of the latest event that arrived late.
    #[serde(default, rename = "lastLate", skip_serializing_if = "Option::is_none")]
    last_late: Option<Time>,
    /// See [`Self::close`].
    #[serde(skip)]
    is_closed: bool,
}

/// What the evidence says about the needs of one holder. It holds no times, so it stays the same while
/// the holder keeps making the same calls.
#[derive(Hash)]
pub(crate) struct Testimony {
    /// The fine-grained subresources that it needs. `None` if the log does not show the holder at all.
    pub needs: Option<BTreeSet<Subresource>>,
    /// Why it needs `nodes/proxy`, if it does.
    pub proxy_reason: Option<String>,
    /// What it was allowed to call through the API server.
    pub endpoints: BTreeSet<Endpoint>,
    /// Whether it was watched for long enough to show that `needs` are all that it needs.
    pub is_conclusive: bool,
}

/// Spans in order, none closer to the next than the gap that they were added with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Timeline(Vec<Span>);

impl Timeline {
    fn add(&mut self, span: Span, gap: TimeDelta) {
        let from = self.0.partition_point(|it| span.first - it.last > gap);
        let to = self.0.partition_point(|it| it.first - span.last <= gap);
        let joined = self.0[from..to.max(from)].iter().fold(span, |all, it| Span {
            first: all.first.min(it.first),
            last: all.last.max(it.last),
        });
        self.0.splice(from..to.max(from), [joined]);
        self.0.drain(..self.0.len().saturating_sub(MOST_SPANS));
    }

    fn last(&self) -> Option<Time> {
        self.0.last().map(|span| span.last)
    }
}

impl Evidence {
    /// Records an event, and returns its call unless that is a repeat.
    pub fn observe(&mut self, observer: &mut Observer, event: Event) -> Option<Call> {
        let moment = Span { first: event.time(), last: event.time() };
        self.heard.add(moment, HEARTBEAT_GAP);
        let call = observer.observe(event, &mut self.usage)?;
        if call.route == Route::Direct {
            self.reviewed.add(moment, REVIEW_GAP);
        }
        Some(call)
    }

    /// Adds the calls and the watched periods of `other`, such as another replica's evidence.
    pub fn merge(&mut self, other: &Self) {
        self.usage.merge(&other.usage);
        other.heard.0.iter().for_each(|span| self.heard.add(*span, HEARTBEAT_GAP));
        other.reviewed.0.iter().for_each(|span| self.reviewed.add(*span, REVIEW_GAP));
        self.last_late = self.last_late.max(other.last_late);
    }

    /// Records when an event arrived that was written at `time`, which shows whether the feed is late.
    pub fn note_arrival(&mut self, time: Time, arrived: Time) {
        if arrived - time > PROMPT {
            self.last_late = self.last_late.max(Some(time));
        }
    }

    /// How long an event may be under way: zero, unless the feed has lately been late. It does not
    /// grow with the delay that was seen, so a replay of an old log is never a live feed.
    pub fn allowed_delay(&self) -> TimeDelta {
        match (self.last_late, self.last_heard()) {
            (Some(late), Some(heard)) if heard - late < LATE_MEMORY => LATE_DELAY,
            _ => TimeDelta::zero(),
        }
    }

    /// The time up to which all events have arrived. It follows the events and not the clock, so it
    /// stands still when the feed does.
    pub(crate) fn complete_until(&self) -> Option<Time> {
        self.last_heard()?.checked_sub_signed(self.allowed_delay())
    }

    /// The timestamp of the latest audit event of any kind, or `None` if none has arrived.
    pub fn last_heard(&self) -> Option<Time> {
        self.heard.last()
    }

    /// Takes it for a log that has been read to its end, which speaks as of its last event. A feed that stops
    /// has gone silent.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    /// Why the feed cannot be relied on at `now`.
    pub fn outage(&self, now: Time) -> Option<&'static str> {
        let now = self.last_heard().filter(|_| self.is_closed).unwrap_or(now);
        let due = now - self.allowed_delay();
        match self.last_heard() {
            None => Some("no audit events have arrived"),
            Some(last) if due - last > LIVE_WITHIN => Some("the audit feed has gone silent"),
            Some(_) => self.usage.coverage().blind_spot(Some(due - REVIEW_GAP)),
        }
    }

    /// `window` is a result of [`Self::window`].
    pub(crate) fn testimony(&self, holder: &Subject, window: Option<Time>, now: Time) -> Testimony {
        let seen = self.usage.needs(holder, window);
        let caller = self.usage.callers().get(holder);
        let accesses = caller.iter().flat_map(|it| &it.accesses);
        let allowed = accesses.filter(|(_, seen)| seen.allowed.is_some());
        // A holder that was first heard of within the window may have more to show.
        let first_seen = caller.and_then(Caller::span).map(|span| span.first);
        let is_known = first_seen.zip(window).is_some_and(|(first, window)| first <= window);
        Testimony {
            is_conclusive: is_known
                && seen.needs_proxy == Some(false)
                && !seen.needs.is_empty()
                && self.outage(now).is_none(),
            endpoints: allowed.filter_map(|(access, _)| access.endpoint).collect(),
            proxy_reason: (seen.needs_proxy == Some(true)).then_some(seen.reason),
            needs: (caller.is_some() || !seen.needs.is_empty()).then_some(seen.needs),
        }
    }

    /// The subresources that `holder` was denied at or after `since`, possible execs aside, each with
    /// the caller that was denied.
    pub(crate) fn denials(&self, holder: &Subject, since: Time) -> Vec<(Subject, Subresource)> {
        let denials = self.usage.missing_grants(holder, Some(since)).into_iter();
        denials.filter(|it| !it.may_be_exec).map(|it| (it.subject, it.access.subresource)).collect()
    }

    /// The subresources that `holder` was denied in the feed's last hour.
    pub(crate) fn recent_denials(&self, holder: &Subject) -> BTreeSet<Subresource> {
        let denials = self.last_heard().map(|heard| self.denials(holder, heard - DENIAL_MEMORY));
        denials.into_iter().flatten().map(|(_, subresource)| subresource).collect()
    }

    /// The last time at which calls may have been made that the evidence does not show.
    pub(crate) fn blind_until(&self) -> Time {
        let coverage = self.usage.coverage();
        let blind = [coverage.coarse_reviews, coverage.without_reads]
            .into_iter()
            .flatten()
            .map(|it| it.last);
        blind
            .chain(coverage.forgotten_before)
            .chain(coverage.last_loss)
            .max()
            .unwrap_or(Time::MIN_UTC)
    }

    /// The spans in which the feed was alive and detailed, and whose events have all arrived, oldest
    /// first.
    fn watched(&self) -> Vec<Span> {
        let (start, end) = (self.blind_until(), self.complete_until().unwrap_or(Time::MIN_UTC));
        let overlaps = self.heard.0.iter().flat_map(|heard| {
            self.reviewed.0.iter().map(move |reviewed| Span {
                first: heard.first.max(reviewed.first).max(start),
                last: reviewed
                    .last
                    .checked_add_signed(REVIEW_GAP)
                    .unwrap_or(heard.last)
                    .min(heard.last)
                    .min(end),
            })
        });
        overlaps.filter(|span| span.first < span.last).collect()
    }

    /// How much of the time after `since` was watched.
    pub(crate) fn watched_since(&self, since: Time) -> TimeDelta {
        let spans = self.watched().into_iter().filter(|span| span.last > since);
        spans.map(|span| span.last - span.first.max(since)).sum()
    }

    /// When the latest `length` of watched time began, if there has been that much.
    pub(crate) fn window(&self, mut length: TimeDelta) -> Option<Time> {
        self.watched().into_iter().rev().find_map(|span| {
            length -= span.last - span.first;
            (length <= TimeDelta::zero()).then(|| span.first - length)
        })
    }
}
