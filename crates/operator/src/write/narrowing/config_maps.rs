//! Reads the ConfigMaps that holders mount. To watch them would take the right to list them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kubelet_access_engine::{Index, Key, Kind};
use tokio::time::Instant;

use super::requests::Requests;
use crate::client::failure::Failure;

pub(super) const MAX_AGE: Duration = Duration::from_secs(30);
const MOST_FOR_A_ROLE: usize = 256;

/// When each ConfigMap in the index was read.
#[derive(Default)]
pub(super) struct ConfigMaps(BTreeMap<Key, Instant>);

impl ConfigMaps {
    /// Returns whether the index may have changed.
    pub(super) fn forget_unused(&mut self, index: &mut Index, now: Instant) -> bool {
        let known = self.0.len();
        self.0.retain(|_, read| now - *read < 4 * MAX_AGE);
        let has_changed = self.0.len() < known;
        if has_changed {
            index.retain(Kind::ConfigMap, |key| self.0.contains_key(key));
        }
        has_changed
    }

    /// Reads those that are `max_age` old or more. Returns whether the index may have changed.
    pub(super) async fn refresh(
        &mut self,
        api: &impl Requests,
        index: &mut Index,
        wanted: &BTreeSet<Key>,
        max_age: Duration,
        now: Instant,
    ) -> Result<bool, Failure> {
        let mut has_changed = false;
        for key in wanted.iter().take(MOST_FOR_A_ROLE) {
            if self.0.get(key).is_some_and(|read| now - *read < max_age) {
                continue;
            }
            match api.config_map(key).await {
                Ok(Some(object)) => index.insert(object),
                Err(failure) if !failure.is_forbidden() => return Err(failure),
                _ => index.remove(key.clone()),
            }
            self.0.insert(key.clone(), now);
            has_changed = true;
        }
        Ok(has_changed)
    }
}
