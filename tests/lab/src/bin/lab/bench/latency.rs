//! Times repeated calls.

use std::{
    fmt,
    time::{Duration, Instant},
};

use anyhow::Result;

/// The durations of at least one call, from shortest to longest.
pub struct Latency(Vec<Duration>);

impl Latency {
    /// Times `runs` calls, one after another, after one that warms up the caches.
    pub async fn of<T>(runs: usize, mut call: impl AsyncFnMut(usize) -> Result<T>) -> Result<Self> {
        call(0).await?;
        let mut durations = Vec::with_capacity(runs);
        for run in 0..runs {
            let started = Instant::now();
            call(run).await?;
            durations.push(started.elapsed());
        }
        Ok(durations.into())
    }

    /// Merges the series into one. There must be at least one.
    pub fn pooled(series: impl Iterator<Item = Self>) -> Self {
        series.flat_map(|it| it.0).collect::<Vec<_>>().into()
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    /// By nearest rank, so the 99th of fewer than 100 runs is the slowest.
    fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

impl From<Vec<Duration>> for Latency {
    fn from(mut durations: Vec<Duration>) -> Self {
        durations.sort_unstable();
        Self(durations)
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, p99) = (self.median(), self.percentile(99));
        write!(
            f,
            "median {median:.2?}, p99 {p99:.2?} ({} runs)",
            self.0.len()
        )
    }
}
