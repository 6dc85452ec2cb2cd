//! Tells narrowing at admission which roles to leave alone.
//!
//! The admission policy can read nothing but the role that is being written. So the operator marks a role
//! for as long as policy lets `nodes/proxy` come back to it.

use serde_json::json;

use super::step::{Step, StepKind};
use crate::{
    model::record::{EditableRole, LIFTED, Stage},
    verdict::case::Case,
};

/// The write that sets or removes the mark, if it is not as it should be.
pub(super) fn lift(case: &Case<'_>, role: &EditableRole, is_suspended: bool) -> Option<Step> {
    if !role.is_lifted && !case.index.narrows_at_admission {
        return None;
    }
    let is_wanted = match role.narrowing_record() {
        Some(record) => is_suspended || case.would_except_every_holder(&record.removed),
        None => is_suspended && role.stage() == Some(Stage::Observing),
    };
    let kind = match (role.is_lifted, is_wanted) {
        (false, true) => StepKind::Lift,
        (true, false) => StepKind::EndLift,
        _ => return None,
    };
    let annotations = json!({LIFTED: is_wanted.then_some("true")});
    let patch =
        json!({"metadata": {"resourceVersion": role.resource_version, "annotations": annotations}});
    Some(Step::new(kind, patch, case.now))
}
