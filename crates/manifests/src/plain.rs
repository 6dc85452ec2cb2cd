//! Reads the plain YAML that most manifests are, straight from the parser's events.
//!
//! That takes less than half the time of the full reader, which gets every document with an
//! anchor, a tag, a merge key, an odd key or an error.

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::yaml::{MAX_DEPTH, MAX_NODES, parse_yaml};

const KEYWORDS: [&str; 6] = ["null", "true", "false", "nan", "inf", "infinity"];

enum Open {
    List(Vec<Value>),
    /// With the key that waits for its value.
    Map(Map<String, Value>, Option<String>),
}

pub(crate) fn parse(text: &str) -> Option<Value> {
    let (mut open, mut root) = (Vec::new(), None);
    for (count, event) in Parser::new_from_str(text).enumerate() {
        if count >= MAX_NODES || open.len() >= MAX_DEPTH {
            return None;
        }
        let value = match event.ok()?.0 {
            Event::Scalar { value, style, anchor_id: 0, tag: None, .. } => {
                if !matches!(style, ScalarStyle::Plain { .. }) || is_surely_text(&value) {
                    Value::String(value.into_owned())
                } else if let Some(Open::Map(_, None)) = open.last() {
                    return None;
                } else {
                    resolve(&value)?
                }
            }
            Event::SequenceStart { anchor_id: 0, tag: None, .. } => {
                open.push(Open::List(Vec::new()));
                continue;
            }
            Event::MappingStart { anchor_id: 0, tag: None, .. } => {
                open.push(Open::Map(Map::new(), None));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match open.pop()? {
                Open::List(items) => items.into(),
                Open::Map(entries, _) => entries.into(),
            },
            Event::DocumentStart { version: None, .. } if root.is_none() => continue,
            Event::StreamStart { .. } | Event::StreamEnd { .. } => continue,
            Event::DocumentEnd { .. } | Event::Comment { .. } => continue,
            _ => return None,
        };
        match (open.last_mut(), value) {
            (None, value) => root = Some(value),
            (Some(Open::List(items)), value) => items.push(value),
            (Some(Open::Map(_, key @ None)), Value::String(text)) => *key = Some(text),
            (Some(Open::Map(entries, key)), value) => _ = entries.insert(key.take()?, value),
        }
    }
    root
}

fn is_surely_text(scalar: &str) -> bool {
    let can_be_text = |c: char| c.is_ascii_alphabetic() || "/$(".contains(c);
    (scalar.starts_with(can_be_text) || scalar.starts_with("--"))
        && !KEYWORDS.iter().any(|keyword| scalar.eq_ignore_ascii_case(keyword))
}

/// Beyond the commonest spellings, the full reader says what an unquoted scalar means.
fn resolve(scalar: &str) -> Option<Value> {
    match (scalar, scalar.parse::<u32>()) {
        ("true" | "false", _) => Some((scalar == "true").into()),
        (_, Ok(number)) if !scalar.starts_with(['0', '+']) => Some(number.into()),
        _ if scalar.contains('\n') => None,
        _ => {
            let item = parse_yaml(&format!("- {scalar}")).ok()?.get_mut(0)?.take();
            (!item.is_array() && !item.is_object()).then_some(item)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const SCALAR: &str = "[-+.]?(0|1|07|0x1F|1e3|1_0|4294967296|inf|Inf|NaN|~|null|NULL|True|false\
                          |no|y|<<|--a|/b|a b|é|1m|'1'|\"<<\"|\"\\\\n\"|\\|\n     1|)";
    const NOISE: &str = "([-:#?|>'\"{}\\[\\],\t\n \u{1}]|&a |\\*a|!!str |\n---\n){0,2}";

    #[test]
    fn a_usual_manifest_needs_no_other_reader() {
        let text = "---\n# a\nb:\n- {c: 1, d: [0.5, 100m, '']}\ne: |\n  f\ng:\n";
        assert_eq!(parse(text), Some(parse_yaml(text).unwrap()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn whatever_it_reads_the_full_reader_reads_alike(
            a in SCALAR, b in SCALAR, noise in NOISE, shape in 0..5,
        ) {
            let text = match shape {
                0 => format!("k: {a}{noise}\nl:\n- {b}\n"),
                1 => format!("k: [{a}, {noise}{{l: {b}}}]"),
                2 => format!("{a}: {{k: 1}}\n{noise}{b}: 2\n"),
                3 => format!("k: {a}\nl: 1\n{noise}k: {b}\n"),
                _ => format!("{a}{noise}{b}"),
            };
            if let Some(value) = parse(&text) {
                prop_assert_eq!(Ok(value), parse_yaml(&text), "{:?}", text);
            }
        }
    }
}
