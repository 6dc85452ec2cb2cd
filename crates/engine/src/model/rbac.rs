//! Roles and bindings.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use kubelet_access_api::{RoleKind, Subject, SubjectKind, Subresource};
use serde::Deserialize;

use super::{
    decode::{Invalid, Labels, Metadata, nullable, parse, require},
    powers::Powers,
    record::EditableRole,
    rule::Rule,
    subject::canonical,
};

/// A ClusterRole or a Role.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Role {
    pub labels: Labels,
    /// Not empty for an aggregate.
    pub selectors: Vec<Selector>,
    /// The rules that grant or name kubelet access, each with its position among all the rules.
    pub rules: Vec<(usize, Rule)>,
    pub has_any_rule: bool,
    /// The index keeps these apart, since far more roles have some than reach the kubelet.
    pub powers: Powers,
    /// Whether it was read from a cluster, so that an aggregate's rules are already filled in.
    pub is_stored: bool,
    pub editable: Option<Box<EditableRole>>,
}

impl Role {
    pub(crate) fn decode(json: &str, metadata: Metadata) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire {
            #[serde(default, deserialize_with = "nullable")]
            rules: Vec<Rule>,
            aggregation_rule: Option<Aggregation>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Aggregation {
            #[serde(default, deserialize_with = "nullable")]
            cluster_role_selectors: Vec<Option<LabelSelector>>,
        }

        let Wire { rules, aggregation_rule } = parse(json)?;
        for (index, rule) in rules.iter().enumerate() {
            rule.validate(index)?;
        }
        let is_aggregate = aggregation_rule.is_some();
        let field = "aggregationRule.clusterRoleSelectors";
        let selectors = aggregation_rule.map(|rule| rule.cluster_role_selectors);
        require(selectors.as_ref().is_none_or(|all| !all.is_empty()), field, "is empty")?;
        let selectors = selectors.into_iter().flatten().enumerate().map(|(index, selector)| {
            Selector::try_from(selector.unwrap_or_default())
                .map_err(|error| Invalid::new(format!("{field}[{index}]"), error.to_string()))
        });
        // A rule in an aggregate is a copy, and its source is the one to edit.
        let editable = EditableRole::decode(json, &metadata, &rules)?.filter(|_| !is_aggregate);
        Ok(Self {
            editable: editable.map(Box::new),
            labels: metadata.labels,
            selectors: selectors.collect::<Result<_, _>>()?,
            has_any_rule: !rules.is_empty(),
            powers: Powers::of(&rules),
            rules: rules.into_iter().enumerate().filter(|(_, rule)| rule.is_relevant()).collect(),
            is_stored: !metadata.resource_version.is_empty(),
        })
    }

    /// Whether there may be something to report or to do.
    pub(crate) fn is_notable(&self) -> bool {
        !self.rules.is_empty() || self.editable.is_some()
    }

    pub(crate) fn is_on_probation(&self) -> bool {
        self.editable.as_ref().is_some_and(|role| role.is_on_probation())
    }

    pub(crate) fn is_narrowed(&self) -> bool {
        self.editable.as_ref().is_some_and(|role| role.narrowing_record().is_some())
    }

    pub(crate) fn is_aggregate(&self) -> bool {
        !self.selectors.is_empty()
    }

    pub(crate) fn selects(&self, other: &Self) -> bool {
        self.selectors.iter().any(|selector| selector.matches(&other.labels))
    }

    pub(crate) fn grants(&self, subresource: Subresource) -> bool {
        self.rules.iter().any(|(_, rule)| rule.grant(subresource).is_some())
    }

    pub(crate) fn grants_anything(&self) -> bool {
        self.rules.iter().any(|(_, rule)| rule.grants().next().is_some())
    }
}

/// A ClusterRole's name, or `NAMESPACE/NAME` for a Role. No role's name holds a slash.
pub(crate) fn role_id(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") }
}

/// A ClusterRoleBinding or a RoleBinding.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binding {
    /// See [`role_id`].
    pub role: Arc<str>,
    pub subjects: Box<[Subject]>,
    /// Its `resourceVersion`, or 0 in a file.
    pub version: u64,
}

impl Binding {
    /// `namespace` is empty for a ClusterRoleBinding.
    pub(crate) fn decode(json: &str, namespace: &str, version: u64) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire {
            role_ref: Reference<RoleKind>,
            #[serde(default, deserialize_with = "nullable")]
            subjects: Vec<Reference<SubjectKind>>,
        }
        #[derive(Deserialize)]
        struct Reference<K> {
            kind: K,
            #[serde(default, deserialize_with = "nullable")]
            namespace: String,
            #[serde(default, deserialize_with = "nullable")]
            name: String,
        }

        let Wire { role_ref, subjects } = parse(json)?;
        require(!role_ref.name.is_empty(), "roleRef.name", "is missing")?;
        require(
            role_ref.kind == RoleKind::ClusterRole || !namespace.is_empty(),
            "roleRef.kind",
            "a ClusterRoleBinding can only bind a ClusterRole",
        )?;
        let subjects = subjects.into_iter().enumerate().map(|(index, subject)| {
            require(
                !subject.name.is_empty(),
                format_args!("subjects[{index}].name"),
                "is missing",
            )?;
            let namespace = (subject.kind == SubjectKind::ServiceAccount).then(|| {
                if subject.namespace.is_empty() { namespace.into() } else { subject.namespace }
            });
            require(
                namespace.as_deref() != Some(""),
                format_args!("subjects[{index}].namespace"),
                "is missing: a ClusterRoleBinding must give a ServiceAccount's namespace",
            )?;
            Ok(canonical(Subject { kind: subject.kind, namespace, name: subject.name }))
        });
        let mut subjects = subjects.collect::<Result<Vec<_>, Invalid>>()?;
        subjects.sort();
        subjects.dedup();
        let scope = if role_ref.kind == RoleKind::Role { namespace } else { "" };
        Ok(Self { role: role_id(scope, &role_ref.name).into(), subjects: subjects.into(), version })
    }
}
