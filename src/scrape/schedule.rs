//! Decides when each node is scraped. Every node has a task of its own, so that after
//! its warm-up none waits for another.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};
use tracing::{info, warn};

use super::{
    KubeletClient, ScrapeMetrics,
    timer::{MAX_WARM_UP, ScrapeOutcome, ScrapeTimer, random_fraction},
    warm_up::{NodeWarmUp, WarmUpLimiter},
};
use crate::{
    cluster::ClusterCache,
    model::{Name, Node, ScrapeError, Selector, Uid, WallTime},
    runner::{DedicatedRuntime, KeyedTasks, Runner},
    store::{LastScrapeStatus, MetricStore, NodeReadings, NodeSampleWriter},
};

/// Changes to nodes come in bursts, and each pass looks at them all.
const RECONCILE_PAUSE: Duration = Duration::from_millis(250);

/// One thread is ample for 5,000 nodes. With more, each reply would wake a second one, which costs
/// as much as parsing it.
static RUNTIME: DedicatedRuntime = DedicatedRuntime::new("kubelet-scrape", || 1);

pub struct KubeletScraper {
    pub cache: Arc<ClusterCache>,
    pub store: Arc<MetricStore>,
    pub kubelets: Arc<KubeletClient>,
    pub nodes: Selector,
    pub resolution: Duration,
    pub metrics: ScrapeMetrics,
    pub runner: Runner,
}

