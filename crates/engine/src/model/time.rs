//! The one place where the project's times become Kubernetes' times.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};

/// As a policy would state it, such as 168h or 1h30m.
pub(crate) fn duration(length: TimeDelta) -> String {
    let parts = [
        (length.num_hours(), 'h'),
        (length.num_minutes() % 60, 'm'),
        (length.num_seconds() % 60, 's'),
    ];
    let text = String::from_iter(
        parts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, unit)| format!("{number}{unit}")),
    );
    if text.is_empty() { "0s".into() } else { text }
}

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

/// A time as messages and reports show it, to the second.
pub fn rfc3339(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
