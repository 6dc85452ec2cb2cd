//! This program's claim on a role's rules, in `managedFields`.
//!
//! Whoever writes a role can nest an entry deeper than a JSON tree may be, so none is parsed whole.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::{RawValue, to_raw_value};

use super::decode::nullable;

/// The field manager under which this program writes.
pub const MANAGER: &str = "kubelet-access";

/// One entry of `managedFields`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Claim {
    #[serde(deserialize_with = "nullable")]
    pub manager: String,
    #[serde(deserialize_with = "nullable")]
    operation: String,
    #[serde(deserialize_with = "nullable")]
    fields_v1: BTreeMap<String, IgnoredAny>,
}

impl Claim {
    /// Helm 3 is the one installer that neither applies on the server nor keeps a last applied manifest.
    pub(crate) fn is_an_installers_on_rules(&self) -> bool {
        (self.operation == "Apply" || self.manager.starts_with("helm"))
            && self.fields_v1.contains_key("f:rules")
    }

    pub(crate) fn is_own_on_rules(&self) -> bool {
        self.manager == MANAGER && self.fields_v1.contains_key("f:rules")
    }
}

/// The merge patch that gives up this program's claim on the rules of the role in `json`, if it has
/// one. Until then, a server-side apply of the role fails with a conflict.
///
/// The entry itself stays. With none left, the next apply would find every field owned by
/// `before-first-apply`, and conflict all the same.
pub fn release_rules_in(json: &str) -> Option<Box<RawValue>> {
    type Fields = BTreeMap<String, Box<RawValue>>;
    #[derive(Serialize, Deserialize)]
    struct Role {
        metadata: Metadata,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        resource_version: Option<String>,
        managed_fields: Vec<Box<RawValue>>,
    }

    let mut role: Role = serde_json::from_str(json).ok()?;
    let own = role.metadata.managed_fields.iter_mut().find(|entry| {
        serde_json::from_str::<Claim>(entry.get()).is_ok_and(|claim| claim.is_own_on_rules())
    })?;
    let mut entry: Fields = serde_json::from_str(own.get()).ok()?;
    let mut claimed: Fields = serde_json::from_str(entry.get("fieldsV1")?.get()).ok()?;
    claimed.remove("f:rules");
    entry.insert("fieldsV1".into(), to_raw_value(&claimed).ok()?);
    *own = to_raw_value(&entry).ok()?;
    to_raw_value(&role).ok()
}
