//! Restarts a task after a panic.

use std::{fmt::Display, panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::time::{Instant, sleep};
use tracing::{Instrument, error, info_span};

use crate::model::{
    Backoff,
    self_metrics::{CONTROLLER_PAUSED, TASK_PANICS},
};

const FIRST_RESTART: Duration = Duration::from_secs(1);
/// A task that has run for this long is restarted as quickly as the first time.
const SLOWEST_RESTART: Duration = Duration::from_mins(1);

type Label = [(&'static str, &'static str); 1];

#[derive(Clone, Default)]
pub struct Runner {
    panics: Family<Label, Counter>,
    pub(super) paused: Family<Label, Gauge>,
}

impl Runner {
    pub fn register(registry: &mut Registry) -> Self {
        let runner = Self::default();
        TASK_PANICS.register(registry, runner.panics.clone());
        CONTROLLER_PAUSED.register(registry, runner.paused.clone());
        runner
    }

    /// Runs `start`'s future in a span with the task's name and key, until one ends without a panic.
    pub fn supervise<S, F, K>(
        &self,
        task: &'static str,
        key: K,
        mut start: S,
    ) -> impl Future<Output = ()> + use<S, F, K>
    where
        S: FnMut() -> F,
        F: Future<Output = ()>,
        K: Display,
    {
        let panics = self.panic_counter(task);
        let supervised = async move {
            let mut backoff = Backoff::new(FIRST_RESTART, SLOWEST_RESTART);
            loop {
                let started = Instant::now();
                let Err(panic) = AssertUnwindSafe(start()).catch_unwind().await else {
                    return;
                };
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                error!(panic = text, "a task has panicked; starting it again");
                panics.inc();
                if started.elapsed() >= SLOWEST_RESTART {
                    backoff.reset();
                }
                sleep(backoff.next_delay()).await;
            }
        };
        supervised.instrument(info_span!(parent: None, "task", name = %task, %key))
    }

    pub fn panic_counter(&self, task: &'static str) -> Counter {
        self.panics.get_or_create_owned(&[("task", task)])
    }
}
