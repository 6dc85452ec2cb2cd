//! CEL for the admission policies.

use serde_json::Value;

/// The line that records a rule `r`, as `model::record` writes it.
pub fn record_line() -> String {
    include_str!("record-line.cel").trim().replace('\n', "")
}

/// The variables with which a policy reads a role and its narrowing record, as a YAML list.
pub fn record_variables() -> String {
    include_str!("record-variables.yaml").replace("$LINE", &record_line())
}

/// Text as a CEL string, in printable ASCII: the API server reads an apply as YAML, which allows no
/// control characters. Single quotes spare a backslash each in JSON.
pub(crate) fn quoted(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('\'');
    for character in text.chars() {
        match character {
            '\'' | '\\' => quoted.extend(['\\', character]),
            ' '..='~' => quoted.push(character),
            '\0'..='\u{ffff}' => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted += &format!("\\U{:08x}", u32::from(character)),
        }
    }
    quoted + "'"
}

/// Data as a CEL literal, from which no text can break out.
pub(crate) fn literal(value: &Value) -> String {
    // Kubernetes wants the values of a literal to be of one type.
    fn members<'a>(all: impl Iterator<Item = &'a Value> + Clone) -> impl Iterator<Item = String> {
        let is_uniform = all.clone().all(Value::is_string) || all.clone().all(Value::is_u64);
        all.map(move |it| if is_uniform { literal(it) } else { format!("dyn({})", literal(it)) })
    }
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(members(items.iter())).join(",")),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, _)| format!("{}:{value}", quoted(key));
            let entries = entries.keys().zip(members(entries.values())).map(entry);
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
        scalar => scalar.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_within_its_quotes_and_is_printable() {
        for (text, expected) in [
            ("a'b\"c\\", r#"'a\'b"c\\'"#),
            ("\0\n\u{7f}\u{85}\u{feff}", r"'\u0000\u000a\u007f\u0085\ufeff'"),
            ("é🦀", r"'\u00e9\U0001f980'"),
        ] {
            assert_eq!(quoted(text), expected);
        }
    }
}
