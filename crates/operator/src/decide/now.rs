//! The time, as an argument.

use chrono::{DateTime, Utc};
use tokio::time::Instant;

/// One moment by both clocks. Records hold the time of day, and waits must survive its being set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub time: DateTime<Utc>,
    pub instant: Instant,
}

impl Now {
    pub(crate) fn read() -> Self {
        Self { time: Utc::now(), instant: Instant::now() }
    }

    /// A time that has passed is now.
    pub(crate) fn instant_of(self, time: DateTime<Utc>) -> Instant {
        self.instant + (time - self.time).to_std().unwrap_or_default()
    }
}
