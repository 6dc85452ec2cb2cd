//! What one RBAC rule grants on the kubelet.

use kubelet_access_api::{Subresource, is_subdomain};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{
    decode::{Invalid, require, strings},
    text::{list, mention},
};

pub(crate) const PROXY: &str = "nodes/proxy";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Rule {
    #[serde(deserialize_with = "strings", skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(deserialize_with = "strings", skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(deserialize_with = "strings", skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs")]
    #[serde(deserialize_with = "strings", skip_serializing_if = "Vec::is_empty")]
    pub non_resource_urls: Vec<String>,
    #[serde(deserialize_with = "strings")]
    pub verbs: Vec<String>,
}

/// One subresource, as one rule grants it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grant<'a> {
    pub subresource: Subresource,
    pub verbs: Vec<&'static str>,
    /// Empty for every node.
    pub nodes: Vec<&'a str>,
}

impl Grant<'_> {
    pub(crate) fn execs_via(&self, verb: &str) -> bool {
        self.subresource == Subresource::Proxy && self.verbs.contains(&verb)
    }

    pub(crate) fn can_exec(&self) -> bool {
        self.execs_via("get") || self.execs_via("create")
    }
}

/// The verbs that get something served. A kubelet derives the verb from the HTTP method, so it
/// never asks for `list` or `watch`, and several of its handlers answer any method.
pub(crate) fn served_verbs(subresource: Subresource) -> &'static [&'static str] {
    use Subresource::{Checkpoint, Configz, Healthz, Log, Metrics, Pods, Proxy, Stats, Statusz};
    match subresource {
        Proxy | Metrics | Healthz | Configz | Statusz => {
            &["get", "create", "update", "patch", "delete"]
        }
        Stats => &["get", "create"],
        Log | Pods => &["get"],
        Checkpoint => &["create"],
    }
}

pub(crate) fn is_core_group(group: &str) -> bool {
    matches!(group, "" | "*")
}

pub(crate) fn resource_matches(resource: &str, subresource: Subresource) -> bool {
    resource == "*"
        || resource.split_once('/').is_some_and(|(parent, child)| {
            matches!(parent, "nodes" | "*") && child.parse() == Ok(subresource)
        })
}

/// Through the API server a node may be addressed as `NAME:PORT` or `SCHEME:NAME:PORT`, and RBAC
/// compares that text.
fn can_address_a_node(name: &str, subresource: Subresource) -> bool {
    match name.split(':').collect::<Vec<_>>()[..] {
        [node] => is_subdomain(node),
        [node, port] | ["" | "http" | "https", node, port] => {
            subresource == Subresource::Proxy
                && is_subdomain(node)
                && port.bytes().all(|byte| byte.is_ascii_digit())
        }
        _ => false,
    }
}

/// What a resource was meant to name, where it looks like kubelet access.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meant {
    Exactly(Subresource),
    Misspelt(Subresource),
    AllSubresources,
    Spec,
}

fn meant(resource: &str) -> Option<Meant> {
    let (parent, child) = resource.split_once('/')?;
    if !["nodes", "node"].iter().any(|name| parent.trim().eq_ignore_ascii_case(name)) {
        return None;
    }
    let lowercase = child.trim().to_ascii_lowercase();
    let subresource = match lowercase.split('/').next()? {
        "*" => return Some(Meant::AllSubresources),
        "spec" => return Some(Meant::Spec),
        "logs" => Subresource::Log,
        name => name.parse().ok()?,
    };
    let exact = resource_matches(resource, subresource);
    Some(if exact { Meant::Exactly(subresource) } else { Meant::Misspelt(subresource) })
}

impl Rule {
    pub(crate) fn validate(&self, index: usize) -> Result<(), Invalid> {
        let check = |list: &[String], field: &str| {
            require(!list.is_empty(), format_args!("rules[{index}].{field}"), "is missing or empty")
        };
        check(&self.verbs, "verbs")?;
        if self.non_resource_urls.is_empty() {
            check(&self.api_groups, "apiGroups")?;
            check(&self.resources, "resources")?;
        }
        Ok(())
    }

    pub(crate) fn is_relevant(&self) -> bool {
        self.named_resources().next().is_some() || self.grants().next().is_some()
    }

    /// The resources that spell out kubelet access, rightly or wrongly. Wildcards do not.
    pub(crate) fn named_resources(&self) -> impl Iterator<Item = &str> {
        self.resources.iter().map(String::as_str).filter(|resource| meant(resource).is_some())
    }

