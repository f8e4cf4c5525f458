//! When one target is scraped next.

use std::{
    hash::{BuildHasher, RandomState},
    sync::OnceLock,
    time::Duration,
};

use tokio::time::Instant;

/// While first rates are awaited, a target is asked at least this often.
const HURRIED_PERIOD: Duration = Duration::from_secs(5);
/// A kubelet has a second sample of every busy container by then.
pub const LONGEST_HURRY: Duration = Duration::from_secs(25);
/// A scrape that begins later than this after its slot has been held up from outside.
const LONGEST_DELAY: Duration = Duration::from_secs(1);

/// Slots fall on a common beat. A scrape on its own spends half its time waking a cold core; in a
/// group, only the first does.
const BEAT_MILLIS: u32 = 500;

/// The last beat at or before `moment`.
fn on_beat(moment: Instant) -> Instant {
    static FIRST_BEAT: OnceLock<Instant> = OnceLock::new();

    let first = *FIRST_BEAT.get_or_init(Instant::now);
    let beats = moment.duration_since(first).as_millis() / u128::from(BEAT_MILLIS);
    first + Duration::from_millis(BEAT_MILLIS.into()) * beats.try_into().unwrap_or(u32::MAX)
}

pub fn random_fraction() -> f64 {
    let bits = (RandomState::new().hash_one(()) >> 32) as u32;
    f64::from(bits) / f64::from(u32::MAX)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    AwaitsRates,
    Failed,
}

/// One target's rhythm: a fixed place in the period, and haste after a start or an outage.
pub struct Pace {
    period: Duration,
    slot: Instant,
    answering_since: Option<Instant>,
    last_scrape: Instant,
}

impl Pace {
    pub fn new(now: Instant, period: Duration, phase: f64) -> Self {
        Self {
            period,
            slot: on_beat(now + period.mul_f64(phase)),
            answering_since: None,
            last_scrape: now,
        }
    }

    /// For an outage that no scrape failed in: the haste begins anew.
    pub fn interrupt(&mut self) {
        self.answering_since = None;
    }

    /// When to scrape after the scrape that `began` then.
    pub fn next(&mut self, began: Instant, outcome: Outcome) -> Instant {
        let soonest = began + HURRIED_PERIOD.min(self.period / 2);
        if began > self.slot + LONGEST_DELAY {
            self.interrupt();
        }
        while self.slot < soonest {
            self.slot += self.period;
        }
        self.answering_since =
            (outcome != Outcome::Failed).then(|| self.answering_since.unwrap_or(began));
        let is_early = (self.answering_since).is_some_and(|since| began - since < LONGEST_HURRY);
        // The way back to the slot can be longer than a period, which a new pod must not pay for.
        let gap = began - std::mem::replace(&mut self.last_scrape, began);
        let is_overdue = gap > self.period + LONGEST_DELAY;
        if outcome == Outcome::AwaitsRates && (is_early || is_overdue) {
            soonest
        } else {
            self.slot
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, *};

    /// The second at which each scrape is followed by the next, for a slot 12 s into each minute.
    fn seconds(outcomes: &[Outcome]) -> Vec<u64> {
        let start = Instant::now();
        let (mut pace, mut now) = (Pace::new(start, Duration::from_mins(1), 0.2), start);
        let step = |outcome: &Outcome| {
            now = pace.next(now, *outcome);
            (now - start + Duration::from_millis(BEAT_MILLIS.into())).as_secs()
        };
        outcomes.iter().map(step).collect()
    }

    #[test]
    fn a_node_is_hurried_to_its_first_rates_and_then_keeps_its_slot() {
        assert_eq!(
            seconds(&[AwaitsRates, AwaitsRates, Complete, Complete]),
            [5, 10, 72, 132]
        );
    }

    #[test]
    fn a_long_way_back_to_the_slot_is_made_up_for_once() {
        let mut outcomes = [AwaitsRates; 6];
        outcomes[2] = Complete;
        assert_eq!(seconds(&outcomes), [5, 10, 72, 77, 132, 192]);
    }

    #[test]
    fn haste_ends_by_itself_and_returns_after_an_outage() {
        assert_eq!(seconds(&[AwaitsRates; 7]), [5, 10, 15, 20, 25, 72, 132]);
        assert_eq!(
            seconds(&[Complete, Failed, AwaitsRates, Complete]),
            [12, 72, 77, 132]
        );
    }

    #[test]
    fn new_rates_are_hurried_only_after_an_interruption() {
        let (start, period) = (Instant::now(), Duration::from_secs(15));
        for (delay, is_interrupted, is_hurried) in
            [(0, false, false), (0, true, true), (20, false, true)]
        {
            let mut pace = Pace::new(start, period, 0.0);
            let mut due = start;
            for _ in 0..4 {
                due = pace.next(due, Complete);
            }
            if is_interrupted {
                pace.interrupt();
            }
            let began = due + Duration::from_secs(delay);
            let next = pace.next(began, AwaitsRates);
            assert_eq!(next == began + HURRIED_PERIOD, is_hurried, "{delay}");
        }
    }
}
