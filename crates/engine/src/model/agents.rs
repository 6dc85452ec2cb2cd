//! Well-known programs, and the text in a configuration that says what they call.

use std::{collections::BTreeSet, sync::LazyLock};

use kubelet_access_api::{Purpose, Subresource};
use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::Deserialize;

use super::decode::{Invalid, Labels, parse, string_map};

// The file is part of the source, and the test below fails if it or a pattern does not parse.
pub(crate) static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("agents.yaml")).unwrap_or_default());

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let agents = CATALOGUE.agents.iter();
    let cues = CATALOGUE.cues.iter().chain(agents.clone().flat_map(|agent| &agent.cues));
    let markers = agents.flat_map(|agent| agent.configured.iter().chain(&agent.unless));
    let patterns: BTreeSet<_> = cues.map(|cue| &cue.text).chain(markers).collect();
    RegexSetBuilder::new(patterns).unicode(false).build().unwrap_or_default()
});

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Catalogue {
    pub cues: Vec<Cue>,
    pub sidecars: Vec<String>,
    pub shells: Vec<String>,
    pub agents: Vec<Agent>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Agent {
    pub name: String,
    pub images: Vec<String>,
    pub purpose: Purpose,
    pub configured: Option<String>,
    /// Whether a Secret in `envFrom` could change what it calls.
    pub reads_environment: bool,
    pub needs: Vec<Subresource>,
    pub chart_values: Vec<String>,
    pub cues: Vec<Cue>,
    /// Why it needs `nodes/proxy`, `unless` that text is found.
    pub proxy: Option<String>,
    pub unless: Option<String>,
    pub proxy_on_fargate: bool,
    /// It calls no kubelet, but puts `nodes/proxy` in the roles that it creates.
    pub hands_on: bool,
    /// Why no configuration can show that `needs` is enough.
    pub doubt: Option<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Cue {
    pub text: String,
    pub needs: Option<Subresource>,
    pub proxy: Option<String>,
    pub purpose: Purpose,
    pub hides: bool,
}

/// Which of the catalogue's patterns some text holds. This is all that is kept of arguments,
/// environment and ConfigMaps, so none of their values can reach a report or a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Signals(u128);

impl Signals {
    pub(crate) fn in_text(text: &str) -> Self {
        let is_comment =
            |line: &&str| ["#", "//"].iter().any(|it| line.trim_start().starts_with(it));
        let live: Vec<_> = text.lines().filter(|line| !is_comment(line)).collect();
        let matches = PATTERNS.matches(live.join("\n").as_bytes());
        Self(matches.iter().fold(0, |bits, index| bits | 1 << index))
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn has(self, pattern: &str) -> bool {
        let index = PATTERNS.patterns().binary_search_by(|known| known.as_str().cmp(pattern));
        index.is_ok_and(|index| self.0 & 1 << index != 0)
    }
}

/// Each entry reads as `KEY=value`, which suits both a file and an environment variable.
pub(crate) fn config_map_signals(json: &str) -> Result<Signals, Invalid> {
    #[derive(Deserialize)]
    struct Wire {
        #[serde(default, deserialize_with = "string_map")]
        data: Labels,
    }
    let entries = parse::<Wire>(json)?.data.into_iter().map(|(key, value)| {
        let separator = if value.contains('\n') { "=\n" } else { "=" };
        Signals::in_text(&format!("{key}{separator}{value}"))
    });
    Ok(entries.fold(Signals::default(), Signals::union))
}

/// An image reference without its tag and digest.
pub(crate) fn repository(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or_default();
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |it| it.0)
}

pub(crate) fn is_one_of(image: &str, suffixes: &[String]) -> bool {
    suffixes.iter().any(|suffix| {
        let front = repository(image).strip_suffix(suffix.as_str());
        front.is_some_and(|front| front.is_empty() || front.ends_with(['/', '.']))
    })
}

pub(crate) fn agent_for(image: &str) -> Option<&'static Agent> {
    CATALOGUE.agents.iter().find(|agent| is_one_of(image, &agent.images))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_catalogue_parses_and_its_patterns_fit_the_bits() {
        let catalogue: Catalogue = serde_saphyr::from_str(include_str!("agents.yaml")).unwrap();
        for cue in catalogue.cues.iter().chain(catalogue.agents.iter().flat_map(|it| &it.cues)) {
            regex::bytes::RegexBuilder::new(&cue.text).unicode(false).build().unwrap();
        }
        assert!((1..=u128::BITS as usize).contains(&PATTERNS.len()));
    }

    #[test]
    fn images_match_by_whole_path_segments() {
        for (image, expected) in [
            ("mirror.example:5000/x/prometheus/prometheus:v3@sha256:00", Some("Prometheus")),
            ("mirror.example:5000/telegraf", Some("Telegraf")),
            ("registry.datadoghq.com/agent:7", Some("Datadog")),
            ("registry.datadoghq.com/cluster-agent:7", None),
            ("not-telegraf:1", None),
            ("telegraf/other:telegraf", None),
        ] {
            assert_eq!(agent_for(image).map(|agent| &*agent.name), expected, "{image}");
        }
    }
}
