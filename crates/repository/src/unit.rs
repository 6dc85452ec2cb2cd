//! What one file or one rendering holds.

use std::path::PathBuf;

use kubelet_access_engine::{Object, Resource};
use kubelet_access_manifests::Manifest;
use serde_json::Value;

use crate::{gap::Gap, grants::Spelled, provenance::Provenance};

#[derive(Default)]
pub(crate) struct Unit {
    /// Its own objects, and then those of each object that carries others. Two such may be meant for
    /// different clusters.
    pub parts: Vec<Part>,
    /// HelmReleases, Applications and the like.
    pub deployers: Vec<Manifest>,
    /// Where their charts come from.
    pub chart_sources: Vec<Value>,
    /// The files that a rendering was made from.
    pub inputs: Vec<PathBuf>,
    /// Those of them that become the content of a Secret, past any links.
    pub secret_files: Vec<PathBuf>,
    pub remarks: Remarks,
    /// Whether it holds anything, understood or not.
    pub holds_something: bool,
}

impl Unit {
    pub(crate) fn of_gap(gap: Gap) -> Self {
        let remarks = Remarks { gaps: vec![gap], ..Remarks::default() };
        Self { remarks, holds_something: true, ..Self::default() }
    }
}

#[derive(Default)]
pub(crate) struct Part {
    /// The object that carries these, such as "Template monitoring".
    pub carrier: Option<String>,
    pub items: Vec<Item>,
    pub resources: Vec<Resource>,
}

pub(crate) struct Item {
    pub object: Object,
    pub provenance: Provenance,
}

/// What there is to say, if the unit turns out to be judged at all.
#[derive(Clone, Default)]
pub(crate) struct Remarks {
    pub gaps: Vec<Gap>,
    /// Each a gap, unless what it lies within gets rendered.
    pub spelled: Vec<Spelled>,
    pub warnings: Vec<Remark>,
    pub notes: Vec<Remark>,
}

/// A word for its sort, by which repeats can be folded, and its message.
pub type Remark = (&'static str, String);

/// For a variable that stands where a grant could.
pub(crate) fn unfilled(placeholder: &str) -> String {
    format!(
        "{placeholder} is a placeholder that was never filled in: scan the file once it is, or --exclude it"
    )
}
