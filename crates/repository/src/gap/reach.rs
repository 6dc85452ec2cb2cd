//! Which roles a gap may bear on: by changing one, adding a holder, or changing what a holder runs.

use std::{fmt, path::PathBuf};

use kubelet_access_manifests::Origin;

/// What a gap may bear on.
#[derive(Clone)]
pub enum Reach {
    /// It may hide a violation, but nothing that an edit would break.
    NoEdit,
    /// It may add holders to this one role.
    Role(String),
    /// It may bear on what lies near it, or what it names.
    Scope(Scope),
    /// Nothing limits it.
    Everything,
}

/// The parts of a cluster and of a repository that a gap may bear on.
#[derive(Clone, Default)]
pub struct Scope {
    /// Where it puts its objects. They may run as any account there, or replace its configuration.
    pub namespace: Option<String>,
    /// The files that it may change on their way to a cluster, past any links.
    pub folder: Option<PathBuf>,
    /// Its own text, such as a chart's values. It may use whatever that names.
    pub texts: Vec<Origin>,
    /// Whether it makes objects of unknown kinds, such as the ServiceMonitors that give a scraper jobs.
    pub makes_objects: bool,
}

impl Reach {
    pub(crate) fn of_text(origin: &Origin) -> Self {
        Self::Scope(Scope { texts: vec![origin.clone()], ..Scope::default() })
    }

    /// For something that is deployed. If nothing shows where, it may be anywhere.
    pub(crate) fn of_deployment(
        namespace: Option<String>,
        folder: Option<PathBuf>,
        texts: Vec<Origin>,
    ) -> Self {
        match (&namespace, &folder) {
            (None, None) => Self::Everything,
            _ => Self::Scope(Scope { namespace, folder, texts, makes_objects: true }),
        }
    }
}

impl Scope {
    pub(super) fn names(&self, name: &str) -> bool {
        self.texts.iter().any(|origin| has_word(origin.text(), name))
    }
}

/// As a whole word, and not as a key of YAML.
fn has_word(text: &str, word: &str) -> bool {
    let is_in_a_name = |it: char| it.is_alphanumeric() || "-_.".contains(it);
    text.match_indices(word).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + word.len()..]);
        let is_key = [": ", ":\n", ":\r"].iter().any(|it| after.starts_with(it));
        !before.ends_with(is_in_a_name) && !after.starts_with(is_in_a_name) && !is_key
    })
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoEdit => f.write_str("no role that could be edited"),
            Self::Role(name) => write!(f, "ClusterRole {name}"),
            Self::Everything => f.write_str("every role"),
            Self::Scope(Scope { namespace, folder, makes_objects, .. }) => {
                let parts = [
                    Some("what it names".to_owned()),
                    namespace.as_ref().map(|it| format!("holders in the namespace {it}")),
                    folder.as_ref().map(|_| "the files that it deploys".into()),
                    makes_objects.then(|| "scrapers that select their jobs".into()),
                ];
                f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(", "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_as_a_whole_value() {
        for (text, expected) in [
            ("name: logs", true),
            ("{\"name\":\"logs\"}", true),
            ("user: system:serviceaccount:logs:a", true),
            ("logs: {enabled: true}\nlogs:\n", false),
            ("name: logs-agent\nurl: a.logs.svc\nb: catalogs", false),
        ] {
            assert_eq!(has_word(text, "logs"), expected, "{text}");
        }
    }
}