    pub(crate) fn grants(&self) -> impl Iterator<Item = Grant<'_>> {
        Subresource::VARIANTS.iter().filter_map(|subresource| self.grant(*subresource))
    }

    /// Group, resource, verb and name must all match in this one rule, as in the authorizer.
    pub(crate) fn grant(&self, subresource: Subresource) -> Option<Grant<'_>> {
        if !self.has_core_group()
            || !self.resources.iter().any(|r| resource_matches(r, subresource))
        {
            return None;
        }
        let verbs = self.served_verbs(subresource);
        let names = self.resource_names.iter().map(String::as_str);
        let nodes: Vec<_> = names.filter(|name| can_address_a_node(name, subresource)).collect();
        let reaches_a_node = self.resource_names.is_empty() || !nodes.is_empty();
        (!verbs.is_empty() && reaches_a_node).then_some(Grant { subresource, verbs, nodes })
    }

    /// Whether the rule spells the subresource out, rather than reaching it only by a wildcard.
    pub(crate) fn names(&self, subresource: Subresource) -> bool {
        self.resources.iter().any(|resource| meant(resource) == Some(Meant::Exactly(subresource)))
    }

    /// Whether narrowing takes `nodes/proxy` out of this rule.
    pub(crate) fn names_proxy(&self) -> bool {
        self.has_core_group() && self.resources.iter().any(|resource| resource == PROXY)
    }

    pub(crate) fn is_only_proxy(&self) -> bool {
        self.has_core_group() && self.resources == [PROXY] && self.non_resource_urls.is_empty()
    }

    /// Whether it has the shape of the rules that narrowing adds.
    pub(crate) fn is_fine_grained(&self) -> bool {
        let is_fine = |resource: &String| matches!(meant(resource), Some(Meant::Exactly(it)) if it != Subresource::Proxy);
        self.api_groups == [""] && self.verbs == ["get"] && self.resources.iter().all(is_fine)
    }

    /// Whether the two differ in nothing but their resources.
    pub(crate) fn has_scope_of(&self, other: &Self) -> bool {
        (&self.api_groups, &self.resource_names, &self.verbs)
            == (&other.api_groups, &other.resource_names, &other.verbs)
    }

    /// Whether it reaches every group, verb and name that `other` does.
    pub(crate) fn covers_scope_of(&self, other: &Self) -> bool {
        let has_group = |group| self.api_groups.iter().any(|it| it == "*" || it == group);
        let has_names = !other.resource_names.is_empty()
            && other.resource_names.iter().all(|name| self.resource_names.contains(name));
        other.api_groups.iter().all(has_group)
            && other.verbs.iter().all(|verb| self.has_verb(verb))
            && (self.resource_names.is_empty() || has_names)
    }

    /// Why resources that look like kubelet access grant none. A subresource that the role grants
    /// in another rule is not worth a remark.
    pub(crate) fn vain_reasons(&self, is_granted: impl Fn(Subresource) -> bool) -> Vec<String> {
        let reason = |resource: &String| {
            let cause = match meant(resource)? {
                Meant::Exactly(subresource) if is_granted(subresource) => return None,
                Meant::Exactly(subresource) => self.mismatch(subresource),
                Meant::Misspelt(subresource) => format!("the exact name is nodes/{subresource}"),
                Meant::AllSubresources => "RBAC has no wildcard for a subresource".into(),
                Meant::Spec => "the kubelet no longer has that endpoint".into(),
            };
            Some(format!("{} grants nothing: {cause}", mention(resource)))
        };
        self.resources.iter().filter_map(reason).collect()
    }

    fn mismatch(&self, subresource: Subresource) -> String {
        if !self.has_core_group() {
            format!("nodes are in the API group \"\", not in {}", list(&self.api_groups, 3))
        } else if self.served_verbs(subresource).is_empty() {
            let usual = if subresource == Subresource::Checkpoint { "create" } else { "get" };
            format!("it is used with the verb {usual}, not {}", list(&self.verbs, 5))
        } else {
            let names = self.resource_names.iter().map(|name| format!("\"{name}\""));
            format!("resourceNames are literal, and no Node can be called {}", list(names, 3))
        }
    }

    fn has_core_group(&self) -> bool {
        self.api_groups.iter().any(|group| is_core_group(group))
    }

    pub(crate) fn has_resource(&self, resource: &str) -> bool {
        let subresource = resource.split_once('/').map(|(_, subresource)| subresource);
        self.resources.iter().any(|stated| {
            stated == "*"
                || stated == resource
                || subresource.is_some() && stated.strip_prefix("*/") == subresource
        })
    }

    pub(crate) fn has_verb(&self, verb: &str) -> bool {
        self.verbs.iter().any(|stated| stated == "*" || stated == verb)
    }

    fn served_verbs(&self, subresource: Subresource) -> Vec<&'static str> {
        served_verbs(subresource).iter().copied().filter(|verb| self.has_verb(verb)).collect()
    }
}
