//! Why something was not rendered, or a part of it.

use crate::gap::{Gap, GapKind, Reach};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Omission {
    pub kind: GapKind,
    pub why: String,
}

impl Omission {
    pub(crate) fn not_pulled() -> Self {
        let why = "charts from elsewhere are only fetched with --pull-charts".into();
        Self { kind: GapKind::NotPulled, why }
    }

    pub(super) fn failure(why: impl Into<String>) -> Self {
        Self { kind: GapKind::RenderFailed, why: why.into() }
    }

    pub(super) fn of_a_part(self, part: impl std::fmt::Display) -> Self {
        Self { why: format!("{part} is left out: {}", self.why), ..self }
    }

    pub(crate) fn into_gap(self, name: &str, is_partial: bool, reach: Reach) -> Gap {
        let how = if is_partial { "rendered only in part" } else { "not rendered" };
        let gap = Gap::new(self.kind, name, format!("{name} is {how}: {}", self.why));
        // A renderer's wording changes with its version.
        let identity = if self.kind == GapKind::RenderFailed { String::new() } else { self.why };
        Gap { identity, reach, ..gap }
    }
}

impl<Why: Into<String>> From<Why> for Omission {
    fn from(why: Why) -> Self {
        Self { kind: GapKind::NotRendered, why: why.into() }
    }
}
