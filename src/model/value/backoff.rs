//! Delays between retries.

use std::time::Duration;

/// Doubles from `first` to `longest`.
pub struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self {
            first,
            longest,
            next: first,
        }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = (delay * 2).min(self.longest);
        with_jitter(delay)
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

/// From half of `delay` to all of it, so that what failed together is not retried together.
pub fn with_jitter(delay: Duration) -> Duration {
    delay.mul_f64(1.0 - fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit_and_differ() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(4));
        for seconds in [1, 2, 4, 4] {
            let limit = Duration::from_secs(seconds);
            assert!((limit / 2..=limit).contains(&backoff.next_delay()));
        }
        assert_ne!(backoff.next_delay(), backoff.next_delay());
    }
}
