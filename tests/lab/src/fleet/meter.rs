//! Counters that are the exact integral of a usage, sampled the way a kubelet samples them.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, SystemTime},
};

use crate::{Cpu, Memory, Usage};

/// A time on the machine's clock, as precise as a sample's timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub unix_millis: u64,
}

/// How often a kubelet takes a new sample. In between it repeats the last, however often it is asked.
#[derive(Clone, Copy, Debug)]
pub struct Refresh {
    shortest: Duration,
    longest: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Moment,
    pub cpu_time: Duration,
    pub memory: Memory,
    pub swap: Memory,
}

/// Measures one container, pod or node. It works only when asked, so an idle fleet costs nothing.
pub struct Meter {
    usage: Usage,
    /// The oldest first, and never empty.
    changes: Vec<CpuChange>,
    period_millis: u64,
    latest: Sample,
}

struct CpuChange {
    at: Moment,
    cpu_time_until_then: Duration,
    to: Cpu,
}

/// How far back a [`Meter`] knows its CPU time.
const HISTORY_MILLIS: u64 = 30_000;

impl Moment {
    pub fn now() -> Self {
        let elapsed = SystemTime::UNIX_EPOCH
            .elapsed()
            .expect("the clock is past 1970");
        Self {
            unix_millis: millis(elapsed),
        }
    }
}

impl Refresh {
    /// A real kubelet's pace.
    pub const KUBELET: Self = Self {
        shortest: Duration::from_secs(10),
        longest: Duration::from_secs(19),
    };

    pub const fn every(period: Duration) -> Self {
        Self {
            shortest: period,
            longest: period,
        }
    }

    /// The longest that a sample is repeated.
    pub const fn longest(self) -> Duration {
        self.longest
    }

    /// A period in the range: the same for the same `subject`, and spread evenly over many.
    pub(super) fn period_of(self, subject: impl Hash) -> Duration {
        let mut hasher = DefaultHasher::new();
        subject.hash(&mut hasher);
        let choices = millis(self.longest.saturating_sub(self.shortest)) + 1;
        self.shortest + Duration::from_millis(hasher.finish() % choices)
    }
}

impl Meter {
    pub fn start(usage: Usage, period: Duration, now: Moment) -> Self {
        Self {
            usage,
            changes: vec![CpuChange {
                at: now,
                cpu_time_until_then: Duration::ZERO,
                to: usage.cpu,
            }],
            period_millis: millis(period).max(1),
            latest: Sample {
                at: now,
                cpu_time: Duration::ZERO,
                memory: usage.memory,
                swap: usage.swap,
            },
        }
    }

    /// Starts again from zero, with the same usage.
    pub fn reset(&mut self, now: Moment) {
        *self = Self::start(self.usage, Duration::from_millis(self.period_millis), now);
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn set_usage(&mut self, usage: Usage, now: Moment) {
        // A sample that is due was taken under the old usage.
        self.sample(now);
        if usage != self.usage {
            self.changes.push(CpuChange {
                at: now,
                cpu_time_until_then: self.cpu_time(now),
                to: usage.cpu,
            });
            let too_old = self
                .changes
                .partition_point(|it| it.at.unix_millis + HISTORY_MILLIS < now.unix_millis);
            self.changes.drain(..too_old.saturating_sub(1));
        }
        self.usage = usage;
    }

    pub fn has_changed_since(&self, moment: Moment) -> bool {
        self.changes.last().is_some_and(|it| it.at >= moment)
    }

    pub fn was_running_at(&self, moment: Moment) -> bool {
        self.changes[0].at <= moment
    }

    /// The last sample that was due by `now`.
    pub fn sample(&mut self, now: Moment) -> Sample {
        let periods =
            now.unix_millis.saturating_sub(self.latest.at.unix_millis) / self.period_millis;
        if periods > 0 {
            let at = Moment {
                unix_millis: self.latest.at.unix_millis + periods * self.period_millis,
            };
            let Usage { memory, swap, .. } = self.usage;
            self.latest = Sample {
                at,
                cpu_time: self.cpu_time(at),
                memory,
                swap,
            };
        }
        self.latest
    }

    pub fn cpu_time(&self, at: Moment) -> Duration {
        let change = self
            .changes
            .iter()
            .rfind(|it| it.at <= at)
            .unwrap_or(&self.changes[0]);
        let elapsed_millis = at.unix_millis.saturating_sub(change.at.unix_millis);
        let nanos = u128::from(change.to.nanocores) * u128::from(elapsed_millis) / 1000;
        change.cpu_time_until_then + Duration::from_nanos_u128(nanos)
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_secs() * 1000 + u64::from(duration.subsec_millis())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(10);

    fn second(second: u64) -> Moment {
        Moment {
            unix_millis: second * 1000,
        }
    }

    #[test]
    fn a_sample_repeats_until_the_next_is_due() {
        let mut meter = Meter::start(Usage::new(500, 1), PERIOD, second(0));
        let sample = meter.sample(second(21));
        assert_eq!(
            (sample.at, sample.cpu_time),
            (second(20), Duration::from_secs(10))
        );
        assert_eq!(meter.sample(second(29)), sample);
    }

    #[test]
    fn a_change_of_usage_counts_from_its_own_moment() {
        let mut meter = Meter::start(Usage::new(100, 1), PERIOD, second(0));
        meter.set_usage(Usage::new(1000, 2), second(15));

        let before = meter.sample(second(16));
        assert_eq!(
            (before.cpu_time, before.memory),
            (Duration::from_secs(1), Memory::mebibytes(1))
        );
        let after = meter.sample(second(20));
        assert_eq!(after.cpu_time, Duration::from_millis(1500 + 5000));
        assert_eq!(after.memory, Memory::mebibytes(2));
    }
}
