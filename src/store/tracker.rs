//! Computes the usage of one container or node from its successive readings.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

use crate::model::{Bytes, CpuTime, Nanocores, WallTime};

/// Start-up is too bursty to average over less.
const MIN_WINDOW_FROM_START: Duration = Duration::from_secs(10);
/// How far two reports of one start time can differ: the API has whole seconds only.
pub const START_TIME_TOLERANCE: Duration = Duration::from_secs(2);

/// One sample from a kubelet. Its times are by the node's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub at: WallTime,
    pub cpu: CpuTime,
    pub memory: Bytes,
    pub swap: Option<Bytes>,
    pub started: Option<WallTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceUsage {
    /// The end of the window, by the node's clock.
    pub at: WallTime,
    /// When that sample was first seen here.
    pub seen: Instant,
    pub window: Duration,
    pub cpu: Nanocores,
    pub memory: Bytes,
    pub swap: Option<Bytes>,
}

pub struct SampleLimits {
    pub resolution: Duration,
    pub max_age: Duration,
    /// A higher rate is an artefact of a counter or a clock that jumped.
    pub max_cpu: Nanocores,
}

/// There is one for each container of the cluster. So it holds the fields of the latest [`Reading`] and
/// [`CpuRate`] directly, where their padding is shared.
#[derive(Clone, Copy, Debug)]
pub struct UsageTracker {
    at: WallTime,
    cpu_time: CpuTime,
    memory: Bytes,
    swap: Bytes,
    has_swap: bool,
    started: Option<WallTime>,
    /// Age is counted from here, since the node's clock cannot be compared with ours.
    first_seen: Instant,
    cpu_rate: Nanocores,
    /// `None` while there is no rate.
    window_millis: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug)]
struct CpuRate {
    cpu: Nanocores,
    window_millis: NonZeroU32,
}

impl CpuRate {
    fn between(earlier: CpuTime, later: CpuTime, window: Duration) -> Option<Self> {
        Some(Self {
            cpu: later.rate_since(earlier, window)?,
            window_millis: NonZeroU32::new(window.as_millis().try_into().ok()?)?,
        })
    }
}

impl UsageTracker {
    /// Returns the tracker after one more scrape. `reading` is `None` if that scrape had no sample.
    pub fn with_reading(
        previous: Option<&Self>,
        reading: Option<Reading>,
        now: Instant,
        limits: &SampleLimits,
    ) -> Option<Self> {
        let Some(reading) = reading else {
            return previous.copied();
        };
        let rate = match previous {
            Some(previous) if !previous.has_restarted(&reading) => {
                if reading.at <= previous.at && reading.cpu <= previous.cpu_time {
                    // The sample is not newer. A counter reset is noticed once the timestamp
                    // advances or, if the clock was set back as well, when the old sample expires.
                    let is_repeat = reading.at == previous.at;
                    if is_repeat || previous.is_current(now, limits.max_age) {
                        return Some(*previous);
                    }
                }
                previous.rate_until(&reading, now, limits)
            }
            _ => rate_from_start(&reading, limits),
        };
        let rate = rate.filter(|rate| rate.cpu <= limits.max_cpu);
        Some(Self {
            at: reading.at,
            cpu_time: reading.cpu,
            memory: reading.memory,
            swap: reading.swap.unwrap_or_default(),
            has_swap: reading.swap.is_some(),
            started: reading.started,
            first_seen: now,
            cpu_rate: rate.map(|it| it.cpu).unwrap_or_default(),
            window_millis: rate.map(|it| it.window_millis),
        })
    }

    #[inline]
    pub fn usage(&self, now: Instant, max_age: Duration) -> Option<ResourceUsage> {
        let window_millis = (self.window_millis).filter(|_| self.is_current(now, max_age))?;
        let Reading {
            at, memory, swap, ..
        } = self.latest_reading();
        Some(ResourceUsage {
            seen: self.first_seen,
            at,
            window: Duration::from_millis(window_millis.get().into()),
            cpu: self.cpu_rate,
            memory,
            swap,
        })
    }

    #[inline]
    pub fn latest_reading(&self) -> Reading {
        Reading {
            at: self.at,
            cpu: self.cpu_time,
            memory: self.memory,
            swap: self.has_swap.then_some(self.swap),
            started: self.started,
        }
    }

    pub fn has_rate(&self) -> bool {
        self.window_millis.is_some()
    }

    pub fn age(&self, now: Instant) -> Duration {
        now.duration_since(self.first_seen)
    }

    fn is_current(&self, now: Instant, max_age: Duration) -> bool {
        self.age(now) <= max_age
    }

    /// Whether `reading` comes from another run of the container.
    fn has_restarted(&self, reading: &Reading) -> bool {
        let Some(started) = reading.started else {
            return false;
        };
        match self.started {
            Some(known) if known == started => false,
            Some(known) if known.since(started) > START_TIME_TOLERANCE => true,
            _ => started >= self.at,
        }
    }

    fn rate_until(
        &self,
        reading: &Reading,
        now: Instant,
        limits: &SampleLimits,
    ) -> Option<CpuRate> {
        let window = reading.at.since(self.at);
        // A window much longer than the time elapsed here means that the node's clock jumped.
        let plausible = window <= self.age(now) + MAX_KUBELET_REFRESH;
        CpuRate::between(self.cpu_time, reading.cpu, window)
            .filter(|_| plausible && self.is_current(now, limits.max_age))
    }
}

