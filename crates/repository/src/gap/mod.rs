//! Whatever could hold or change a grant, and was not read or understood.

mod footprint;
mod reach;

use std::fmt;

use kubelet_access_engine::digest;
use kubelet_access_manifests::{Position, Problem};
use serde::{Serialize, Serializer};
use serde_json::json;

pub use self::{
    footprint::{edits_the_role, reaching, withhold_edits},
    reach::{Reach, Scope},
};

/// Users' baselines and scripts hold these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum GapKind {
    /// A file that cannot be opened or parsed, or an object that is not valid.
    Unreadable,
    /// A cluster that did not answer, or not with its roles.
    Unreachable,
    /// An API server that does not go by RBAC.
    NotEnforced,
    /// An API server that failed when it was asked whether it does.
    NotChecked,
    /// A kind of object that the user may not list.
    Forbidden,
    /// A chart that is not in the repository.
    NotPulled,
    /// Helm or kustomize is missing, or has failed.
    RenderFailed,
    /// Something that is deployed in a way that is not followed.
    NotRendered,
    /// Text that makes a grant, in a language that is not read.
    UnreadGrant,
    /// A ClusterRoleBinding whose role is neither in the files nor stock.
    MissingRole,
    /// A link that leads out of the repository.
    LinkOut,
}

/// One thing that was not read or understood.
#[derive(Clone)]
pub struct Gap {
    /// What sort of thing it is.
    pub kind: GapKind,
    /// What was not read, such as a file or "HelmRelease obs/agent".
    pub name: String,
    /// The file and the line that show it, if any do.
    pub place: Option<(String, Option<Position>)>,
    /// A sentence that needs nothing but the place before it.
    pub cause: String,
    /// What tells it from other gaps of its kind and name. It holds nothing that changes by itself, such as a
    /// line number or another program's wording.
    pub identity: String,
    /// The context that it lies in, if one was asked for.
    pub context: Option<String>,
    /// The roles that it may bear on.
    pub reach: Reach,
    /// Whether a baseline lists it.
    pub is_accepted: bool,
}

impl GapKind {
    /// Whether the input itself is wrong, so that no verdict on it can be trusted.
    pub fn is_bad_input(self) -> bool {
        matches!(self, Self::Unreadable | Self::Unreachable | Self::NotEnforced)
    }
}

impl Gap {
    /// One that may reach any role.
    pub fn new(kind: GapKind, name: impl Into<String>, cause: impl ToString) -> Self {
        Self {
            kind,
            name: name.into(),
            place: None,
            cause: cause.to_string(),
            identity: String::new(),
            context: None,
            reach: Reach::Everything,
            is_accepted: false,
        }
    }

    /// One that is named after its file.
    pub(crate) fn in_file(kind: GapKind, Problem { file, position, cause, .. }: Problem) -> Self {
        let name = file.strip_prefix("./").unwrap_or(&file).to_owned();
        Self {
            place: Some((file, position)),
            identity: cause.clone(),
            ..Self::new(kind, name, cause)
        }
    }

    /// For bad input in a file.
    pub fn unreadable(problem: Problem) -> Self {
        Self::in_file(GapKind::Unreadable, problem)
    }

    /// What a baseline knows it by.
    pub fn id(&self) -> String {
        format!("{:016x}", digest([&self.kind.to_string(), &self.name, &self.identity]))
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some((file, position)) => Problem::new(file, *position, &self.cause).fmt(f),
            None => f.write_str(&self.cause),
        }
    }
}

impl Serialize for Gap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (file, position) = self.place.clone().unzip();
        let mut fields = json!({
            "id": self.id(),
            "kind": self.kind.to_string(),
            "name": self.name,
            "message": self.to_string(),
            "file": file,
            "line": position.flatten().map(|position| position.line),
            "context": self.context,
            "mayReach": self.reach.to_string(),
        });
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        fields.serialize(serializer)
    }
}
