//! How gaps are put to the user, and what they do to the exit status.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_engine::text::{count, list, printable};
use kubelet_access_repository::gap::{Gap, GapKind};

use crate::outcome::{self, Outcome};

/// So many of one sort are spelled out. JSON and SARIF have them all.
const MOST_OF_A_SORT: usize = 10;
const TO_ACCEPT: &str =
    "To accept gaps, save what `scan -o json` prints, and give that file to `scan --baseline`.";

fn heading(kind: GapKind) -> &'static str {
    match kind {
        GapKind::Unreadable => "Not understood",
        GapKind::Unreachable => "Not reached",
        GapKind::NotEnforced => "Not enforcing RBAC",
        GapKind::NotChecked => "Not known to enforce RBAC",
        GapKind::Forbidden => "Not allowed to read",
        GapKind::NotPulled => "Not pulled",
        GapKind::RenderFailed => "Failed to render",
        GapKind::NotRendered => "Not rendered, or only in part",
        GapKind::UnreadGrant => "May grant access, but is not read as RBAC",
        GapKind::MissingRole => "Bound, but not in the input",
        GapKind::LinkOut => "Leads out of the repository",
    }
}

/// How to close such a gap.
pub(crate) fn cure(kind: GapKind) -> &'static str {
    match kind {
        GapKind::Unreadable => "Correct it, or leave it out with --exclude.",
        GapKind::Unreachable => "Check that `kubectl get clusterroles` works there.",
        GapKind::NotEnforced => "Start the API server with --authorization-mode=Node,RBAC.",
        GapKind::NotChecked => "Try again once it answers a SubjectAccessReview.",
        GapKind::Forbidden => "Ask for that right, or have somebody run this who has it.",
        GapKind::NotPulled => "Add --pull-charts.",
        GapKind::RenderFailed => "Correct what the message names, or leave it out with --exclude.",
        GapKind::NotRendered | GapKind::UnreadGrant => {
            "Scan the cluster, or pipe what its own tool renders into `scan -` and leave it out here with \
                 --exclude."
        }
        GapKind::MissingRole => {
            "Add the file that defines the role to the paths, or scan the cluster."
        }
        GapKind::LinkOut => {
            "Give the link's target as a path too, or leave the link out with --exclude."
        }
    }
}

/// Whether a command fails over this gap whatever else it finds: for bad input, and for any with `--strict`.
pub(crate) fn is_fatal(gap: &Gap, is_strict: bool) -> bool {
    is_strict || gap.kind.is_bad_input()
}

/// A gap turns 0 into 2, and leaves a 1 alone unless it is fatal.
pub(crate) fn outcome(gaps: &[Gap], is_strict: bool, violates: bool) -> Outcome {
    let open = Vec::from_iter(gaps.iter().filter(|gap| !gap.is_accepted));
    if open.iter().any(|gap| is_fatal(gap, is_strict)) {
        Outcome::Incomplete
    } else if violates {
        Outcome::Violations
    } else {
        Outcome::of(open.is_empty(), false)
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
        format!("{}: {}. {}", heading(kind), list(names, MOST_OF_A_SORT), cure(kind))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_turns_0_into_2_and_leaves_a_1_alone() {
        use GapKind::{NotPulled, Unreadable};
        for (kind, is_accepted, is_strict, violates, expected) in [
            (NotPulled, false, false, false, 2),
            (NotPulled, false, false, true, 1),
            (NotPulled, true, false, false, 0),
            (NotPulled, true, false, true, 1),
            (NotPulled, false, true, true, 2),
            (Unreadable, false, false, true, 2),
            (Unreadable, true, false, false, 0),
        ] {
            let gaps = [Gap { is_accepted, ..Gap::new(kind, "a", "b") }];
            assert_eq!(outcome(&gaps, is_strict, violates) as u8, expected, "{kind} {is_accepted}");
        }
    }
}
