//! Bounds what one tenant's samples can hold in memory.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::model::custom::MissingReason;

/// A point takes at most 24 bytes.
const MAX_POINTS: usize = 2_000_000;

/// Counts the points held by all the targets of one namespace, or by one cAdvisor target.
#[derive(Default)]
pub struct PointBudget(AtomicUsize);

/// The points that one target has reserved. Dropping it releases them.
#[derive(Default)]
pub struct PointReservation {
    budget: Arc<PointBudget>,
    points: usize,
}

impl PointReservation {
    pub fn new(budget: Arc<PointBudget>) -> Self {
        Self { budget, points: 0 }
    }

    pub fn reserve(&mut self, points: usize) -> Result<(), MissingReason> {
        let add = |used: usize| Some(used + points).filter(|sum| *sum <= MAX_POINTS);
        let taken = self.budget.0.fetch_update(Relaxed, Relaxed, add);
        taken.map_err(|_| {
            MissingReason::OverLimit(format!(
                "the namespace's metrics already hold the maximum of {MAX_POINTS} points"
            ))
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

impl Drop for PointReservation {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_share_one_limit_and_release_their_points_on_drop() {
        let budget = Arc::<PointBudget>::default();
        let (mut first, mut second) = (
            PointReservation::new(budget.clone()),
            PointReservation::new(budget),
        );
        first.reserve(MAX_POINTS).unwrap();
        assert!(second.reserve(1).is_err());
        drop(first);
        assert_eq!(second.reserve(MAX_POINTS), Ok(()));
    }
}
