//! A change as a unified diff, which never shows a Secret's content.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
};

use clap::builder::styling::{AnsiColor, Style};
use kubelet_access_engine::text::printable;
use kubelet_access_manifests::{Draft, secret_spans};
use similar::{DiffableStr, TextDiff};

use crate::outcome::{self, Error};

const HIDDEN: &str = "[a line of a Secret is not shown]\n";
/// Lines of context, in the order in which they are tried. `git apply` needs at least one.
const CONTEXTS: [usize; 3] = [3, 2, 1];

/// It is exact for `git apply`, unless it goes to a terminal or hides a line. `is_secret` is for a file that
/// a Secret is generated from.
pub(super) fn print(draft: &Draft, is_secret: bool) -> Result<(), Error> {
    let name = printable(draft.source().name().trim_start_matches("./").trim_start_matches('/'));
    let (hunks, hides_lines) = hunks(&draft.source().text(), &draft.text(), is_secret);
    if hides_lines {
        outcome::note(format_args!(
            "{name}: the diff hides the content of a Secret, so it cannot be applied. --write makes the change"
        ));
    }
    let diff = format!("--- a/{name}\n+++ b/{name}\n{hunks}");
    match io::stdout().is_terminal() {
        true => outcome::print(&for_terminal(&diff, outcome::has_colour())),
        false => outcome::print(&diff),
    }
}

/// The hunks, and whether they hide any line.
fn hunks(before: &str, after: &str, is_secret: bool) -> (String, bool) {
    let diff = TextDiff::from_lines(before, after);
    let (old_secrets, new_secrets) = (secret_lines(before), secret_lines(after));
    let with_context = |lines| {
        let (mut text, mut hides_lines) = (String::new(), false);
        for hunk in diff.unified_diff().context_radius(lines).iter_hunks() {
            text += &format!("{}\n", hunk.header());
            for change in hunk.iter_changes() {
                let hides = is_secret
                    || change.old_index().is_some_and(|line| old_secrets.contains(&line))
                    || change.new_index().is_some_and(|line| new_secrets.contains(&line));
                hides_lines |= hides;
                text += &format!("{}{}", change.tag(), if hides { HIDDEN } else { change.value() });
                if change.missing_newline() && !hides {
                    text += "\n\\ No newline at end of file\n";
                }
            }
        }
        (text, hides_lines)
    };
    let mut attempts = CONTEXTS.into_iter().map(with_context);
    attempts.find(|(_, hides_lines)| !hides_lines).unwrap_or_else(|| with_context(1))
}

/// Counted from 0, as the diff counts them.
fn secret_lines(text: &str) -> BTreeSet<usize> {
    let lines = text.tokenize_lines();
    let ends = Vec::from_iter(lines.iter().scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    }));
    let line_of = |offset| ends.partition_point(|end| *end <= offset);
    let spans = secret_spans(text).into_iter().filter(|span| !span.is_empty());
    spans.flat_map(|span| line_of(span.start)..=line_of(span.end - 1)).collect()
}

fn for_terminal(diff: &str, has_colour: bool) -> String {
    let lines = diff.lines().map(|line| {
        let style = match line.chars().next().filter(|_| has_colour) {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(&line.replace('\t', "  ")))
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_nearby_costs_context_and_one_that_changes_is_hidden() {
        let text = "kind: Secret\ndata:\n  a: hunter2\n---\nb: 1\n";
        let nearby = hunks(text, &text.replace("b: 1", "b: 2"), false);
        assert_eq!(nearby, ("@@ -4,2 +4,2 @@\n ---\n-b: 1\n+b: 2\n".into(), false));
        let changed = hunks(text, &text.replace("hunter2", "hunter3"), false);
        assert_eq!(changed, (format!("@@ -2,3 +2,3 @@\n data:\n-{HIDDEN}+{HIDDEN} ---\n"), true));
        assert_eq!(hunks("a", "b", true), (format!("@@ -1 +1 @@\n-{HIDDEN}+{HIDDEN}"), true));
    }

    #[test]
    fn a_diff_cannot_steer_the_terminal() {
        assert_eq!(for_terminal("-a\x1b[2J\r\n", false), "-a\\u{1b}[2J\n");
        assert_eq!(for_terminal("+a\n b\n", true), "\x1b[32m+a\x1b[0m\n b\n");
    }
}
