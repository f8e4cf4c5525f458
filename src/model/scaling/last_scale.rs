//! When a scaler last changed its target's replicas, in each direction.

use serde::Deserialize;
use serde_json::Value;

use super::Replicas;
use crate::model::WallTime;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LastScaleTimes {
    pub up: Option<WallTime>,
    pub down: Option<WallTime>,
}

impl LastScaleTimes {
    /// A `lastScaleTime` that is stored without its direction counts for both.
    pub fn from_status(status: &Value) -> Self {
        let time = |field| WallTime::deserialize(&status[field]).ok();
        let (up, down) = (time("lastScaleUpTime"), time("lastScaleDownTime"));
        match time("lastScaleTime") {
            latest if latest > up.max(down) => Self {
                up: latest,
                down: latest,
            },
            _ => Self { up, down },
        }
    }

    pub fn write_to_status(self, status: &mut Value) {
        for (field, time) in [
            ("lastScaleTime", self.up.max(self.down)),
            ("lastScaleUpTime", self.up),
            ("lastScaleDownTime", self.down),
        ] {
            if let Some(time) = time {
                status[field] = time.to_string().into();
            }
        }
    }

    pub fn record(&mut self, at: WallTime, from: Replicas, to: Replicas) {
        if to > from {
            self.up = Some(at);
        } else {
            self.down = Some(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_without_a_direction_counts_for_both() {
        let (earlier, later) = (WallTime::from_millis(1000), WallTime::from_millis(9000));
        let (times, mut status) = (
            LastScaleTimes {
                up: None,
                down: earlier,
            },
            json!({}),
        );
        times.write_to_status(&mut status);
        assert_eq!(LastScaleTimes::from_status(&status), times);
        status["lastScaleTime"] = json!(later);
        assert_eq!(
            LastScaleTimes::from_status(&status),
            LastScaleTimes {
                up: later,
                down: later
            }
        );
    }
}
