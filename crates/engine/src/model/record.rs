//! The record of a narrowing, which is kept in the role's own annotations.
//!
//! CEL cannot parse JSON, but it can build text and compare it. So the two annotations that decide
//! what an undo does hold one rule a line, in a fixed form that the chart's restraint derives from
//! the very change that it is asked to admit. Everything else is in a third.
//!
//! Anyone who can write the role can write a record. A receipt tells which are the operator's.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{Display, EnumString};

use super::{
    amendment::{Amendment, Place, lines},
    claims::Claim,
    decode::{Invalid, Labels, Metadata, nullable, parse, string_map},
    former_holders::FormerHolders,
    managers::Managers,
    names::strong_digest,
    rule::Rule,
    source::Source,
};

pub(crate) const STAGE: &str = "kubeletaccess.io/narrowing";
const REMOVED: &str = "kubeletaccess.io/removed-rules";
const ADDED: &str = "kubeletaccess.io/added-rules";
const AMENDED: &str = "kubeletaccess.io/amended-rules";
pub(crate) const DETAILS: &str = "kubeletaccess.io/narrowing-details";
/// While a role has this, narrowing at admission lets its updates through. It is no part of the record.
pub(crate) const LIFTED: &str = "kubeletaccess.io/narrowing-lifted";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
pub(crate) enum Stage {
    Observing,
    Probation,
    Narrowed,
    Paused,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Record {
    pub stage: Option<Stage>,
    /// As the operator wrote them. The methods of these names take the amendment into account.
    pub removed: Vec<Rule>,
    pub added: Vec<Rule>,
    pub details: Details,
    pub amendment: Amendment,
}

/// Later releases may add fields, and must read these as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Details {
    pub since: DateTime<Utc>,
    /// The end of probation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<DateTime<Utc>>,
    /// How often in a row the role has been narrowed.
    pub rounds: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unverified: bool,
    /// Where each removed rule stood.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Place>,
    /// A digest of the holders that are being observed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub holders: String,
    /// Digests of the pods and workloads that were failing already.
    #[serde(rename = "ailing", skip_serializing_if = "Vec::is_empty")]
    pub already_failing: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    /// Digests of the crashes that came before. Without the list, clocks must tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_crashes: Option<Vec<String>>,
    /// Absent in a record of release 0.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_holders: Option<FormerHolders>,
    /// The role that was narrowed, which a copy of the record is not on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub role_uid: String,
    /// Makes the record impossible to guess from its receipt.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub nonce: String,
    /// A holder failed during probation, and there was no undo.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undo_withheld: bool,
}

impl Details {
    pub(crate) fn to_json(&self) -> String {
        json!(self).to_string()
    }
}

/// Identifies a record, down to the byte, on one particular role.
pub(crate) fn record_digest<'a>(
    role_uid: &'a str,
    annotation: impl Fn(&str) -> Option<&'a str>,
) -> String {
    let values = [STAGE, REMOVED, ADDED, DETAILS].map(|key| annotation(key).unwrap_or_default());
    strong_digest([role_uid].into_iter().chain(values))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Pause {
    ByUser,
    Failing(String),
    KeptComingBack,
}

impl Record {
    /// An annotation that cannot be read counts as absent, which leaves a record that does not fit.
    pub(crate) fn read(annotations: &Labels) -> Option<Self> {
        let text = |key| annotations.get(key).map(String::as_str);
        let rules = |key| -> Option<Vec<Rule>> {
            text(key)
                .unwrap_or_default()
                .lines()
                .map(|line| serde_json::from_str(line).ok())
                .collect()
        };
        [STAGE, REMOVED, ADDED, DETAILS].into_iter().find_map(text)?;
        let (removed, added) = rules(REMOVED).zip(rules(ADDED)).unwrap_or_default();
        let stage = text(STAGE).and_then(|stage| stage.parse().ok());
        let amendment = match text(AMENDED) {
            Some(text) if stage.is_some_and(|it| it != Stage::Paused) => {
                Amendment::read(text, &removed, &added)
            }
            _ => Amendment::None,
        };
        let details =
            text(DETAILS).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        Some(Self { stage, removed, added, details, amendment })
    }

    /// For a merge patch, in which `null` removes an annotation. The operator never writes an amendment.
    pub(crate) fn annotations(record: Option<&Self>) -> Value {
        let text = |rules: &[Rule]| (!rules.is_empty()).then(|| lines(rules));
        let mut annotations = json!({
            STAGE: record.and_then(|it| it.stage).map(|stage| stage.to_string()),
            REMOVED: record.and_then(|it| text(&it.removed)),
            ADDED: record.and_then(|it| text(&it.added)),
            DETAILS: record.map(|it| it.details.to_json()),
        });
        if record.is_none_or(|it| it.amendment == Amendment::None) {
            annotations[AMENDED] = Value::Null;
        }
        annotations
    }

    /// What an undo puts back. It is empty once the role's source has stopped asking for `nodes/proxy`.
    pub(crate) fn removed(&self) -> &[Rule] {
        if let Amendment::Sound { removed, .. } = &self.amendment { removed } else { &self.removed }
    }

    /// What an undo takes out.
    pub(crate) fn added(&self) -> &[Rule] {
        if let Amendment::Sound { added, .. } = &self.amendment { added } else { &self.added }
    }

    pub(crate) fn places(&self) -> &[Place] {
        if let Amendment::Sound { places, .. } = &self.amendment {
            places
        } else {
            &self.details.places
        }
    }

    /// Whether `rules` still show the edit that this records. Others may have widened, merged or
    /// split them since.
    pub(crate) fn fits(&self, rules: &[Rule]) -> bool {
        let has_proxy = rules.iter().any(Rule::names_proxy);
        let added_remain = self.added().iter().all(|added| {
            let remains = |resource| {
                rules.iter().any(|it| it.covers_scope_of(added) && it.resources.contains(resource))
            };
            added.is_fine_grained() && added.resources.iter().all(remains)
        });
        // Where nothing was added, the rules that lost nodes/proxy are the only trace of the edit.
        let hosts_remain = self.removed().iter().zip(self.places()).all(|(removed, place)| {
            place.resource.is_none() || rules.iter().any(|rule| rule.covers_scope_of(removed))
        });
        let is_well_formed =
            !self.removed.is_empty() && self.removed.iter().all(Rule::is_only_proxy);
        match self.stage {
            Some(Stage::Observing) => has_proxy && added_remain,
            Some(Stage::Probation | Stage::Narrowed) => {
                is_well_formed
                    && !has_proxy
                    && added_remain
                    && (hosts_remain || !self.added().is_empty())
            }
            Some(Stage::Paused) | None => self.removed.is_empty() && self.added.is_empty(),
        }
    }
}

/// Whether CEL, which does not escape, would write the rule's line the same way.
pub(crate) fn can_be_recorded(rule: &Rule) -> bool {
    let is_plain = |byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte);
    [&rule.api_groups, &rule.resource_names, &rule.verbs]
        .into_iter()
        .flatten()
        .all(|it| it.bytes().all(is_plain))
}

