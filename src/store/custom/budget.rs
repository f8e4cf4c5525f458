//! Bounds what one tenant's samples can hold in memory.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::model::custom::Missing;

/// At most 24 bytes each.
const MAX_POINTS: usize = 2_000_000;

/// The points in use by all the feeds of one namespace, or by one cAdvisor's.
#[derive(Default)]
pub struct Budget(AtomicUsize);

/// One feed's part of a budget. Dropping it gives that back.
#[derive(Default)]
pub struct Share {
    budget: Arc<Budget>,
    points: usize,
}

impl Share {
    pub fn of(budget: Arc<Budget>) -> Self {
        Self { budget, points: 0 }
    }

    pub fn take(&mut self, points: usize) -> Result<(), Missing> {
        let add = |used: usize| Some(used + points).filter(|sum| *sum <= MAX_POINTS);
        let taken = self.budget.0.fetch_update(Relaxed, Relaxed, add);
        taken.map_err(|_| {
            Missing::OverLimit(format!("the namespace's metrics hold {MAX_POINTS} points"))
        })?;
        self.points += points;
        Ok(())
    }

    pub fn release(&mut self) {
        self.budget
            .0
            .fetch_sub(std::mem::take(&mut self.points), Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn feeds_share_one_limit_and_give_back_what_they_took() {
        let budget = Arc::<Budget>::default();
        let (mut first, mut second) = (Share::of(budget.clone()), Share::of(budget));
        first.take(MAX_POINTS).unwrap();
        assert!(second.take(1).is_err());
        drop(first);
        assert_eq!(second.take(MAX_POINTS), Ok(()));
    }
}
