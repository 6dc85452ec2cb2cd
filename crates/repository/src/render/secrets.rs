//! Keeps the content of Secrets out of a renderer's message, which may quote its input in any form.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubelet_access_manifests::secret_spans;

const HIDDEN: &str = "[hidden]";
/// A message may cut a word short. So many letters of it are still hidden.
const SHORTEST_BEGINNING: usize = 4;
/// Go prints bytes as a list of numbers.
const FEWEST_BYTES: usize = 3;

/// The texts that a renderer was given. They are only searched if it fails.
#[derive(Default)]
pub(super) struct Given {
    /// Each is a Secret's content as a whole.
    pub secrets: Vec<Vec<u8>>,
    /// These may have Secrets among their objects.
    pub manifests: Vec<Vec<u8>>,
}

impl Given {
    /// The message without the words that a Secret holds, whether they are in base64 or not.
    pub(super) fn hide_in(&self, message: &str) -> String {
        let mut secret_words = BTreeSet::new();
        for text in self.secrets.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
            secret_words.extend(words_in(&text));
        }
        for text in self.manifests.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
            secret_words.extend(secret_spans(&text).into_iter().flat_map(|it| words_in(&text[it])));
        }
        if secret_words.is_empty() {
            return message.into();
        }
        let is_secret = |word: String| match secret_words.range(word.clone()..).next() {
            Some(known) if word.len() >= SHORTEST_BEGINNING => known.starts_with(&word),
            next => next == Some(&word),
        };
        let is_number = |part: &&str| part.trim_matches(['[', ']', ':', ',']).parse::<u8>().is_ok();
        let parts = Vec::from_iter(message.split(' '));
        let mut shown = Vec::new();
        for run in parts.chunk_by(|a, b| is_number(a) && is_number(b)) {
            let hides =
                |part| run.len() >= FEWEST_BYTES || words_in(part).into_iter().any(is_secret);
            shown.extend(run.iter().map(|part| if hides(part) { HIDDEN } else { part }));
        }
        shown.dedup_by(|a, b| *a == HIDDEN && *b == HIDDEN);
        shown.join(" ")
    }
}

/// Its runs of letters and digits, and those of whatever in it is base64.
fn words_in(text: &str) -> Vec<String> {
    let text = ["\\n", "\\r", "\\t"].iter().fold(text.to_owned(), |text, it| text.replace(it, " "));
    let encoded = text.split(|it: char| !it.is_ascii_alphanumeric() && !"+/=".contains(it));
    let decoded = encoded.filter_map(|it| String::from_utf8(BASE64_STANDARD.decode(it).ok()?).ok());
    let whole = Vec::from_iter(decoded.chain([text.clone()])).join(" ");
    whole
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(Into::into)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_each_form_and_the_rest_stays() {
        let manifest = b"kind: Secret\nmetadata: {name: db}\ndata: {key: c3dvcmRmaXNo}";
        let given =
            Given { secrets: vec![b"a=hunter2!x".into()], manifests: vec![manifest.into()] };
        for (message, expected) in [
            ("db is twice at line 3", "db is twice at line 3"),
            ("sources [a=hunter2!x b] fail", "sources [hidden] b] fail"),
            ("cannot read `hunte...` here", "cannot read [hidden] here"),
            ("got \"z\\nhunter2\"", "got [hidden]"),
            ("merging {\"a\":\"aHVudGVyMiF4\"} fails", "merging [hidden] fails"),
            ("c3dvcmRmaXNo or swordfish", "[hidden] or [hidden]"),
            ("line [97 61 104 255] is bad", "line [hidden] is bad"),
        ] {
            assert_eq!(given.hide_in(message), expected);
        }
    }
}