/// A Node that is made again under the same name is scraped afresh.
#[derive(Clone, PartialEq, Eq, Hash)]
struct NodeId(Name, Uid);

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl KubeletScraper {
    /// Scrapes the selected nodes for ever. The receiver turns true once each node has its first CPU
    /// rates or has failed, or after a timeout.
    pub fn spawn(self, tasks: &mut JoinSet<()>) -> watch::Receiver<bool> {
        let (warm, is_warm) = watch::channel(false);
        tasks.spawn_on(self.run(warm), &RUNTIME.handle());
        is_warm
    }

    async fn run(self, warm: watch::Sender<bool>) {
        self.cache.wait_for_sync().await;
        let scraper = Arc::new(self);
        let mut changes = scraper.cache.nodes.changes();
        let mut tasks = KeyedTasks::new(&scraper.runner, "kubelet-scrape");
        let first_rates = TaskTracker::new();
        let limiter = scraper.reconcile_tasks(&mut tasks, &first_rates);
        first_rates.close();
        if first_rates.is_empty() && scraper.nodes != Selector::default() {
            warn!("--node-selector matches no node");
        }
        let warm_up = async {
            let complete = wait_for_first_rates(limiter, &first_rates).await;
            info!(complete, "first scrapes are over");
            warm.send_replace(true);
        };
        let follow_nodes = async {
            while changes.changed().await.is_ok() {
                scraper.reconcile_tasks(&mut tasks, &first_rates);
                sleep(RECONCILE_PAUSE).await;
            }
        };
        tokio::join!(warm_up, follow_nodes);
    }

    /// Returns the limiter for the warm-up of the new nodes.
    fn reconcile_tasks(
        self: &Arc<Self>,
        tasks: &mut KeyedTasks<NodeId, Arc<Node>>,
        first_rates: &TaskTracker,
    ) -> WarmUpLimiter {
        let selected = self
            .cache
            .nodes
            .scan(None, |node| self.nodes.matches(&node.labels));
        let mut new: HashMap<_, _> = selected
            .map(|it| (NodeId(it.name.clone(), it.uid.clone()), it))
            .collect();
        tasks.retain(|node| {
            let is_selected = new.contains_key(node);
            if !is_selected {
                self.store.remove_node(&node.0);
            }
            is_selected
        });
        new.retain(|id, node| tasks.update(id, node.clone()).is_err());
        let limiter = WarmUpLimiter::for_nodes(new.len());
        for (id, node) in new {
            let scraper = self.clone();
            let writer = Arc::new(self.store.add_node(node.name.clone()));
            let mut warm_up = Some((limiter.add_node(), first_rates.token()));
            tasks.upsert(id, node, move |node| {
                (scraper.clone()).run_scrape_loop(node, writer.clone(), warm_up.take())
            });
        }
        limiter
    }

    async fn run_scrape_loop(
        self: Arc<Self>,
        current: watch::Receiver<Arc<Node>>,
        writer: Arc<NodeSampleWriter>,
        mut warm_up: Option<(NodeWarmUp, TaskTrackerToken)>,
    ) {
        let mut timer = ScrapeTimer::new(Instant::now(), self.resolution, random_fraction());
        let mut connection = None;
        loop {
            let permit = warm_up.as_mut().map(|(it, _)| it.acquire());
            let permit = OptionFuture::from(permit).await.unwrap_or_default();
            let began = Instant::now();
            let node = current.borrow().clone();
            let pods = || self.cache.pods.on_node(&node.name);
            // Boxed, so that a sleeping task does not hold the memory of a running scrape.
            let scrape = Box::pin(self.kubelets.scrape_resources(&node, pods, &mut connection));
            let result = permit.hold_during(scrape).await;
            let has_usage = || {
                self.store
                    .node_usage(&node.name, began.into_std())
                    .is_some()
            };
            let was_served = has_usage();
            let outcome = self.publish(&node, &writer, result, began.elapsed());
            // The node's clock has jumped, or the pod cache is stale and will soon gain pods.
            if was_served && !has_usage() || !self.cache.pods.status.is_fresh() {
                timer.restart_warm_up();
            }
            if outcome != ScrapeOutcome::NeedsSecondSample {
                drop(warm_up.take());
            }
            drop(node);
            sleep_until(timer.next_scrape_at(began, outcome)).await;
        }
    }

    fn publish(
        &self,
        node: &Node,
        writer: &NodeSampleWriter,
        result: Result<NodeReadings, ScrapeError>,
        took: Duration,
    ) -> ScrapeOutcome {
        let outcome = match &result {
            Ok(readings) => {
                if readings.lacks_all_containers() {
                    warn!(
                        node = &*node.name,
                        "a kubelet reports no usable sample for any of its running containers; check its log for errors from the container runtime"
                    );
                }
                writer.publish(node, readings, Instant::now().into_std());
                if writer.needs_second_sample() {
                    ScrapeOutcome::NeedsSecondSample
                } else {
                    ScrapeOutcome::Complete
                }
            }
            Err(ScrapeError { cause, detail }) => {
                let fix = cause.suggested_kubelet_fix();
                warn!(
                    node = &*node.name,
                    detail, "cannot scrape a kubelet: {cause}; {fix}"
                );
                ScrapeOutcome::Failed
            }
        };
        let fault = result.err();
        self.metrics
            .record_scrape(fault.as_ref().map(|fault| fault.cause), took);
        writer.record_scrape(LastScrapeStatus {
            ended: WallTime::now(),
            took,
            error: fault,
        });
        outcome
    }
}

/// Returns `false` on a timeout. That starts only once every node has released its first permit.
async fn wait_for_first_rates(limiter: WarmUpLimiter, first_rates: &TaskTracker) -> bool {
    limiter.wait_for_first_scrapes().await;
    timeout(MAX_WARM_UP, first_rates.wait()).await.is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn slow_first_scrapes_do_not_use_up_the_wait_for_rates() {
        for (rates_after, is_complete, seconds) in [(31, true, 56), (600, false, 60)] {
            let (limiter, first_rates, began) = (
                WarmUpLimiter::for_nodes(100),
                TaskTracker::new(),
                Instant::now(),
            );
            for _ in 0..100 {
                let mut node = limiter.add_node();
                first_rates.spawn(async move {
                    let permit = node.acquire().await;
                    permit
                        .hold_during(Box::pin(sleep(Duration::from_secs(1))))
                        .await;
                    sleep(Duration::from_secs(rates_after)).await;
                });
            }
            first_rates.close();
            assert_eq!(
                wait_for_first_rates(limiter, &first_rates).await,
                is_complete
            );
            assert_eq!(began.elapsed(), Duration::from_secs(seconds));
        }
    }
}
