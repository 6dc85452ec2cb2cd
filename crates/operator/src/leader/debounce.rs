//! Holds reports back during a burst of changes, so that each is written once and not step by step.

use std::time::Duration;

use tokio::time::Instant;

/// A hundred changes at once are no burst, and neither are 25 a second.
const AT_ONCE: u32 = 100;
const INTERVAL: Duration = Duration::from_millis(40);
/// The most that a burst outlasts its last change.
const TAIL: Duration = Duration::from_secs(1);
const LONGEST_HOLD: Duration = Duration::from_secs(10);

/// A leaky bucket of changes. A burst lasts for as long as it overflows.
pub(crate) struct Debounce {
    empty_at: Instant,
}

impl Debounce {
    pub(crate) fn new(now: Instant) -> Self {
        Self { empty_at: now }
    }

    pub(crate) fn count(&mut self, changes: u32, now: Instant) {
        let brim = now + INTERVAL * AT_ONCE + TAIL;
        self.empty_at = (self.empty_at.max(now) + INTERVAL * changes).min(brim);
    }

    /// When a report that is `due` may be written, unless more changes come.
    pub(crate) fn release(&self, due: Instant) -> Instant {
        let overflow = self.empty_at.saturating_duration_since(due + INTERVAL * AT_ONCE);
        due + overflow.min(LONGEST_HOLD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often one report is written while `changes` come `apart`, and the longest that it waits.
    fn writes(changes: u32, apart: Duration) -> (u32, Duration) {
        let start = Instant::now();
        let (mut debounce, mut due) = (Debounce::new(start), None);
        let mut waits = Vec::new();
        for now in (0..changes).map(|change| start + apart * change) {
            let written = due.take_if(|due| debounce.release(*due) <= now);
            waits.extend(written.map(|due| debounce.release(due) - due));
            debounce.count(1, now);
            due.get_or_insert(now);
        }
        waits.extend(due.map(|due| debounce.release(due) - due));
        (waits.len() as u32, waits.into_iter().max().unwrap())
    }

    #[test]
    fn changes_at_an_ordinary_pace_never_wait() {
        assert_eq!(writes(AT_ONCE, Duration::ZERO), (AT_ONCE, Duration::ZERO));
        assert_eq!(writes(5000, INTERVAL), (5000, Duration::ZERO));
    }

    #[test]
    fn a_burst_is_written_once_in_ten_seconds() {
        for (millis, most_writes) in [(1, 105), (5, 120), (20, 215)] {
            let (count, wait) = writes(5000, Duration::from_millis(millis));
            assert!(count <= most_writes && wait <= LONGEST_HOLD, "{millis}: {count}, {wait:?}");
        }
        assert_eq!(writes(50_000, Duration::from_millis(1)).1, LONGEST_HOLD);
    }

    #[test]
    fn a_burst_of_any_size_is_over_a_second_after_its_last_change() {
        let now = Instant::now();
        let mut debounce = Debounce::new(now);
        debounce.count(u32::MAX, now);
        assert_eq!(debounce.release(now), now + TAIL);
    }

    #[test]
    fn whoever_waits_for_each_report_waits_no_longer_than_the_interval() {
        let mut now = Instant::now();
        let mut debounce = Debounce::new(now);
        for _ in 0..5000 {
            debounce.count(1, now);
            assert!(debounce.release(now) <= now + INTERVAL);
            now = debounce.release(now);
        }
    }
}
