//! Finds where text that is not read as RBAC spells out a kubelet grant, or a binding to a ClusterRole.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Range,
    path::Path,
    sync::LazyLock,
};

use kubelet_access_engine::stock_exec_roles;
use kubelet_access_manifests::Origin;
use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use crate::{
    gap::{Gap, GapKind, Reach},
    render::places::label_of,
};

/// Prose and pictures, and the languages of admission policies.
const PROSE: &str =
    "adoc asciidoc cel csv drawio htm html ipynb log markdown md mdx org rego rst svg tex tsv txt";
/// Near one of these, a grant is asked about or watched for: by helm-unittest, Falco and Grafana.
const WATCHERS: [&str; 4] = ["notContains", "asserts:", "ka.", "legendFormat"];
/// A saved baseline or register names grants, and makes none.
const OWN_OUTPUT: [&str; 2] =
    [r#""kind": "KubeletAccessReport""#, r#""generator": "kubelet-access "#];
/// So many lines around a value may say what it is a value of.
const CONTEXT_LINES: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grant {
    /// Such as "a grant of nodes/proxy".
    Rule(&'static str),
    /// With the name of the ClusterRole.
    Binding(String),
}

/// A grant in text that is not read as RBAC.
#[derive(Clone)]
pub(crate) struct Spelled {
    pub grant: Grant,
    pub gap: Gap,
    /// The label of the object that holds it.
    pub within: Option<String>,
}

/// Where each of some values starts and ends.
type Places = BTreeSet<(usize, usize)>;

struct Spelling {
    /// Its first group is the value, which stands by itself and not within a sentence.
    pattern: &'static str,
    /// What must be near it.
    context: [&'static str; 2],
    /// `None` for a binding, where the value is the role's name.
    rule: Option<&'static str>,
}

/// In a pattern, it stands for the names of the stock roles that give exec.
const STOCK: &str = "STOCK";
const SPELLINGS: [Spelling; 6] = [
    Spelling {
        pattern: r#"(?m)(?:["'\[,=]|[-:,] )\s*((?:nodes|\*)/proxy)\s*(?:["'\],;&|\\]|$| --| #)"#,
        context: ["", ""],
        rule: Some("a grant of nodes/proxy"),
    },
    Spelling {
        pattern: r#"(?m)(?:["'\[,=]|[-:,] )\s*(nodes/checkpoint)\s*(?:["'\],]|$| --| #)"#,
        context: ["", ""],
        rule: Some("a grant of nodes/checkpoint"),
    },
    Spelling {
        pattern: r#"(?i)resources["']?\s*[:=(]\s*[\[(-]?\s*(?:["'][\w/]+["'],\s*)*["'](\*)["']"#,
        context: [
            r#"(?i)api_?groups["']?\s*[:=(]\s*[\[(-]?\s*["']\*?["']"#,
            r#"(?i)verbs[^a-z]*(?:[a-z]+[^a-z]+){0,8}?(?:get|create|\*)"#,
        ],
        rule: Some("a wildcard grant, which takes in nodes/proxy"),
    },
    Spelling {
        pattern: r#"(?m)(?:["'\[,=]|[-:,] |role )\s*(STOCK)\s*(?:["'\],}]|$| --| #| \\)"#,
        context: [r"(?i)cluster[-_ ]?role|role_?ref", ""],
        rule: None,
    },
    Spelling {
        pattern: r#"(?:--clusterrole[= ]|add-cluster-role-to-(?:user|group) ) *["']?([\w:.-]+)"#,
        context: ["", ""],
        rule: None,
    },
    Spelling {
        pattern: r#"(?i)role_?ref["']?\s*[:={(][^}]*?\bname["']?\s*[:=]\s*["']?([\w:.-]+)"#,
        context: [r"(?i)cluster_?role", ""],
        rule: None,
    },
];

// The patterns are part of the source, and the test below fails if one does not compile.
static COMPILED: LazyLock<Vec<[Regex; 3]>> = LazyLock::new(|| {
    let stock = Vec::from_iter(stock_exec_roles().map(regex::escape)).join("|");
    let compile = |pattern: &str| {
        RegexBuilder::new(&pattern.replace(STOCK, &stock)).unicode(false).build().ok()
    };
    let all = |it: &Spelling| {
        Some([compile(it.pattern)?, compile(it.context[0])?, compile(it.context[1])?])
    };
    SPELLINGS.iter().map_while(all).collect()
});

pub(crate) fn is_prose(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.rsplit_once('.')
        .map_or(["readme", "changelog", "license", "notice"].contains(&&*name), |it| {
            PROSE.split(' ').any(|known| known == it.1)
        })
}

/// A quick test that all text with such a grant passes.
pub(crate) fn may_be_in(text: &str) -> bool {
    let of_rules = ["/proxy", "/checkpoint", "\"*\"", "'*'"];
    let of_bindings = ["--clusterrole", "add-cluster-role-to-", "role_ref", "oleRef"];
    let mut words = of_rules.into_iter().chain(of_bindings).chain(stock_exec_roles());
    words.any(|word| text.contains(word))
}

/// Whether it may have a script that makes a role or a binding.
pub(crate) fn may_be_scripted(text: &str) -> bool {
    text.contains("create clusterrole") || text.contains("add-cluster-role-to-")
}

/// Each grant that the text spells out, and the places where it does.
fn find(text: &str) -> BTreeMap<Grant, Places> {
    let mut found = BTreeMap::<_, Places>::new();
    // Compiling takes longer than most scans.
    if !may_be_in(text) || OWN_OUTPUT.iter().any(|mark| text.contains(mark)) {
        return found;
    }
    for (spelling, [pattern, contexts @ ..]) in SPELLINGS.iter().zip(COMPILED.iter()) {
        let values =
            pattern.captures_iter(text.as_bytes()).filter_map(|it| Some(it.get(1)?.range()));
        for value in values {
            let near = around(text, value.start);
            if is_meant(text, value.start, &near)
                && contexts.iter().all(|it| it.is_match(near.as_bytes()))
            {
                let binding = || Grant::Binding(text[value.clone()].into());
                let grant = spelling.rule.map_or_else(binding, Grant::Rule);
                found.entry(grant).or_default().insert((value.start, value.end));
            }
        }
    }
    found
}

/// False where it is only mentioned, asked about or watched for, and in a RoleBinding.
fn is_meant(text: &str, offset: usize, near: &str) -> bool {
    let line = window(text, offset).0.rsplit('\n').next().unwrap_or_default();
    let is_watched = near
        .split_whitespace()
        .any(|word| WATCHERS.iter().any(|it| word.trim_start_matches(['"', '(']).starts_with(it)));
    let command = line.rsplit([';', '&', '|']).next().unwrap_or_default();
    let grants_nothing = command.contains(" can-i ") || command.contains(" create rolebinding ");
    !is_in_a_comment(text, offset) && !is_tested(text, offset) && !is_watched && !grants_nothing
}

/// The grants that the text spells out.
pub(crate) fn all_in(text: &str) -> Vec<Grant> {
    find(text).into_keys().collect()
}

/// Minified text is all one line, so this looks only so far.
fn window(text: &str, offset: usize) -> (&str, &str) {
    const FARTHEST: usize = 1 << 10;
    (
        &text[text.ceil_char_boundary(offset.saturating_sub(FARTHEST))..offset],
        &text[offset..text.floor_char_boundary(offset + FARTHEST)],
    )
}

fn around(text: &str, offset: usize) -> String {
    let (before, after) = window(text, offset);
    let mut lines = Vec::from_iter(before.rsplit('\n').take(CONTEXT_LINES));
    lines.reverse();
    lines.join("\n") + &Vec::from_iter(after.split('\n').take(CONTEXT_LINES)).join("\n")
}

pub(crate) fn is_in_a_comment(text: &str, offset: usize) -> bool {
    let (before, _) = window(text, offset);
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_in_a_block = before.rsplit_once("/*").is_some_and(|(outside, inside)| {
        !inside.contains("*/") && (outside.is_empty() || outside.ends_with([' ', '\n', '{']))
    });
    is_in_a_block
        || ["#", "//"]
            .iter()
            .any(|mark| line.trim_start().starts_with(mark) || line.contains(&format!(" {mark}")))
}

/// Whether it is the value in a JSON patch's `test`, as in the patches that take a grant away.
fn is_tested(text: &str, offset: usize) -> bool {
    let (before, _) = window(text, offset);
    let start = ["{", "- "].iter().filter_map(|it| before.rfind(it)).max().unwrap_or(before.len());
    before[start..].replace([' ', '"', '\\', '\''], "").contains("op:test")
}

/// The grants in a file or a document that was not read.
pub(crate) fn in_text(origin: &Origin) -> Vec<Spelled> {
    let found = find(origin.text()).into_iter();
    found.map(|(grant, places)| spelled(origin, grant, first_of(&places), places.len())).collect()
}

/// The same for what is left of a document. `point` finds where a word of it is written.
pub(crate) fn in_value(
    value: &Value,
    mut point: impl FnMut(&str) -> (Origin, Range<usize>),
) -> Vec<Spelled> {
    // Strings that hold files are searched as those files would be.
    let text = format!("{value:#}").replace("\\n", "\n").replace("\\\"", "\"");
    let place = |(grant, places): (Grant, Places)| {
        let (origin, span) = point(&text[first_of(&places)]);
        let mut spelled = spelled(&origin, grant, span, places.len());
        spelled.gap.identity += &label_of(value);
        Spelled { within: Some(label_of(value)), ..spelled }
    };
    find(&text).into_iter().map(place).collect()
}

fn first_of(places: &Places) -> Range<usize> {
    places.first().map_or(0..0, |(start, end)| *start..*end)
}

/// With one more of these `times`, a baseline no longer accepts it.
fn spelled(origin: &Origin, grant: Grant, span: Range<usize>, times: usize) -> Spelled {
    let cause = format!("this spells out {grant}, and is not read as RBAC");
    let problem = origin.standing_in_for(Value::Null, span).problem("", cause);
    let reach = match &grant {
        Grant::Binding(role) => Reach::Role(role.clone()),
        Grant::Rule(_) => Reach::of_text(origin),
    };
    let identity = format!("{grant} {times}");
    let gap = Gap { identity, reach, ..Gap::in_file(GapKind::UnreadGrant, problem) };
    Spelled { grant, gap, within: None }
}

impl Grant {
    /// Whether that shows without the repository's own roles.
    pub(crate) fn is_kubelet_access(&self) -> bool {
        match self {
            Self::Rule(_) => true,
            Self::Binding(role) => stock_exec_roles().any(|stock| stock == role),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(what) => f.write_str(what),
            Self::Binding(role) => write!(f, "a binding to {role}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_counts_and_a_mention_does_not() {
        for (text, expected) in [
            ("resources = [\"nodes\", \"nodes/proxy\"]", Some("nodes/proxy")),
            ("resources:\n  - nodes/proxy # for metrics\r\n", Some("nodes/proxy")),
            ("resources: [nodes/checkpoint]", Some("nodes/checkpoint")),
            (
                "kubectl create clusterrole a --resource=pods,nodes/proxy --verb=get",
                Some("nodes/proxy"),
            ),
            (
                "role_ref {\n  kind = \"ClusterRole\"\n  name = \"cluster-admin\"\n}",
                Some("cluster-admin"),
            ),
            (
                "kubectl create clusterrolebinding a --clusterrole cluster-admin --user b",
                Some("cluster-admin"),
            ),
            (
                "rule {\n api_groups = [\"*\"]\n resources = [\"*\"]\n verbs = [\"list\", \"get\"]\n}",
                Some("*"),
            ),
            ("- apiGroups:\n  - ''\n  resources:\n  - '*'\n  verbs:\n  - '*'", Some("*")),
            ("rule {\n api_groups = [\"apps\"]\n resources = [\"*\"]\n verbs = [\"get\"]\n}", None),
            ("actions = [\"s3:*\"]\nresources = [\"*\"]", None),
            ("# - nodes/proxy\n// \"nodes/proxy\"\na = 1 # [\"nodes/proxy\"]", None),
            ("{{/*\n- nodes/proxy\n*/}}", None),
            ("description = \"Never grant nodes/proxy to anyone\"", None),
            ("url: /api/v1/nodes/proxy", None),
            ("user: cluster-admin", None),
            ("kubectl create rolebinding a --clusterrole=cluster-admin", None),
            ("role_ref {\n kind = \"ClusterRole\"\n name = \"own\"\n}", Some("own")),
            (
                "k create clusterrolebinding a --clusterrole=cluster-admin || true",
                Some("cluster-admin"),
            ),
            ("oc adm policy add-cluster-role-to-user cluster-admin pat", Some("cluster-admin")),
            ("api_groups = [\"\"]\nresources = [\"pods\", \"*\"]\nverbs = [\"get\"]", Some("*")),
            ("kubectl auth can-i get \"nodes/proxy\"", None),
            ("- notContains:\n    content: nodes/proxy", None),
            ("condition: ka.target.resource in (a, \"nodes/proxy\")", None),
            ("a: 1 #was: nodes/proxy", None),
            ("- op: test\n  path: /a\n  value: nodes/proxy", None),
            (
                "- {op: test, path: /a, value: b}\n- {value: nodes/proxy, op: add}",
                Some("nodes/proxy"),
            ),
        ] {
            let first = find(text).values().next().map(|places| &text[first_of(places)]);
            assert_eq!(first, expected, "{text}");
        }
    }

    #[test]
    fn a_binding_to_any_stock_role_with_exec_counts() {
        assert!(stock_exec_roles().any(|role| role == "system:kubelet-api-admin"));
        for role in stock_exec_roles() {
            for text in [
                format!("role_ref {{\n kind = \"ClusterRole\"\n name = \"{role}\"\n}}"),
                format!("kubectl create clusterrolebinding a --clusterrole='{role}' --user b"),
                format!("clusterRole: {role}\n"),
            ] {
                assert_eq!(all_in(&text), [Grant::Binding(role.into())], "{text}");
            }
        }
    }
}
