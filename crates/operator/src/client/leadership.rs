//! Whether this replica may write right now. The election sets it, and every write asks.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::Instant;

#[derive(Clone, Default)]
pub(crate) struct Leadership(Arc<Mutex<Hold>>);

#[derive(Default)]
struct Hold {
    term: u64,
    until: Option<Instant>,
}

impl Leadership {
    /// A number that changes whenever the lead has been lost in between.
    pub(crate) fn term(&self) -> Option<u64> {
        let hold = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        hold.until.filter(|until| Instant::now() < *until).map(|_| hold.term)
    }

    pub(crate) fn is_held(&self) -> bool {
        self.term().is_some()
    }

    pub(crate) fn set(&self, until: Option<Instant>) {
        let was_held = self.is_held();
        let mut hold = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *hold = Hold { term: hold.term + u64::from(!was_held), until };
    }
}
