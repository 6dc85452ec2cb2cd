//! What the evidence proves, and what it leaves open.
//!
//! For /pods, /healthz and /configz a kubelet asks about the fine-grained subresource, and if that is
//! denied, about `proxy`. Either answer may come from its cache, so the two reviews of one request are
//! matched by time, with the cache's default lifetimes.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use kubelet_access_api::{Subject, SubjectKind, Subresource};
use serde::Serialize;

use crate::{Access, Call, Caller, Endpoint, Route, Seen, Span, Time, Usage};

/// The time between two reviews of one request, or between two API servers' clocks.
const SLACK: TimeDelta = TimeDelta::seconds(5);
const DENIAL_LASTS: TimeDelta = TimeDelta::seconds(30 + SLACK.num_seconds());
const APPROVAL_LASTS: TimeDelta = TimeDelta::seconds(300 + SLACK.num_seconds());
const DIRECT_PROXY: Access =
    Access { route: Route::Direct, subresource: Subresource::Proxy, endpoint: None, writes: false };

/// The kubelet permissions that one holder needs, judged by its logged calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Needs {
    /// The fine-grained subresources that served its direct calls, or would have in place of `proxy`.
    /// Never `proxy` itself, and nothing that it was refused.
    pub needs: BTreeSet<Subresource>,
    /// `None` where the events cannot tell. `Some(false)` speaks of the events that were seen: whether
    /// they cover enough time, without gaps, is for the caller to judge.
    pub needs_proxy: Option<bool>,
    /// The reason for `needs_proxy`, as a clause that quotes nobody's text.
    pub reason: String,
}

/// A call that failed for want of a grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MissingGrant {
    /// The caller that was denied. If the holder is a group, this is one of its members.
    #[serde(skip)]
    pub subject: Subject,
    /// The kind of call that was denied.
    #[serde(flatten)]
    pub access: Access,
    /// When such a call was most recently denied.
    pub last_denied: Time,
    /// A direct `proxy` review, which looks the same for exec as for container logs.
    pub may_be_exec: bool,
}

impl Usage {
    /// What `holder` needs, by what was seen at or after `since`, or ever. A group needs what its
    /// members do.
    pub fn needs(&self, holder: &Subject, since: Option<Time>) -> Needs {
        let log_start = self.coverage.events.map(|span| span.first);
        let mut needs = BTreeSet::new();
        let (mut proof, mut doubt, mut has_called) = (None, None, false);
        for (_, caller, is_member) in self.members(holder) {
            let evidence = Evidence { caller, since };
            let (its_proof, its_doubt) = (evidence.proof(log_start), evidence.doubt());
            if is_member {
                needs.extend(evidence.needs());
                has_called |= caller.span().is_some_and(|span| span.reaches(since));
                (proof, doubt) = (proof.or(its_proof), doubt.or(its_doubt));
            } else if its_proof.or(its_doubt).is_some() {
                doubt.get_or_insert("a caller whose groups are not all known uses proxy".into());
            }
        }
        let is_left_out = self.overflow().is_some_and(|overflow| {
            overflow.span.reaches(since)
                && (holder.kind == SubjectKind::Group || *holder >= overflow.from)
        });
        let doubt = doubt
            .or_else(|| self.coverage.blind_spot(since).map(Into::into))
            .or_else(|| is_left_out.then(|| "there were more callers than can be kept".into()));
        let (needs_proxy, reason) = match (proof, doubt) {
            (Some(proof), _) => (Some(true), proof),
            (None, Some(doubt)) => (None, doubt),
            _ if !has_called => (Some(false), "it was not seen to call a kubelet".into()),
            _ if needs.is_empty() => (Some(false), "all of its calls were denied".into()),
            _ => (Some(false), "fine-grained grants served all of its allowed calls".into()),
        };
        Needs { needs, needs_proxy, reason }
    }

    /// Whether a direct review of `proxy` may be no more than the kubelet's second question about
    /// /pods, /healthz or /configz.
    pub fn may_be_fallback(&self, call: &Call) -> bool {
        let caller = self.callers().get(&call.subject).filter(|_| call.verb == "get");
        caller.into_iter().flat_map(|caller| Evidence { caller, since: None }.fallbacks()).any(
            |(_, denied)| {
                denied.first - call.time <= SLACK && call.time - denied.last <= DENIAL_LASTS
            },
        )
    }

    /// When `proxy` was last allowed to `holder`, or to one who may be its member, on either route and
    /// for whatever reason. A kubelet may honour a review for five minutes more.
    pub fn last_proxy_use(&self, holder: &Subject) -> Option<Time> {
        (self.members(holder).flat_map(|(_, caller, _)| &caller.accesses))
            .filter(|(access, _)| access.subresource == Subresource::Proxy)
            .filter_map(|(_, seen)| Some(seen.allowed?.last))
            .max()
    }

    /// The denials that made calls of `holder` or its members fail. A denial that `proxy` made up for
    /// is none, and neither is an attempt that is known to be exec, attach, port-forward or run.
    pub fn missing_grants(&self, holder: &Subject, since: Option<Time>) -> Vec<MissingGrant> {
        let mut missing = Vec::new();
        for (subject, caller, _) in self.members(holder).filter(|(_, _, is_member)| *is_member) {
            missing.extend(Evidence { caller, since }.failures().map(|(access, denied)| {
                let may_be_exec =
                    (access.route, access.subresource) == (Route::Direct, Subresource::Proxy);
                let (subject, last_denied) = (subject.clone(), denied.last);
                MissingGrant { subject, access, last_denied, may_be_exec }
            }));
        }
        missing
    }

