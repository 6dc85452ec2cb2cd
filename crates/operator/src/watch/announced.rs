//! What Events have told about a role, as far as its stored report shows.

use chrono::{DateTime, SecondsFormat, Utc};
use kubelet_access_api::{
    BlockerCode, FindingCode, KubeletAccessReportStatus, NarrowingStatus, Phase,
};
use kubelet_access_engine::{Violators, digest, text::mention};

use crate::telemetry::labels::Reason;

#[derive(Clone, Debug, Default)]
pub(crate) struct Announced {
    pub violators: Violators,
    pub narrowing: Option<Milestone>,
    pub caution: Option<Caution>,
    pub missing_grants: MissingGrants,
}

/// The messages of a report's `MissingGrant` findings.
pub(crate) fn missing_grants(status: &KubeletAccessReportStatus) -> impl Iterator<Item = &str> {
    status.findings.iter().filter(|it| it.code == FindingCode::MissingGrant).map(|it| &*it.message)
}

/// A digest of each of those messages.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MissingGrants(Box<[u64]>);

impl MissingGrants {
    /// A stored report shortens a message past this many bytes.
    const COMPARED_BYTES: usize = 1000;

    pub(crate) fn digest(message: &str) -> u64 {
        digest([&message[..message.floor_char_boundary(Self::COMPARED_BYTES)]])
    }

    pub(crate) fn of(status: &KubeletAccessReportStatus) -> Self {
        Self(missing_grants(status).map(Self::digest).collect())
    }

    pub(crate) fn contains(&self, message: &str) -> bool {
        self.0.contains(&Self::digest(message))
    }
}

/// Why it would not be safe to give a narrowed role `nodes/proxy` again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Caution {
    pub reason: Reason,
    /// A digest of the narrowing's time and new holders, so that each new holder is named.
    pub occasion: u64,
}

impl Caution {
    pub(crate) fn of(status: &KubeletAccessReportStatus) -> Option<Self> {
        let narrowing = status.narrowing.as_ref()?;
        let reason = match narrowing {
            NarrowingStatus { phase: Phase::Probation, undo_withheld: true, .. } => {
                Reason::UndoWithheld
            }
            NarrowingStatus { unproven: true, .. } => Reason::RecordUnproven,
            NarrowingStatus { new_holder_count: 1.., .. } => Reason::BoundWhileNarrowed,
            _ => return None,
        };
        // A stored report has only the first few, and shortens long names.
        let first = narrowing.new_holders.iter().take(5).map(mention);
        let since = narrowing.since.map(|since| since.to_rfc3339());
        let count = narrowing.new_holder_count.to_string();
        Some(Self { reason, occasion: digest(first.chain(since).chain([count])) })
    }
}

/// As much of a narrowing's state as makes a transition.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Milestone {
    pub phase: Phase,
    pub since: Option<DateTime<Utc>>,
    pub obstacle: Option<BlockerCode>,
}

impl Milestone {
    /// An Event's name derives from this text. It must stay as released, or an upgrade in the middle
    /// of a transition would raise its Event twice.
    pub(crate) fn occasion(&self) -> String {
        let optional =
            |text: Option<String>| text.map_or("None".into(), |it| format!("Some({it})"));
        let since = optional(self.since.map(|it| it.to_rfc3339_opts(SecondsFormat::AutoSi, true)));
        let obstacle = optional(self.obstacle.map(|code| code.to_string()));
        format!("Milestone {{ phase: {}, since: {since}, obstacle: {obstacle} }}", self.phase)
    }

    pub(crate) fn of(status: &KubeletAccessReportStatus) -> Option<Self> {
        let narrowing = status.narrowing.as_ref()?;
        let blocker = status.recommendation.as_ref().and_then(|it| it.blockers.first());
        let obstacle = blocker.filter(|_| narrowing.phase == Phase::Refused).map(|it| it.code);
        Some(Self { phase: narrowing.phase, since: narrowing.since, obstacle })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_their_released_names() {
        let since = "2027-01-01T00:00:00Z".parse().ok();
        let occasion = |phase, since, obstacle| Milestone { phase, since, obstacle }.occasion();
        assert_eq!(
            occasion(Phase::Probation, since, None),
            "Milestone { phase: Probation, since: Some(2027-01-01T00:00:00Z), obstacle: None }"
        );
        assert_eq!(
            occasion(Phase::Refused, None, Some(BlockerCode::StockRole)),
            "Milestone { phase: Refused, since: None, obstacle: Some(StockRole) }"
        );
    }
}
