//! How much the events that were read can show.

use serde::{Deserialize, Serialize};

use crate::Time;

/// The first and the last time that something was seen. It says nothing of the time between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The earliest time, which is part of the span.
    pub first: Time,
    /// The latest time, which is part of the span. It equals `first` for a single event.
    pub last: Time,
}

impl Span {
    pub(crate) fn at(time: Time) -> Self {
        Self { first: time, last: time }
    }

    pub(crate) fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub(crate) fn reaches(&self, since: Option<Time>) -> bool {
        Some(self.last) >= since
    }
}

pub(crate) fn widen(span: &mut Option<Span>, other: Option<Span>) {
    *span = span.iter().copied().chain(other).reduce(Span::join);
}

/// When each kind of event was seen, and what is known to be missing from the log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Coverage {
    /// Events of any kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Span>,
    /// Kubelets' reviews with question and answer, those about the API server included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detailed_reviews: Option<Span>,
    /// Kubelets' reviews below the level RequestResponse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coarse_reviews: Option<Span>,
    /// Reviews about a node that somebody else sent. They were ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untrusted_reviews: Option<Span>,
    /// Events from a log that leaves out GET requests, as AKS's kube-audit-admin does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without_reads: Option<Span>,
    /// What was last seen before this time has been dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgotten_before: Option<Time>,
    /// When events were last lost: by a live feed, or in a record that could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_loss: Option<Time>,
    /// Some of the input could not be read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// Whether a log shows direct calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Detail {
    /// The log has kubelets' reviews, and each says whom it was about and how it was answered.
    Detailed,
    /// At least one review does not say whom it was about, or how it was answered.
    TooCoarse,
    /// The policy drops the reviews, or nobody called a kubelet.
    NoReviews,
}

impl Coverage {
    /// Goes by the events at or after `since`, or by all.
    pub fn detail(&self, since: Option<Time>) -> Detail {
        if self.coarse_reviews.is_some_and(|span| span.reaches(since)) {
            Detail::TooCoarse
        } else if self.detailed_reviews.is_some_and(|span| span.reaches(since)) {
            Detail::Detailed
        } else {
            Detail::NoReviews
        }
    }

    /// Why the log's settings keep some calls out of it, in plain words.
    pub fn lack_of_detail(&self, since: Option<Time>) -> Option<&'static str> {
        Some(match self.detail(since) {
            Detail::TooCoarse => "the audit policy is too coarse to show direct calls",
            Detail::NoReviews => {
                "the log holds no reviews by kubelets, so it shows no direct calls"
            }
            _ if self.without_reads.is_some_and(|span| span.reaches(since)) => {
                "kube-audit-admin leaves out GET requests through the API server"
            }
            _ => return None,
        })
    }

    /// Why calls may have been made that these events do not show, in plain words.
    pub fn blind_spot(&self, since: Option<Time>) -> Option<&'static str> {
        Some(match self.lack_of_detail(since) {
            Some(cause) => cause,
            _ if self.partial => "some of the log could not be read",
            _ if self.last_loss.is_some_and(|loss| Some(loss) > since) => "some events were lost",
            _ if since < self.forgotten_before => "evidence of that age has been dropped",
            _ => return None,
        })
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        widen(&mut self.events, other.events);
        widen(&mut self.detailed_reviews, other.detailed_reviews);
        widen(&mut self.coarse_reviews, other.coarse_reviews);
        widen(&mut self.untrusted_reviews, other.untrusted_reviews);
        widen(&mut self.without_reads, other.without_reads);
        self.forgotten_before = self.forgotten_before.max(other.forgotten_before);
        self.last_loss = self.last_loss.max(other.last_loss);
        self.partial |= other.partial;
    }
}