    /// The callers that `holder` may stand for, and whether it surely does.
    fn members(&self, holder: &Subject) -> impl Iterator<Item = (&Subject, &Caller, bool)> {
        let is_group = holder.kind == SubjectKind::Group;
        let callers =
            if is_group { self.callers().range(..) } else { self.callers().range(holder..=holder) };
        callers.filter_map(move |(subject, caller)| {
            let is_member = !is_group || caller.groups.contains(&holder.name);
            (is_member || caller.has_other_groups).then_some((subject, caller, is_member))
        })
    }
}

#[derive(Clone, Copy)]
struct Evidence<'a> {
    caller: &'a Caller,
    since: Option<Time>,
}

impl Evidence<'_> {
    fn seen(self, verdict: fn(&Seen) -> Option<Span>) -> impl Iterator<Item = (Access, Span)> {
        (self.caller.accesses.iter())
            .filter_map(move |(access, seen)| Some((*access, verdict(seen)?)))
            .filter(move |(_, span)| span.reaches(self.since))
    }

    fn allowed(self) -> impl Iterator<Item = (Access, Span)> {
        self.seen(|seen| seen.allowed)
    }

    /// The denials after which the kubelet asked about `proxy`.
    fn fallbacks(self) -> impl Iterator<Item = (Access, Span)> {
        self.seen(|seen| seen.denied).filter(|(access, _)| falls_back(*access))
    }

    fn direct_proxy(self) -> Seen {
        self.caller.accesses.get(&DIRECT_PROXY).copied().unwrap_or_default()
    }

    fn was_made_up_for(self, denied: Span) -> bool {
        let first = self.since.map_or(denied.first, |since| since.max(denied.first));
        self.direct_proxy().allowed.is_some_and(|proxy| {
            proxy.first - denied.last <= SLACK && first - proxy.last <= APPROVAL_LASTS
        })
    }

    /// Whether `proxy` was denied too, the last time.
    fn was_refused(self, denied: Span) -> bool {
        self.direct_proxy().denied.is_some_and(|proxy| {
            proxy.first - denied.last <= SLACK && denied.last - proxy.last <= DENIAL_LASTS
        })
    }

    fn needs(self) -> impl Iterator<Item = Subresource> {
        (self.allowed())
            .chain(self.fallbacks().filter(move |(_, denied)| self.was_made_up_for(*denied)))
            .map(|(access, _)| access.subresource)
            .filter(|subresource| *subresource != Subresource::Proxy)
    }

    /// Why it certainly needs `proxy`.
    fn proof(self, log_start: Option<Time>) -> Option<String> {
        let endpoints: BTreeSet<_> = self.allowed().filter_map(|(it, _)| it.endpoint).collect();
        if !endpoints.is_empty() {
            return Some(format!("it goes through the API server for {}", list(endpoints)));
        }
        // A denial from before `since` may still be cached after it.
        let denials = Self { since: None, ..self }.fallbacks().map(|(_, span)| span);
        let denials = denials.reduce(Span::join);
        let stands_alone = |proxy: Span| {
            denials.is_none_or(|denied| {
                proxy.last - denied.last > DENIAL_LASTS
                    || (denied.first - proxy.first > SLACK
                        && Some(proxy.first) >= self.since
                        && log_start.is_some_and(|start| proxy.first - start > DENIAL_LASTS))
            })
        };
        (self.allowed())
            .any(|(it, span)| it.subresource == Subresource::Proxy && (it.writes || stands_alone(span)))
            .then(|| {
                "it calls a path that only proxy opens: exec, container logs, or /pods on an older kubelet"
                    .into()
            })
    }

    /// Why its own calls leave the question open, where there is no proof.
    fn doubt(self) -> Option<String> {
        let has_proxy = self.allowed().any(|(access, _)| access == DIRECT_PROXY);
        let denials = if has_proxy { Self { since: None, ..self } } else { self };
        let hiding: BTreeSet<_> = (denials.fallbacks())
            .filter(|(_, denied)| has_proxy || !self.was_refused(*denied))
            .map(|(access, _)| access.subresource)
            .collect();
        (!hiding.is_empty()).then(|| {
            format!("it falls back to proxy for {}, which hides any other use of it", list(hiding))
        })
    }

    fn failures(self) -> impl Iterator<Item = (Access, Span)> {
        self.seen(|seen| seen.denied).filter(move |&(access, denied)| {
            if falls_back(access) {
                self.was_refused(denied)
            } else if access == DIRECT_PROXY {
                // What a fallback lacks is the fine-grained grant, and that is listed.
                !self.fallbacks().any(|(_, fine)| {
                    self.was_refused(fine) && denied.last - fine.last <= DENIAL_LASTS
                })
            } else {
                !access.endpoint.is_some_and(Endpoint::enters_a_pod)
            }
        })
    }
}

fn falls_back(access: Access) -> bool {
    !access.writes && access.subresource.falls_back_to_proxy()
}

fn list(items: BTreeSet<impl ToString>) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
