//! How a drain's time is shared out. It depends on the Node's marks alone, so that every leader
//! arrives at the same times.

use std::time::Duration;

use super::{Rules, Tier};
use crate::model::{Pod, WallTime, Window};

/// Zero would remove the object while its containers may still run.
const LEAST_GRACE: Duration = Duration::from_secs(1);
/// What regular pods keep of a short notice, whatever is set aside for system pods.
const REGULAR_FLOOR: Duration = Duration::from_secs(5);
/// How long before the deadline Plimsoll's own pods go, at the latest.
const LAST_CALL: Duration = Duration::from_secs(2);
/// Covers a refused eviction and the deletion after it, so that rounding costs no grace.
const MARGIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Timetable {
    window: Window,
    /// The end of the window, which is kept for system pods.
    reserve: Duration,
}

/// The time that one pod has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    /// Its own grace period.
    pub asked: Duration,
    /// When it must be gone.
    pub ends: WallTime,
    /// When waiting, for a budget or a replacement, would no longer leave it a useful grace period.
    pub gives_way: WallTime,
}

impl Timetable {
    pub fn new(window: Window, rules: &Rules) -> Self {
        let whole = window.deadline.since(window.started);
        let floor = REGULAR_FLOOR.min(whole / 2);
        Self {
            window,
            reserve: rules.system_grace.min(whole.saturating_sub(floor)),
        }
    }

    /// When a tier stops waiting for the pods of earlier ones to finish.
    pub fn opens_by(self, tier: Tier) -> WallTime {
        match tier {
            Tier::Regular => self.window.started,
            Tier::System => self.window.deadline - self.reserve,
            Tier::Own => self.window.deadline - LAST_CALL.min(self.reserve / 2),
        }
    }

    pub fn allowance(self, pod: &Pod, tier: Tier) -> Allowance {
        let ends = match tier {
            Tier::Regular => self.opens_by(Tier::System),
            Tier::System | Tier::Own => self.window.deadline,
        };
        let asked = pod.needs.grace;
        let useful = asked.min(ends.since(self.window.started) / 2);
        Allowance {
            asked,
            ends,
            gives_way: ends - (useful.max(LEAST_GRACE) + MARGIN),
        }
    }
}

impl Allowance {
    /// For a request that is sent `now`.
    pub fn grace(self, now: WallTime) -> Duration {
        as_grace(self.asked.min(self.ends.since(now)))
    }
}

/// As the API takes a grace period: in whole seconds.
pub fn as_grace(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs()).max(LEAST_GRACE)
}
