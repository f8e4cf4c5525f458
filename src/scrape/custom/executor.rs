//! Runs the scrapes of pods on threads of their own, and delays those of a namespace that
//! uses more than its share of them. A tenant decides how long its pages take to parse, and must not
//! hold up queries, the Lease or another tenant's scrapes.

use std::{
    collections::HashMap,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Weak},
    time::Duration,
};

use cpu_time::ThreadTime;
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    time::{Instant, sleep},
};

use super::cpu_debts::CpuDebts;
use crate::{
    model::{Name, Nanocores},
    runner::DedicatedRuntime,
};

const MAX_THREADS: u8 = 4;
/// The rest stays idle, since a thread that is always busy makes every scrape wait.
const CAPACITY_PER_THREAD: Nanocores = Nanocores(750_000_000);
/// About what the largest page takes. It is expected until a scrape of the namespace has ended.
const FIRST_EXPECTED_COST: Duration = Duration::from_millis(50);

pub struct ScrapeExecutor {
    debts: Arc<Mutex<CpuDebts>>,
    shares: Mutex<HashMap<Name, Weak<NamespaceShare>>>,
}

/// One namespace's share of the CPU time.
pub(super) struct NamespaceShare {
    pub namespace: Name,
    debts: Arc<Mutex<CpuDebts>>,
    /// While the namespace is over its share, its scrapes wait for this lock, in order of arrival.
    queue: tokio::sync::Mutex<()>,
    latest_cost: Mutex<Duration>,
}

/// A scrape that may begin, and whose expected CPU time is charged already. Dropping it corrects
/// the charge, so that a scrape which is cancelled pays too.
pub(super) struct AdmittedScrape<'a> {
    share: &'a NamespaceShare,
    expected: Duration,
    used: Duration,
}

impl ScrapeExecutor {
    pub fn new(namespace_limit: Nanocores) -> Self {
        let capacity = Nanocores(u64::from(thread_count()) * CAPACITY_PER_THREAD.0);
        Self {
            debts: Mutex::new(CpuDebts::new(capacity, namespace_limit, Instant::now())).into(),
            shares: Mutex::default(),
        }
    }

    /// The threads start with the first call.
    pub(super) fn runtime() -> Handle {
        static RUNTIME: DedicatedRuntime =
            DedicatedRuntime::new("custom-metrics", || thread_count().into());
        RUNTIME.handle()
    }

    pub(super) fn share_of(&self, namespace: &Name) -> Arc<NamespaceShare> {
        let mut shares = self.shares.lock();
        let known = shares.entry(namespace.clone()).or_default();
        let share = known.upgrade().unwrap_or_else(|| {
            Arc::new(NamespaceShare {
                namespace: namespace.clone(),
                debts: self.debts.clone(),
                queue: tokio::sync::Mutex::default(),
                latest_cost: FIRST_EXPECTED_COST.into(),
            })
        });
        *known = Arc::downgrade(&share);
        share
    }

    pub(super) fn forget_idle_namespaces(&self) {
        self.shares.lock().retain(|_, it| it.strong_count() > 0);
    }
}

impl NamespaceShare {
    /// A page whose own cost is not known is expected to be like the namespace's latest.
    pub async fn wait(&self, own_cost: Option<Duration>) -> AdmittedScrape<'_> {
        let _first = self.queue.lock().await;
        loop {
            let expected = own_cost.unwrap_or_else(|| *self.latest_cost.lock());
            if (self.debts.lock()).try_begin(&self.namespace, expected, Instant::now()) {
                return self.admit(expected);
            }
            sleep(CpuDebts::STEP).await;
        }
    }

    /// For work that a user waits for. `None` if the namespace is far over its share.
    pub fn skip_queue(&self) -> Option<AdmittedScrape<'_>> {
        let is_refused = (self.debts.lock()).is_far_over_share(&self.namespace, Instant::now());
        (!is_refused).then(|| self.admit(Duration::ZERO))
    }

    fn admit(&self, expected: Duration) -> AdmittedScrape<'_> {
        AdmittedScrape {
            share: self,
            expected,
            used: Duration::ZERO,
        }
    }
}

impl AdmittedScrape<'_> {
    /// Also returns the CPU time that `scrape` took.
    pub async fn run<T>(mut self, mut scrape: Pin<Box<impl Future<Output = T>>>) -> (T, Duration) {
        let timed = poll_fn(|context| {
            let began = ThreadTime::now();
            let poll = scrape.as_mut().poll(context);
            self.used += began.elapsed();
            poll
        });
        let result = timed.await;
        *self.share.latest_cost.lock() = self.used;
        (result, self.used)
    }
}

impl Drop for AdmittedScrape<'_> {
    fn drop(&mut self) {
        let mut debts = self.share.debts.lock();
        debts.end(
            &self.share.namespace,
            self.expected,
            self.used,
            Instant::now(),
        );
    }
}

/// Half of the cores stay free for all other work.
fn thread_count() -> u8 {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    u8::try_from(cores / 2)
        .unwrap_or(MAX_THREADS)
        .clamp(1, MAX_THREADS)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pages_of_unknown_cost_begin_a_few_at_a_time_until_one_has_proved_cheap() {
        let share = ScrapeExecutor::new(Nanocores(500_000_000)).share_of(&"shop".into());
        let admit_all = || {
            let tries = (0..100).map(|_| tokio::task::unconstrained(share.wait(None)));
            tries
                .filter_map(FutureExt::now_or_never)
                .collect::<Vec<_>>()
        };
        let mut first = admit_all();
        assert_eq!(first.len(), 21);
        first.pop().unwrap().run(Box::pin(async {})).await;
        drop(first);
        assert_eq!(admit_all().len(), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn a_cancelled_scrape_pays_for_what_it_has_used() {
        let share = ScrapeExecutor::new(Nanocores(1_000_000)).share_of(&"shop".into());
        let busy_then_pending = Box::pin(async {
            let began = ThreadTime::now();
            while began.elapsed() < Duration::from_millis(10) {}
            std::future::pending::<()>().await;
        });
        let scrape = share.skip_queue().unwrap().run(busy_then_pending);
        assert!(scrape.now_or_never().is_none());
        assert!(share.wait(Some(Duration::ZERO)).now_or_never().is_none());
    }
}
