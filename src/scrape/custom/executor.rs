//! Runs the scrapes of custom metrics on threads of their own, and delays those of a namespace that
//! uses more than its share of them. A tenant decides how long its pages take to parse, and must not
//! hold up queries, the Lease or another tenant's scrapes.

use std::{
    collections::HashMap,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, LazyLock, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    runtime::{Builder, Handle, Runtime},
    time::{Instant, sleep},
};
use tracing::error;

use super::cpu_debts::CpuDebts;
use crate::model::{Name, Nanocores};

const MAX_THREADS: u8 = 4;

pub struct ScrapeExecutor {
    debts: Mutex<CpuDebts>,
    /// The scrapes of a namespace that is over its share wait for this lock, in order of arrival.
    queues: Mutex<HashMap<Name, Weak<tokio::sync::Mutex<()>>>>,
}

impl ScrapeExecutor {
    pub fn new(namespace_limit: Nanocores) -> Self {
        let capacity = Nanocores(u64::from(thread_count()) * 1_000_000_000);
        Self {
            debts: Mutex::new(CpuDebts::new(capacity, namespace_limit, Instant::now())),
            queues: Mutex::default(),
        }
    }

    /// The threads start with the first call.
    pub(super) fn runtime() -> Handle {
        // A static, since a runtime cannot be dropped from within another.
        static RUNTIME: LazyLock<Option<Runtime>> = LazyLock::new(|| {
            let mut builder = Builder::new_multi_thread();
            (builder.worker_threads(thread_count().into()))
                .thread_name("custom-metrics")
                .enable_all()
                .build()
                .inspect_err(|error| error!(%error, "custom metrics share the threads of the APIs"))
                .ok()
        });
        (RUNTIME.as_ref()).map_or_else(Handle::current, |it| it.handle().clone())
    }

    /// Waits until the namespace may begin a scrape, and charges it the `expected` CPU time.
    pub(super) async fn wait_for_share(&self, namespace: &Name, expected: Duration) {
        let queue = self.queue_of(namespace);
        let _first = queue.lock().await;
        while !(self.debts.lock()).try_begin(namespace, expected, Instant::now()) {
            sleep(CpuDebts::STEP).await;
        }
    }

    /// Runs `scrape`, and charges the namespace what that took beyond the `expected` CPU time.
    /// Also returns what it took, which leaves out the time spent waiting for the pod.
    pub(super) async fn run_and_charge<T>(
        &self,
        namespace: &Name,
        expected: Duration,
        mut scrape: Pin<Box<impl Future<Output = T>>>,
    ) -> (T, Duration) {
        let mut used = Duration::ZERO;
        let timed = poll_fn(|context| {
            let began = Instant::now();
            let poll = scrape.as_mut().poll(context);
            used += began.elapsed();
            poll
        });
        let result = timed.await;
        (self.debts.lock()).end(namespace, expected, used, Instant::now());
        (result, used)
    }

    pub(super) fn forget_idle_namespaces(&self) {
        self.queues.lock().retain(|_, it| it.strong_count() > 0);
    }

    fn queue_of(&self, namespace: &Name) -> Arc<tokio::sync::Mutex<()>> {
        let mut queues = self.queues.lock();
        let known = queues.entry(namespace.clone()).or_default();
        let queue = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&queue);
        queue
    }
}

/// Half of the cores stay free for all other work.
fn thread_count() -> u8 {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    u8::try_from(cores / 2)
        .unwrap_or(MAX_THREADS)
        .clamp(1, MAX_THREADS)
}