/// A young container needs no second sample: its counter was zero when it started.
fn rate_from_start(reading: &Reading, limits: &SampleLimits) -> Option<CpuRate> {
    let window = reading.at.since(reading.started?);
    CpuRate::between(CpuTime(0), reading.cpu, window)
        .filter(|_| (MIN_WINDOW_FROM_START..limits.resolution).contains(&window))
}

/// The longest that a healthy kubelet goes on repeating one sample.
pub const MAX_KUBELET_REFRESH: Duration = Duration::from_secs(30);

#[cfg(test)]
pub(super) mod tests {
    use proptest::{collection, prelude::*};

    use super::*;

    pub const LIMITS: SampleLimits = SampleLimits {
        resolution: Duration::from_secs(15),
        max_age: Duration::from_mins(1),
        max_cpu: Nanocores(8_000_000_000),
    };

    pub fn time(seconds: i64) -> WallTime {
        WallTime::from_millis((1_800_000_000 + seconds) * 1000).unwrap()
    }

    pub fn reading(at: i64, cpu_seconds: u64, started: i64) -> Reading {
        Reading {
            at: time(at),
            cpu: CpuTime(cpu_seconds * 1_000_000_000),
            memory: Bytes(1024),
            swap: None,
            started: Some(time(started)),
        }
    }

    /// The millicores served after each of some scrapes, 15 s apart.
    fn served_millicores(readings: impl IntoIterator<Item = Option<Reading>>) -> Vec<Option<u64>> {
        let (mut now, mut tracker) = (Instant::now(), None);
        let scrape = |reading| {
            now += LIMITS.resolution;
            tracker = UsageTracker::with_reading(tracker.as_ref(), reading, now, &LIMITS);
            Some(tracker?.usage(now, LIMITS.max_age)?.cpu.0 / 1_000_000)
        };
        readings.into_iter().map(scrape).collect()
    }

    /// The same, for `(time, CPU seconds)` of a container that started long ago.
    fn served_for_old(points: &[(i64, u64)]) -> Vec<Option<u64>> {
        served_millicores(
            points
                .iter()
                .map(|(at, cpu)| Some(reading(*at, *cpu, -9000))),
        )
    }

    #[test]
    fn the_rate_comes_from_the_samples_own_timestamps() {
        assert_eq!(
            served_for_old(&[(0, 100), (10, 105), (30, 110)]),
            [None, Some(500), Some(250)]
        );
    }

    #[test]
    fn a_repeated_sample_is_ignored_and_expires() {
        let mut points = vec![(0, 100)];
        points.extend([(10, 105); 8]);
        let half = Some(500);
        assert_eq!(
            served_for_old(&points),
            [None, half, half, half, half, half, None, None, None]
        );
    }

    #[test]
    fn the_last_value_outlives_a_gap_but_not_an_outage() {
        let at = |at, cpu| Some(reading(at, cpu, -9000));
        let half = Some(500);
        assert_eq!(
            served_millicores([at(0, 100), at(10, 105), None, at(40, 135)]),
            [None, half, half, Some(1000)]
        );
        let outage = served_millicores([
            at(0, 100),
            at(10, 105),
            None,
            None,
            None,
            None,
            None,
            at(100, 200),
        ]);
        assert_eq!(outage[5..], [half, None, None]);
    }

    #[test]
    fn a_falling_counter_gives_no_value_until_it_rises_again() {
        let points = [(0, 100), (10, 105), (20, 2), (30, 3)];
        assert_eq!(served_for_old(&points), [None, Some(500), None, Some(100)]);
    }

    #[test]
    fn an_older_sample_is_ignored() {
        let points = [(0, 100), (10, 105), (5, 101), (20, 106)];
        assert_eq!(
            served_for_old(&points),
            [None, Some(500), Some(500), Some(100)]
        );
    }

    #[test]
    fn a_clock_that_jumps_either_way_costs_one_value() {
        for jump in [600, -600] {
            let points = [(0, 100), (10, 105), (20 + jump, 110), (30 + jump, 115)];
            assert_eq!(
                served_for_old(&points),
                [None, Some(500), None, Some(500)],
                "{jump}"
            );
        }
    }

    #[test]
    fn a_rate_that_the_node_cannot_deliver_is_not_served() {
        assert_eq!(served_for_old(&[(0, 100), (1, 130)]), [None, None]);
    }

    #[test]
    fn a_restart_inherits_nothing_even_if_the_counter_is_higher() {
        let readings = [
            reading(0, 1, -900),
            reading(10, 2, -900),
            reading(25, 9, 20),
        ];
        assert_eq!(
            served_millicores(readings.map(Some)),
            [None, Some(100), None]
        );
    }

    #[test]
    fn a_young_container_is_measured_from_its_start() {
        assert_eq!(served_millicores([Some(reading(12, 6, 0))]), [Some(500)]);
        assert_eq!(served_millicores([Some(reading(9, 6, 0))]), [None]);
        assert_eq!(served_millicores([Some(reading(900, 6, 0))]), [None]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn restarts_gaps_and_repeats_never_distort_a_steady_rate(
            steps in collection::vec((0..20i64, any::<bool>(), 0..5u8), 1..30),
        ) {
            let (mut at, mut started) = (100, 0);
            let readings = steps.iter().map(|(passed, answered, restart_on_zero)| {
                if *restart_on_zero == 0 && *passed > 0 {
                    started = at + 1;
                }
                at += passed;
                answered.then(|| reading(at, (at - started).unsigned_abs() * 2, started))
            });
            for millicores in served_millicores(readings).into_iter().flatten() {
                prop_assert_eq!(millicores, 2000);
            }
        }
    }
}
