//! Decides when one target is scraped next.

use std::{
    hash::{BuildHasher, RandomState},
    sync::OnceLock,
    time::Duration,
};

use tokio::time::Instant;

use crate::store::MAX_KUBELET_REFRESH;

/// During warm-up, a target that needs a second sample is scraped at least this often.
const WARM_UP_PERIOD: Duration = Duration::from_secs(5);
/// By then a kubelet has renewed even an idle container's sample, and one more scrape has read it.
pub const MAX_WARM_UP: Duration = MAX_KUBELET_REFRESH.saturating_add(WARM_UP_PERIOD);
/// A scrape that is later than this was held up from outside, and restarts the warm-up.
const MAX_LATENESS: Duration = Duration::from_secs(1);

/// Regular scrapes are aligned to a common tick. A lone scrape spends half its time waking an idle
/// core, whereas in a batch only the first does.
const TICK_MILLIS: u32 = 500;

fn round_down_to_tick(moment: Instant) -> Instant {
    static FIRST_TICK: OnceLock<Instant> = OnceLock::new();

    let first = *FIRST_TICK.get_or_init(Instant::now);
    let ticks = moment.duration_since(first).as_millis() / u128::from(TICK_MILLIS);
    first + Duration::from_millis(TICK_MILLIS.into()) * ticks.try_into().unwrap_or(u32::MAX)
}

pub fn random_fraction() -> f64 {
    let bits = (RandomState::new().hash_one(()) >> 32) as u32;
    f64::from(bits) / f64::from(u32::MAX)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScrapeOutcome {
    Complete,
    NeedsSecondSample,
    Failed,
}

/// Scrapes a target at a fixed offset in the period. During warm-up, after a start or an outage, it
/// scrapes more often until counters have a second sample.
pub struct ScrapeTimer {
    period: Duration,
    next_regular: Instant,
    up_since: Option<Instant>,
    last_scrape: Instant,
}

impl ScrapeTimer {
    pub fn new(now: Instant, period: Duration, phase: f64) -> Self {
        Self {
            period,
            next_regular: round_down_to_tick(now + period.mul_f64(phase)),
            up_since: None,
            last_scrape: now,
        }
    }

    /// Call this after an outage in which no scrape failed.
    pub fn restart_warm_up(&mut self) {
        self.up_since = None;
    }

    /// `began` is the start of the scrape that has just ended.
    pub fn next_scrape_at(&mut self, began: Instant, outcome: ScrapeOutcome) -> Instant {
        let soonest = began + WARM_UP_PERIOD.min(self.period / 2);
        if began > self.next_regular + MAX_LATENESS {
            self.restart_warm_up();
        }
        while self.next_regular < soonest {
            self.next_regular += self.period;
        }
        self.up_since = (outcome != ScrapeOutcome::Failed).then(|| self.up_since.unwrap_or(began));
        let is_early = (self.up_since).is_some_and(|since| began - since < MAX_WARM_UP);
        // The gap before the first regular scrape can exceed a period. A pod that started in that
        // gap must not wait another period for its first rate.
        let gap = began - std::mem::replace(&mut self.last_scrape, began);
        let is_overdue = gap > self.period + MAX_LATENESS;
        if outcome == ScrapeOutcome::NeedsSecondSample && (is_early || is_overdue) {
            soonest
        } else {
            self.next_regular
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ScrapeOutcome::*, *};

    /// The time of each next scrape in seconds, for a regular scrape 12 s into each minute.
    fn scrape_seconds(outcomes: &[ScrapeOutcome]) -> Vec<u64> {
        let start = Instant::now();
        let (mut timer, mut now) = (ScrapeTimer::new(start, Duration::from_mins(1), 0.2), start);
        let step = |outcome: &ScrapeOutcome| {
            now = timer.next_scrape_at(now, *outcome);
            (now - start + Duration::from_millis(TICK_MILLIS.into())).as_secs()
        };
        outcomes.iter().map(step).collect()
    }

    #[test]
    fn a_target_warms_up_until_it_has_rates_and_then_keeps_its_offset() {
        assert_eq!(
            scrape_seconds(&[NeedsSecondSample, NeedsSecondSample, Complete, Complete]),
            [5, 10, 72, 132]
        );
    }

    #[test]
    fn a_gap_longer_than_the_period_gives_one_early_scrape() {
        let mut outcomes = [NeedsSecondSample; 6];
        outcomes[2] = Complete;
        assert_eq!(scrape_seconds(&outcomes), [5, 10, 72, 77, 132, 192]);
    }

    #[test]
    fn warm_up_times_out_and_restarts_after_an_outage() {
        assert_eq!(
            scrape_seconds(&[NeedsSecondSample; 9]),
            [5, 10, 15, 20, 25, 30, 35, 72, 132]
        );
        assert_eq!(
            scrape_seconds(&[Complete, Failed, NeedsSecondSample, Complete]),
            [12, 72, 77, 132]
        );
    }

    #[test]
    fn new_counters_get_an_early_scrape_only_after_an_interruption() {
        let (start, period) = (Instant::now(), Duration::from_secs(15));
        for (delay, is_interrupted, is_warming_up) in
            [(0, false, false), (0, true, true), (20, false, true)]
        {
            let mut timer = ScrapeTimer::new(start, period, 0.0);
            let mut due = start;
            for _ in 0..4 {
                due = timer.next_scrape_at(due, Complete);
            }
            if is_interrupted {
                timer.restart_warm_up();
            }
            let began = due + Duration::from_secs(delay);
            let next = timer.next_scrape_at(began, NeedsSecondSample);
            assert_eq!(next == began + WARM_UP_PERIOD, is_warming_up, "{delay}");
        }
    }
}
