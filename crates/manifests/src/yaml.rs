//! The full YAML reader, and the limits on one document.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

pub(crate) const MAX_DEPTH: usize = 64;
pub(crate) const MAX_NODES: usize = 4_000_000;
const MAX_ALIAS_EXPANSION: usize = 200_000;

/// An offset within a document, and what is wrong there.
pub(crate) type SyntaxError = (usize, String);

pub(crate) fn parse_yaml(text: &str) -> Result<Value, SyntaxError> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_EXPANSION },
        // Charts often repeat a label, and kubectl takes the last.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        null_as_string: true,
        emit_comments: false,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let characters = error.location().map_or(0, |location| location.span().offset());
        let offset = text.char_indices().nth(characters as usize).map_or(text.len(), |it| it.0);
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        // The parser counts lines from the start of the document, which would mislead.
        let cause = message.split(" at line ").next().unwrap_or_default();
        let is_limit = ["limit", "too large"].iter().any(|word| cause.contains(word));
        (
            offset,
            if is_limit || error.budget_breach().is_some() { too_large() } else { cause.into() },
        )
    })
}

pub(crate) fn too_large() -> String {
    format!(
        "the document is too large or too deep: the limits are {MAX_DEPTH} levels, {MAX_NODES} \
         values and {MAX_ALIAS_EXPANSION} from aliases"
    )
}
