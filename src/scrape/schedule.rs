//! Decides when each node is scraped. Every node has a task of its own, so that after
//! the start none waits for another.

use std::{collections::HashSet, fmt, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};
use tracing::{info, warn};

use super::{
    KubeletClient, ScrapeMetrics,
    pace::{LONGEST_HURRY, Outcome, Pace, random_fraction},
    start::{Turn, Turns},
};
use crate::{
    cluster::Index,
    model::{Name, Node, ScrapeFault, Selector, Uid, WallTime},
    runner::{KeyedTasks, Runner},
    store::{Attempt, NodeReadings, NodeWriter, Store},
};

/// Changes to nodes come in bursts, and each pass looks at them all.
const RECONCILE_PAUSE: Duration = Duration::from_millis(250);

pub struct Scraper {
    pub index: Arc<Index>,
    pub store: Arc<Store>,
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

impl Scraper {
    /// Scrapes the selected nodes for ever. Sets `warm` once each has given its first rates or
    /// failed, or after a bounded wait for that.
    pub async fn run(self, warm: watch::Sender<bool>) {
        self.index.synced().await;
        let scraper = Arc::new(self);
        let mut changes = scraper.index.nodes.changes();
        let mut tasks = KeyedTasks::new(&scraper.runner, "kubelet-scrape");
        let warming = TaskTracker::new();
        let turns = scraper.reconcile(&mut tasks, &warming);
        warming.close();
        if warming.is_empty() && scraper.nodes != Selector::default() {
            warn!("--node-selector matches no node");
        }
        let warm_up = async {
            let complete = await_first_rates(turns, &warming).await;
            info!(complete, "first scrapes are over");
            warm.send_replace(true);
        };
        let follow_nodes = async {
            while changes.changed().await.is_ok() {
                scraper.reconcile(&mut tasks, &warming);
                sleep(RECONCILE_PAUSE).await;
            }
        };
        tokio::join!(warm_up, follow_nodes);
    }

    /// Returns the turns of the nodes that are new.
    fn reconcile(
        self: &Arc<Self>,
        tasks: &mut KeyedTasks<NodeId, ()>,
        warming: &TaskTracker,
    ) -> Turns {
        let selected = self
            .index
            .nodes
            .scan(None, |node| self.nodes.matches(&node.labels));
        let mut new: HashSet<_> = selected
            .map(|it| NodeId(it.name.clone(), it.uid.clone()))
            .collect();
        tasks.retain(|node| {
            let is_selected = new.contains(node);
            if !is_selected {
                self.store.remove_node(&node.0);
            }
            is_selected
        });
        new.retain(|node| tasks.input(node).is_none());
        let turns = Turns::among(new.len());
        for node in new {
            let (scraper, name) = (self.clone(), node.0.clone());
            let writer = Arc::new(self.store.add_node(name.clone()));
            let mut first_run = Some((turns.queue(), warming.token()));
            tasks.upsert(node, (), move |_| {
                let (turn, warming) = first_run.take().unzip();
                (scraper.clone()).scrape_node(name.clone(), writer.clone(), turn, warming)
            });
        }
        turns
    }

    async fn scrape_node(
        self: Arc<Self>,
        name: Name,
        writer: Arc<NodeWriter>,
        turn: Option<impl Future<Output = Turn>>,
        mut warming: Option<TaskTrackerToken>,
    ) {
        let mut pace = Pace::new(Instant::now(), self.resolution, random_fraction());
        let mut connection = None;
        let mut turn = OptionFuture::from(turn).await.unwrap_or_default();
        loop {
            let began = Instant::now();
            let Some(node) = self.index.nodes.get(None, &name) else {
                return;
            };
            let pods = self.index.pods.on_node(&name);
            // Boxed, so that a sleeping task does not hold the memory of a running scrape.
            let scrape = Box::pin(self.kubelets.scrape(&node, pods, &mut connection));
            let result = std::mem::take(&mut turn).spend_on(scrape).await;
            let has_usage = || self.store.node_usage(&name, began.into_std()).is_some();
            let was_served = has_usage();
            let outcome = self.publish(&node, &writer, result, began.elapsed());
            // The node's clock has jumped, or pods are about to come to light.
            if was_served && !has_usage() || !self.index.pods.status.is_fresh() {
                pace.interrupt();
            }
            if outcome != Outcome::AwaitsRates {
                drop(warming.take());
            }
            drop(node);
            sleep_until(pace.next(began, outcome)).await;
        }
    }

    fn publish(
        &self,
        node: &Node,
        writer: &NodeWriter,
        result: Result<NodeReadings, ScrapeFault>,
        took: Duration,
    ) -> Outcome {
        let outcome = match &result {
            Ok(readings) => {
                if readings.lack_all_containers() {
                    warn!(
                        node = &*node.name,
                        "a kubelet reports no usable sample for any of its running containers; check its log for errors from the container runtime"
                    );
                }
                writer.publish(node, readings, Instant::now().into_std());
                if writer.awaits_rates() {
                    Outcome::AwaitsRates
                } else {
                    Outcome::Complete
                }
            }
            Err(ScrapeFault { cause, detail }) => {
                let fix = cause.kubelet_fix();
                warn!(
                    node = &*node.name,
                    detail, "cannot scrape a kubelet: {cause}; {fix}"
                );
                Outcome::Failed
            }
        };
        let fault = result.err();
        self.metrics
            .count(fault.as_ref().map(|fault| fault.cause), took);
        writer.record(Attempt {
            ended: WallTime::now(),
            took,
            fault,
        });
        outcome
    }
}

/// Whether they all came in time. The last node to get its turn has as long as the first.
async fn await_first_rates(turns: Turns, warming: &TaskTracker) -> bool {
    turns.over().await;
    timeout(LONGEST_HURRY, warming.wait()).await.is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn slow_first_scrapes_do_not_use_up_the_wait_for_rates() {
        for (rates_after, is_complete, seconds) in [(20, true, 45), (600, false, 50)] {
            let (turns, warming, began) = (Turns::among(100), TaskTracker::new(), Instant::now());
            for _ in 0..100 {
                let turn = turns.queue();
                warming.spawn(async move {
                    let turn = turn.await;
                    turn.spend_on(Box::pin(sleep(Duration::from_secs(1)))).await;
                    sleep(Duration::from_secs(rates_after)).await;
                });
            }
            warming.close();
            assert_eq!(await_first_rates(turns, &warming).await, is_complete);
            assert_eq!(began.elapsed(), Duration::from_secs(seconds));
        }
    }
}
