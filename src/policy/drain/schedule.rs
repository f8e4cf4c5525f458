//! Divides a drain's time among the eviction tiers. The result depends only on the Node's
//! annotations, so that every leader computes the same times.

use std::time::Duration;

use super::{DrainConfig, EvictionTier};
use crate::model::{DrainWindow, Pod, WallTime};

/// Zero would remove the object while its containers may still run.
const MIN_GRACE: Duration = Duration::from_secs(1);
/// Of a short notice, regular pods get at least this or half, whatever system pods reserve.
const MIN_REGULAR_TIME: Duration = Duration::from_secs(5);
/// Plimsoll's own pods are evicted this long before the deadline, at the latest.
const PLIMSOLL_RESERVE: Duration = Duration::from_secs(2);
/// Covers a refused eviction and the deletion after it, so that rounding costs no grace.
const DELETE_MARGIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct DrainSchedule {
    window: DrainWindow,
    /// The time at the end of the window that is reserved for system pods.
    system_reserve: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodDeadlines {
    pub requested_grace: Duration,
    pub gone_by: WallTime,
    /// When to stop waiting for a PDB or a replacement, so that a useful grace period is left.
    pub force_at: WallTime,
}

impl DrainSchedule {
    pub fn new(window: DrainWindow, config: &DrainConfig) -> Self {
        let whole = window.deadline.since(window.started);
        let floor = MIN_REGULAR_TIME.min(whole / 2);
        Self {
            window,
            system_reserve: config.system_grace.min(whole.saturating_sub(floor)),
        }
    }

    /// When a tier stops waiting for the pods of earlier tiers to finish.
    pub fn latest_tier_start(self, tier: EvictionTier) -> WallTime {
        match tier {
            EvictionTier::Regular => self.window.started,
            EvictionTier::System => self.window.deadline - self.system_reserve,
            EvictionTier::Plimsoll => {
                self.window.deadline - PLIMSOLL_RESERVE.min(self.system_reserve / 2)
            }
        }
    }

    pub fn pod_deadlines(self, pod: &Pod, tier: EvictionTier) -> PodDeadlines {
        let ends = match tier {
            EvictionTier::Regular => self.latest_tier_start(EvictionTier::System),
            EvictionTier::System | EvictionTier::Plimsoll => self.window.deadline,
        };
        let asked = pod.constraints.grace_period;
        let useful = asked.min(ends.since(self.window.started) / 2);
        PodDeadlines {
            requested_grace: asked,
            gone_by: ends,
            force_at: ends - (useful.max(MIN_GRACE) + DELETE_MARGIN),
        }
    }
}

impl PodDeadlines {
    /// The grace period for an eviction or deletion that is sent at `now`.
    pub fn grace_period_at(self, now: WallTime) -> Duration {
        to_grace_period(self.requested_grace.min(self.gone_by.since(now)))
    }
}

/// The API takes a grace period in whole seconds.
pub fn to_grace_period(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs()).max(MIN_GRACE)
}
