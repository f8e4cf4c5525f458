//! Whether a watch is known to have fallen behind.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

/// Shared between a watch and those who act on what it has delivered.
#[derive(Clone, Default)]
pub struct Freshness {
    is_behind: Arc<AtomicBool>,
}

impl Freshness {
    /// False from a watch's failure until it has caught up.
    pub fn is_fresh(&self) -> bool {
        !self.is_behind.load(SeqCst)
    }

    pub(super) fn set(&self, is_fresh: bool) {
        self.is_behind.store(!is_fresh, SeqCst);
    }
}
