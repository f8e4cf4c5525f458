//! One poller for each trigger, whether the engine or an HPA asks for it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::time::{Instant, sleep, timeout};

use super::{
    network::SharedByKey,
    poller::{ReadCounter, TriggerPoller},
    setup::TriggerSetup,
};
use crate::{
    model::{self_metrics::TRIGGER_READS, trigger::TriggerSpec},
    policy::replicas::ObservedMetric,
    runner::Runner,
};

/// A trigger is polled for at least this long after a query. An HPA asks every 15 s.
const QUERY_LIFETIME: Duration = Duration::from_mins(1);
const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(10);

pub struct TriggerPollers {
    setup: Arc<TriggerSetup>,
    runner: Runner,
    reads: ReadCounter,
    running: SharedByKey,
    queried: Mutex<HashMap<Arc<TriggerSpec>, LastQuery>>,
}

struct LastQuery {
    at: Instant,
    _poller: Arc<TriggerPoller>,
}

impl TriggerPollers {
    pub fn new(setup: TriggerSetup, runner: &Runner, registry: &mut Registry) -> Arc<Self> {
        let reads = ReadCounter::default();
        TRIGGER_READS.register(registry, reads.clone());
        Arc::new(Self {
            setup: setup.into(),
            runner: runner.clone(),
            reads,
            running: SharedByKey::default(),
            queried: Mutex::default(),
        })
    }

    pub fn get_or_start(&self, trigger: &Arc<TriggerSpec>) -> Arc<TriggerPoller> {
        (self.running).get_or_insert(trigger.clone(), || {
            TriggerPoller::start(trigger, &self.setup, &self.reads, &self.runner)
        })
    }

    /// For the external metrics API, which every replica serves.
    pub async fn query(&self, trigger: &Arc<TriggerSpec>) -> ObservedMetric {
        let poller = self.get_or_start(trigger);
        poller.set_target_has_pods(true);
        self.queried.lock().insert(
            trigger.clone(),
            LastQuery {
                at: Instant::now(),
                _poller: poller.clone(),
            },
        );
        drop(timeout(FIRST_READ_TIMEOUT, poller.wait_for_first_read()).await);
        poller.newest()
    }

    /// Runs for ever.
    pub async fn expire_queries(self: Arc<Self>) {
        loop {
            sleep(QUERY_LIFETIME).await;
            self.queried
                .lock()
                .retain(|_, it| it.at.elapsed() < QUERY_LIFETIME);
        }
    }
}
