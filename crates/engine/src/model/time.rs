//! The one place where the project's times become Kubernetes' times.

use chrono::{DateTime, SecondsFormat, Utc};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};

/// A status condition that became so at `now`, in whole seconds as Kubernetes stores them.
pub fn condition(
    kind: &str,
    holds: bool,
    reason: impl ToString,
    message: impl ToString,
    now: DateTime<Utc>,
) -> Condition {
    Condition {
        type_: kind.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: reason.to_string(),
        message: message.to_string(),
        last_transition_time: Time(Timestamp::from_second(now.timestamp()).unwrap_or_default()),
        observed_generation: None,
    }
}

pub(crate) fn rfc3339(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