/// What it takes to edit a role. Kept only for those that name `nodes/proxy` or have a record.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EditableRole {
    pub uid: String,
    pub resource_version: String,
    pub rules: Vec<Rule>,
    pub record: Option<Record>,
    /// Empty without a record, or with a forged amendment.
    pub record_digest: String,
    pub managers: Managers,
    /// `None` without a record.
    pub source: Option<Source>,
    /// Whether `managedFields` still credits the rules to this program.
    pub holds_rules: bool,
    /// Whether it has the annotation [`LIFTED`].
    pub is_lifted: bool,
}

impl EditableRole {
    pub(crate) fn decode(
        json: &str,
        metadata: &Metadata,
        rules: &[Rule],
    ) -> Result<Option<Self>, Invalid> {
        #[derive(Deserialize)]
        struct Wire {
            metadata: Marks,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Marks {
            #[serde(deserialize_with = "nullable")]
            uid: String,
            #[serde(deserialize_with = "string_map")]
            annotations: Labels,
            #[serde(deserialize_with = "nullable")]
            managed_fields: Vec<Claim>,
        }
        let names_proxy = rules.iter().any(Rule::names_proxy);
        if !names_proxy && !json.contains(STAGE) {
            return Ok(None);
        }
        let Marks { uid, annotations, managed_fields } = parse::<Wire>(json)?.metadata;
        let record = Record::read(&annotations);
        let managers: Vec<_> = managed_fields.iter().map(|claim| &*claim.manager).collect();
        let digest = |_| record_digest(&uid, |key| annotations.get(key).map(String::as_str));
        let unforged = record.as_ref().filter(|record| record.amendment != Amendment::Forged);
        let record_digest = unforged.map(digest).unwrap_or_default();
        Ok((names_proxy || record.is_some()).then(|| Self {
            resource_version: metadata.resource_version.clone(),
            rules: rules.into(),
            managers: Managers::of(
                &metadata.labels,
                &annotations,
                &managers,
                &metadata.owner_references,
            ),
            source: record
                .is_some()
                .then(|| Source::of(&metadata.labels, &annotations, &managed_fields)),
            holds_rules: record.is_some() && managed_fields.iter().any(Claim::is_own_on_rules),
            is_lifted: annotations.contains_key(LIFTED),
            uid,
            record,
            record_digest,
        }))
    }

    pub(crate) fn names_proxy(&self) -> bool {
        self.rules.iter().any(Rule::names_proxy)
    }

    /// The record, if it still describes the role.
    pub(crate) fn fitting_record(&self) -> Option<&Record> {
        self.record.as_ref().filter(|record| record.fits(&self.rules))
    }

    pub(crate) fn stage(&self) -> Option<Stage> {
        self.fitting_record()?.stage
    }

    /// The record, if it fits and `nodes/proxy` is gone.
    pub(crate) fn narrowing_record(&self) -> Option<&Record> {
        self.fitting_record()
            .filter(|it| matches!(it.stage, Some(Stage::Probation | Stage::Narrowed)))
    }

    pub(crate) fn is_on_probation(&self) -> bool {
        self.stage() == Some(Stage::Probation)
    }

    /// The rules that an undo could put back at any moment. Any update may change the amendment, so it
    /// does not count.
    pub(crate) fn removed_on_probation(&self) -> &[Rule] {
        let record = self.fitting_record().filter(|it| it.stage == Some(Stage::Probation));
        record.map_or(&[], |record| &record.removed)
    }
}
