//! The background task of a source that has to ask for each value.

use std::{fmt::Display, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::{
    sync::watch,
    time::{sleep_until, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    engine::Subscription,
    model::{Milli, Pod, WallTime},
    policy::replicas::{MetricSample, ObservedMetric},
    runner::{Runner, now},
};

const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(5);
/// In periods. It matters only if a read hangs or panics.
const MAX_SAMPLE_AGE: u32 = 3;
const MIN_SLOW_PERIOD: Duration = Duration::from_secs(10);

pub struct PolledSubscription {
    /// `None` until the first read has ended.
    newest: watch::Receiver<Option<Result<MetricSample, String>>>,
    period: Duration,
    _poller: AbortOnDropHandle<()>,
}

impl PolledSubscription {
    /// Calls `read` once in each period, for as long as the subscription lives.
    pub fn start<F, E>(
        runner: &Runner,
        key: String,
        period: Duration,
        read: impl Fn() -> F + Clone + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Milli, E>> + Send,
        E: Display,
    {
        let (samples, newest) = watch::channel(None);
        let poller = runner.supervise("metric-poller", key, move || {
            let (read, samples) = (read.clone(), samples.clone());
            async move {
                loop {
                    let (taken, at, is_slow) = (now(), WallTime::now(), period >= MIN_SLOW_PERIOD);
                    let value = read().await.map_err(|error| error.to_string());
                    let sample = |value| MetricSample {
                        value,
                        at,
                        taken,
                        window: Duration::ZERO,
                        is_slow,
                    };
                    samples.send_replace(Some(value.map(sample)));
                    sleep_until((taken + period).into()).await;
                }
            }
        });
        Self {
            newest,
            period,
            _poller: AbortOnDropHandle::new(tokio::spawn(poller)),
        }
    }
}

#[async_trait]
impl Subscription for PolledSubscription {
    async fn observe(&mut self, _: &[Arc<Pod>]) -> ObservedMetric {
        drop(timeout(FIRST_READ_TIMEOUT, self.newest.wait_for(Option::is_some)).await);
        match self.newest.borrow_and_update().clone() {
            Some(Ok(sample)) if now() < sample.taken + self.period * MAX_SAMPLE_AGE => {
                ObservedMetric::Single(sample)
            }
            Some(Err(error)) => ObservedMetric::Failed(error),
            _ => ObservedMetric::Failed("its source has not answered".into()),
        }
    }

    async fn wait_for_new_sample(&self) {
        drop(self.newest.clone().changed().await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_value_is_served_until_its_source_has_been_silent_for_three_periods() {
        let (period, began) = (Duration::from_secs(15), now());
        let read = move || async move {
            assert!(now() == began, "a bug");
            Ok::<_, String>(Milli(7))
        };
        let mut polled = PolledSubscription::start(&Runner::default(), String::new(), period, read);
        assert!(
            matches!(polled.observe(&[]).await, ObservedMetric::Single(it) if it.value == Milli(7))
        );
        tokio::time::sleep(period * MAX_SAMPLE_AGE).await;
        assert!(matches!(
            polled.observe(&[]).await,
            ObservedMetric::Failed(_)
        ));
    }
}
