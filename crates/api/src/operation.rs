//! One step of a JSON patch, as in a recommendation's `patch`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An operation of RFC 6902. Each `path` is a JSON pointer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
#[allow(missing_docs, reason = "the fields are those of the RFC")]
pub enum Operation {
    /// Fails the patch unless the value is there.
    Test { path: String, value: Value },
    /// Sets a key, or with a path that ends in `/-` appends to a list.
    Add { path: String, value: Value },
    /// Changes a value that is there.
    Replace { path: String, value: Value },
    /// Takes out a key or an item.
    Remove { path: String },
}

/// The JSON pointer to a key or an index within what `parent` points to.
pub fn pointer(parent: &str, step: impl ToString) -> String {
    format!("{parent}/{}", step.to_string().replace('~', "~0").replace('/', "~1"))
}
