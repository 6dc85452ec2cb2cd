//! How gaps are put to the user.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_engine::text::{count, list, printable};

use super::{Gap, GapKind};
use crate::outcome;

/// So many of one sort are spelled out. JSON and SARIF have them all.
const MOST_OF_A_SORT: usize = 10;
const TO_ACCEPT: &str =
    "To accept gaps, save what `scan -o json` prints, and give that file to `scan --baseline`.";

impl GapKind {
    fn heading(self) -> &'static str {
        match self {
            Self::Unreadable => "Not understood",
            Self::Unreachable => "Not reached",
            Self::NotEnforced => "Not enforcing RBAC",
            Self::NotChecked => "Not known to enforce RBAC",
            Self::Forbidden => "Not allowed to read",
            Self::NotPulled => "Not pulled",
            Self::RenderFailed => "Failed to render",
            Self::NotRendered => "Not rendered, or only in part",
            Self::UnreadGrant => "May grant access, but is not read as RBAC",
            Self::MissingRole => "Bound, but not in the input",
            Self::LinkOut => "Leads out of the repository",
        }
    }

    /// How to close such a gap.
    pub(crate) fn cure(self) -> &'static str {
        match self {
            Self::Unreadable => "Correct it, or leave it out with --exclude.",
            Self::Unreachable => "Check that `kubectl get clusterroles` works there.",
            Self::NotEnforced => "Start the API server with --authorization-mode=Node,RBAC.",
            Self::NotChecked => "Try again once it answers a SubjectAccessReview.",
            Self::Forbidden => "Ask for that right, or have somebody run this who has it.",
            Self::NotPulled => "Add --pull-charts.",
            Self::RenderFailed => "Correct what the message names, or leave it out with --exclude.",
            Self::NotRendered | Self::UnreadGrant => {
                "Scan the cluster, or pipe what its own tool renders into `scan -` and leave it out here with \
                 --exclude."
            }
            Self::MissingRole => {
                "Add the file that defines the role to the paths, or scan the cluster."
            }
            Self::LinkOut => {
                "Give the link's target as a path too, or leave the link out with --exclude."
            }
        }
    }
}

/// Writes each gap to standard error.
pub(crate) fn say(gaps: &[Gap]) {
    let (bad_input, others): (Vec<_>, Vec<_>) =
        gaps.iter().partition(|gap| gap.kind.is_bad_input());
    for (gaps, say) in [(bad_input, outcome::error as fn(String)), (others, outcome::gap)] {
        // Such a cause ends with its cure, where it has one. So a rare fault is not lost among many templates.
        let sort = |gap: &Gap| match gap.kind {
            GapKind::Unreadable => (gap.kind, gap.cause.rsplit(": ").next().map(String::from)),
            kind => (kind, None),
        };
        let messages = gaps.into_iter().map(|gap| (sort(gap), gap.to_string()));
        outcome::fold(messages, MOST_OF_A_SORT).into_iter().for_each(say);
    }
}

/// For each kind of gap, a line that names them and says how to close them.
pub(crate) fn cures<'a>(gaps: impl IntoIterator<Item = &'a Gap>) -> Vec<String> {
    let mut by_kind = BTreeMap::<_, BTreeSet<_>>::new();
    for gap in gaps {
        by_kind.entry(gap.kind).or_default().insert(&gap.name);
    }
    let lines = by_kind.into_iter().map(|(kind, names)| {
        format!("{}: {}. {}", kind.heading(), list(names, MOST_OF_A_SORT), kind.cure())
    });
    lines.collect()
}

/// How to close the gaps, or accept them.
pub(crate) fn summary(gaps: &[Gap]) -> Vec<String> {
    let (accepted, open): (Vec<_>, Vec<_>) = gaps.iter().partition(|gap| gap.is_accepted);
    let mut lines = cures(open.iter().copied());
    if open.iter().any(|gap| !gap.kind.is_bad_input()) {
        lines.push(TO_ACCEPT.into());
    }
    if !accepted.is_empty() {
        lines.push(format!("The baseline accepts {}.", count(accepted.len(), "gap")));
    }
    lines
}

/// The summary for a terminal, to follow some last line.
pub(crate) fn lines(gaps: &[Gap]) -> String {
    summary(gaps).iter().map(|line| format!("\n{}", printable(line))).collect()
}
