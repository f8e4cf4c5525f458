//! Divides the CPU time for scraping pods between namespaces.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::model::{Name, Nanocores};

/// A namespace may use its limit for this long in advance, since its scrapes come in batches.
const BURST: Duration = Duration::from_secs(2);

/// The CPU time that each namespace has used beyond its share.
///
/// Debts are paid off as time passes. Each namespace with a debt gets an equal part of the capacity,
/// up to its limit, and what one does not need goes to the others (max-min fairness).
pub struct CpuDebts {
    capacity: Nanocores,
    limit: Nanocores,
    debts: HashMap<Name, Duration>,
    paid_until: Instant,
}

impl CpuDebts {
    /// Paying off sorts all debts, so it happens no more often than this.
    pub const STEP: Duration = Duration::from_millis(25);
    const FAR_OVER: Duration = Duration::from_secs(1);

    pub fn new(capacity: Nanocores, limit: Nanocores, now: Instant) -> Self {
        Self {
            capacity,
            limit,
            debts: HashMap::new(),
            paid_until: now,
        }
    }

    /// Adds `expected` to the debt if the namespace may begin a scrape, and says whether it may.
    pub fn try_begin(&mut self, namespace: &Name, expected: Duration, now: Instant) -> bool {
        self.pay_off(now);
        let burst = self.burst();
        let debt = self.debts.entry(namespace.clone()).or_default();
        let may_begin = *debt <= burst;
        if may_begin {
            *debt += expected;
        }
        may_begin
    }

    /// Scrapes alone keep the debt near the burst, so only work that does not wait gets this far.
    pub fn is_far_over_share(&mut self, namespace: &Name, now: Instant) -> bool {
        self.pay_off(now);
        (self.debts.get(namespace)).is_some_and(|debt| *debt > self.burst() + Self::FAR_OVER)
    }

    /// Corrects the debt by what a scrape has really used.
    pub fn end(&mut self, namespace: &Name, expected: Duration, used: Duration, now: Instant) {
        self.pay_off(now);
        let debt = self.debts.entry(namespace.clone()).or_default();
        *debt = (*debt + used).saturating_sub(expected);
    }

    fn burst(&self) -> Duration {
        cpu_time(self.limit.min(self.capacity), BURST)
    }

    fn pay_off(&mut self, now: Instant) {
        let elapsed = now - self.paid_until;
        if elapsed < Self::STEP {
            return;
        }
        self.paid_until = now;
        let mut debts: Vec<_> = self.debts.values_mut().collect();
        debts.sort_unstable();
        let (mut left, count) = (cpu_time(self.capacity, elapsed), debts.len());
        for (debt, sharing) in debts.into_iter().zip((1..=count).rev()) {
            let share = left / sharing.try_into().unwrap_or(u32::MAX);
            let paid = share.min(cpu_time(self.limit, elapsed)).min(*debt);
            *debt -= paid;
            left -= paid;
        }
        self.debts.retain(|_, debt| !debt.is_zero());
    }
}

fn cpu_time(rate: Nanocores, period: Duration) -> Duration {
    Duration::from_nanos(rate.0).mul_f64(period.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CORE: u64 = 1_000_000_000;

    /// Each namespace wants so many scrapes of 5 ms in each step. Returns the millicores that each
    /// gets of one core, with a limit of half a core.
    fn millicores(wanted: &[u32]) -> Vec<u64> {
        let (start, cost) = (Instant::now(), Duration::from_millis(5));
        let mut debts = CpuDebts::new(Nanocores(CORE), Nanocores(CORE / 2), start);
        let mut scrapes = vec![0; wanted.len()];
        // The first 100 s use up the burst, and the second 100 s count.
        for step in 0..8000 {
            for (at, count) in wanted.iter().enumerate() {
                let (namespace, now) = (
                    at.to_string().as_str().into(),
                    start + CpuDebts::STEP * step,
                );
                for _ in 0..*count {
                    if debts.try_begin(&namespace, Duration::ZERO, now) {
                        debts.end(&namespace, Duration::ZERO, cost, now);
                        scrapes[at] += u64::from(step >= 4000);
                    }
                }
            }
        }
        scrapes.iter().map(|it| (it + 10) / 20).collect()
    }

    #[test]
    fn a_namespace_gets_what_it_wants_up_to_its_limit_and_an_equal_share() {
        assert_eq!(millicores(&[2]), [400]);
        assert_eq!(millicores(&[50, 1]), [500, 200]);
        assert_eq!(millicores(&[50, 3, 1]), [400, 400, 200]);
        assert_eq!(millicores(&[50, 9, 9, 2]), [250; 4]);
    }

    #[test]
    fn the_expected_cost_keeps_scrapes_from_all_beginning_at_once() {
        let (now, namespace) = (Instant::now(), "shop".into());
        let mut debts = CpuDebts::new(Nanocores(CORE), Nanocores(CORE / 2), now);
        let expected = Duration::from_millis(300);
        let begun = (0..100).filter(|_| debts.try_begin(&namespace, expected, now));
        assert_eq!(begun.count(), 4);
        debts.end(&namespace, expected, Duration::ZERO, now);
        assert!(debts.try_begin(&namespace, expected, now));
        assert!(!debts.is_far_over_share(&namespace, now));
        debts.end(&namespace, Duration::ZERO, Duration::from_secs(1), now);
        assert!(debts.is_far_over_share(&namespace, now));
    }
}
