//! A container's variables, and the ways in which programs substitute them.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::Loader;
use crate::{
    pod::setup::Variable,
    text::{
        holes::{DISCOVERED, NAME},
        url::origin,
    },
};

/// One way to write a variable in text.
pub(crate) struct Syntax {
    /// It captures a `name` and perhaps a `fallback`, or else a `uri` or an `other` form, whose values are unknown. Any other match is an escaped dollar.
    pattern: LazyLock<Option<Regex>>,
    /// Whether a variable that is not set stays as it is written.
    keeps_unset: bool,
}

// The patterns are part of the source, and a test of each fails if it does not compile.
macro_rules! syntax {
    ($pattern:literal, keeps_unset: $keeps_unset:literal) => {
        Syntax {
            pattern: LazyLock::new(|| RegexBuilder::new($pattern).unicode(false).build().ok()),
            keeps_unset: $keeps_unset,
        }
    };
}

pub(crate) static KUBERNETES: Syntax = syntax!(r"\$\$|\$\((?<name>[\w.-]+)\)", keeps_unset: true);
pub(crate) static SHELL: Syntax = syntax!(
    r"\$\{(?<name>[A-Za-z_]\w*)(?::?-(?<fallback>[^}]*)|:?\?[^}]*)?\}|\$(?<bare>[A-Za-z_]\w*)|\$(?<other>\{[^}]*\}|[\d@*])",
    keeps_unset: true
);
pub(crate) static OPEN_TELEMETRY: Syntax = syntax!(
    r"\$\$|\$\{(?:env:)?(?<name>[A-Za-z_]\w*)(?::-(?<fallback>[^}]*))?\}|\$\{(?<uri>[a-z]\w+:[^}]*)\}",
    keeps_unset: false
);
pub(crate) static BRACES: Syntax =
    syntax!(r"\$\{(?<name>[^}:]+)(?::-(?<fallback>[^}]*))?\}", keeps_unset: false);
pub(crate) static PERCENT: Syntax = syntax!(r"%\{(?<name>[\w.-]+)\}", keeps_unset: true);

impl Loader<'_> {
    pub(super) fn load_environment(&mut self) {
        for (name, value) in [
            ("HOSTNAME", &*NAME.to_string()),
            ("KUBERNETES_SERVICE_HOST", "kubernetes.default.svc"),
            ("KUBERNETES_SERVICE_PORT", "443"),
        ] {
            self.set_variable(name, value.into());
        }
        for (source, prefix) in &self.setup.environments {
            let Some(entries) = self.entries(source) else {
                let hole = self.holes.add(format!("{source}, which was not read"));
                self.variables.retain(|name, _| !name.starts_with(prefix) || is_built_in(name));
                self.unread_environments.push((prefix.clone(), hole));
                continue;
            };
            for (key, value) in entries {
                let value = value.clone().unwrap_or(DISCOVERED.into());
                if self.spend(value.len()) {
                    self.set_variable(&format!("{prefix}{key}"), value);
                }
            }
        }
        for (name, variable) in &self.setup.variables {
            let value = match variable {
                Variable::Text(text) => self.expand(text, &KUBERNETES),
                Variable::Entry(source, key) => {
                    match self.entries(source).and_then(|all| all.get(key)?.as_ref()) {
                        Some(value) if self.spend(value.len()) => value.clone(),
                        _ => self.holes.add(format!("{source}, which was not read")),
                    }
                }
                Variable::Unknown => DISCOVERED.into(),
            };
            self.set_variable(name, value);
        }
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: String) {
        self.variables.insert(name.into(), value);
    }

    /// The value of some variable whose name starts so. `None` if there is certain to be none.
    pub(crate) fn variable_starting(&self, start: &str) -> Option<&str> {
        let mut set = self
            .variables
            .iter()
            .filter(|(name, value)| name.starts_with(start) && !value.is_empty());
        set.next().map(|(_, value)| &**value).or_else(|| self.variable(start))
    }

    /// `None` if it is certain not to be set.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        let mut unread = self.unread_environments.iter().rev();
        let value = self.variables.get(name);
        value
            .or_else(|| Some(&unread.find(|(prefix, _)| name.starts_with(prefix))?.1))
            .map(|it| &**it)
    }

    pub(crate) fn expand(&mut self, text: &str, syntax: &Syntax) -> String {
        let (mut expanded, mut copied) = (String::new(), 0);
        for found in syntax.pattern.iter().flat_map(|it| it.captures_iter(text.as_bytes())) {
            let group = |name| text.get(found.name(name)?.range());
            let whole = found.get_match().range();
            let unread = group("uri")
                .map(|uri| self.quote(&origin(uri)))
                .or(group("other").map(|_| "a substitution that is not followed".into()));
            let unread = unread.map(|source| self.holes.add(source));
            let value = match group("name").or(group("bare")) {
                None => unread.as_deref().unwrap_or("$"),
                Some(name) => {
                    let fallback = group("fallback");
                    let value =
                        self.variable(name).filter(|it| !it.is_empty() || fallback.is_none());
                    let unset = if syntax.keeps_unset { &text[whole.clone()] } else { "" };
                    value.or(fallback).unwrap_or(unset)
                }
            };
            let length = value.len();
            expanded.extend([&text[copied..whole.start], value]);
            copied = whole.end;
            if !self.spend(length) {
                return DISCOVERED.into();
            }
        }
        expanded + &text[copied..]
    }
}

fn is_built_in(name: &str) -> bool {
    name == "HOSTNAME" || name.starts_with("KUBERNETES_SERVICE_")
}
