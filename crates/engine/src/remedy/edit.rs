//! What takes the place of `nodes/proxy`, and how that is undone.

use std::collections::BTreeSet;

use chrono::{DateTime, SubsecRound, Utc};
use kubelet_access_api::Subresource;
use serde_json::{Value, json};

use crate::model::{
    amendment::Place,
    decode::Invalid,
    kind::Kind,
    object::{Body, Object},
    record::{Details, EditableRole, LIFTED, Pause, Record, Stage},
    rule::{PROXY, Rule},
};

/// The fewest rules that give `grant` on the nodes where `rules` let `nodes/proxy` be read.
pub(crate) fn replacement(rules: &[Rule], grant: &BTreeSet<Subresource>) -> Vec<Rule> {
    let readable = rules.iter().filter(|rule| rule.names_proxy() && rule.has_verb("get"));
    let readable = readable.filter(|rule| rule.grant(Subresource::Proxy).is_some());
    let mut scopes: BTreeSet<_> = readable.map(|rule| &*rule.resource_names).collect();
    if scopes.contains(&[][..]) {
        scopes = BTreeSet::from([&[][..]]);
    }
    let rule_for = |names: &[String]| {
        let covers = |rule: &&Rule| {
            rule.resource_names.is_empty()
                || !names.is_empty() && names.iter().all(|name| rule.resource_names.contains(name))
        };
        let is_missing = |subresource: &&Subresource| {
            let mut grants = rules.iter().filter(covers).filter_map(|it| it.grant(**subresource));
            !grants.any(|grant| grant.verbs.contains(&"get"))
        };
        Rule {
            api_groups: vec![String::new()],
            resources: grant.iter().filter(is_missing).map(|it| format!("nodes/{it}")).collect(),
            resource_names: names.into(),
            verbs: vec!["get".into()],
            ..Default::default()
        }
    };
    scopes.into_iter().map(rule_for).filter(|rule| !rule.resources.is_empty()).collect()
}

/// Puts back what `record` removed, and takes out the rules that it added and nobody has touched.
pub(crate) fn undo(rules: &[Rule], record: &Record) -> Vec<Rule> {
    let mut rules: Vec<_> =
        rules.iter().filter(|it| !record.added().contains(it)).cloned().collect();
    for (index, removed) in record.removed().iter().enumerate() {
        let fallback = Place { rule: usize::MAX, resource: None };
        let Place { rule, resource } = record.places().get(index).copied().unwrap_or(fallback);
        let can_host = |it: &Rule| it.has_scope_of(removed) && !it.names_proxy();
        let host = rules.get(rule).is_some_and(can_host).then_some(rule);
        match host.or(rules.iter().position(can_host)).zip(resource) {
            Some((host, position)) => {
                let resources = &mut rules[host].resources;
                resources.insert(position.min(resources.len()), PROXY.into());
            }
            None => rules.insert(rule.min(rules.len()), removed.clone()),
        }
    }
    rules
}

impl EditableRole {
    /// A merge patch that sets the record, and the rules with it, only on the version that was read.
    pub(crate) fn patch(&self, rules: Option<Vec<Rule>>, record: Option<&Record>) -> Value {
        let mut annotations = Record::annotations(record);
        // Only the end of probation leaves the reasons for a lift as they were.
        if self.is_lifted && record.is_none_or(|it| it.stage != Some(Stage::Narrowed)) {
            annotations[LIFTED] = Value::Null;
        }
        let mut patch = json!({"metadata": {"resourceVersion": self.resource_version, "annotations": annotations}});
        if let Some(rules) = rules.filter(|rules| *rules != self.rules) {
            patch["rules"] = json!(rules);
        }
        patch
    }

    /// Undoes what the record tells of, if it fits, and pauses narrowing.
    pub(crate) fn pause(&self, why: Pause, now: DateTime<Utc>) -> Value {
        let details =
            Details { since: now.trunc_subsecs(0), pause: Some(why), ..Default::default() };
        let paused = Record { stage: Some(Stage::Paused), details, ..Default::default() };
        self.patch(self.fitting_record().map(|record| undo(&self.rules, record)), Some(&paused))
    }
}

/// What `restore` has to do to a role. Each patch is a merge patch.
#[derive(Debug, PartialEq)]
pub enum Restoration {
    /// The patch puts back what was removed, takes out what was added, and pauses narrowing.
    Undo(Value),
    /// `nodes/proxy` is back already, or the role's source has stopped asking for it, so the patch only pauses narrowing.
    Pause(Value),
    /// The role has changed beyond its record, which the patch drops.
    Drop(Value),
    /// Narrowing is already paused for the role, so there is nothing to undo.
    AlreadyPaused,
    /// The role has no record of a narrowing, so there is nothing to undo.
    NoRecord,
}

/// Works out how to undo the narrowing of the ClusterRole in `json`.
pub fn restore(json: &str, now: DateTime<Utc>) -> Result<Restoration, Invalid> {
    let Body::Role(role) = Object::decode(Kind::ClusterRole, json, "")?.body else {
        return Ok(Restoration::NoRecord);
    };
    let Some(role) = role.editable.filter(|role| role.record.is_some()) else {
        return Ok(Restoration::NoRecord);
    };
    let patch = role.pause(Pause::ByUser, now);
    Ok(match role.stage() {
        Some(Stage::Paused) => Restoration::AlreadyPaused,
        Some(_)
            if role
                .narrowing_record()
                .is_some_and(|it| it.removed().is_empty() && it.added().is_empty()) =>
        {
            Restoration::Pause(patch)
        }
        Some(_) => Restoration::Undo(patch),
        None if role.names_proxy() => Restoration::Pause(patch),
        None => Restoration::Drop(role.patch(None, None)),
    })
}
