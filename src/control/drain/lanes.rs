//! Limits how many of one drain's requests are under way at once, so that pods which hold each other
//! up do not hold up the rest.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OnceCell, OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    cluster::Writer,
    model::{Name, Pod, Selector},
};

/// Evictions under one budget race to update it, and each loser sleeps for half a second.
const PER_BUDGET: usize = 8;
const PER_NAMESPACE: usize = 32;
/// The budgets only make a drain faster, so they are not worth a long wait.
const LIST_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Lanes(Mutex<HashMap<Name, Arc<Namespace>>>);

struct Namespace {
    budgets: OnceCell<Vec<Budget>>,
    others: Arc<Semaphore>,
}

struct Budget {
    selector: Selector,
    lane: Arc<Semaphore>,
}

impl Lanes {
    pub async fn for_eviction(&self, writer: &Writer, pod: &Pod) -> Option<OwnedSemaphorePermit> {
        let namespace = self.namespace(pod);
        let list = async || {
            let listed = timeout(LIST_PATIENCE, writer.budgets(&pod.namespace)).await;
            // One budget may cover them all.
            let selectors = (listed.ok().and_then(Result::ok)).unwrap_or(vec![Selector::default()]);
            let budget = |selector| Budget {
                selector,
                lane: Arc::new(Semaphore::new(PER_BUDGET)),
            };
            selectors.into_iter().map(budget).collect()
        };
        let budgets = namespace.budgets.get_or_init(list).await;
        let budget = budgets.iter().find(|it| it.selector.matches(&pod.labels));
        let lane = budget.map_or(&namespace.others, |it| &it.lane);
        lane.clone().acquire_owned().await.ok()
    }

    /// For a request that no budget sees.
    pub async fn for_other(&self, pod: &Pod) -> Option<OwnedSemaphorePermit> {
        let lane = self.namespace(pod).others.clone();
        lane.acquire_owned().await.ok()
    }

    fn namespace(&self, pod: &Pod) -> Arc<Namespace> {
        let new = || {
            Arc::new(Namespace {
                budgets: OnceCell::new(),
                others: Arc::new(Semaphore::new(PER_NAMESPACE)),
            })
        };
        let mut namespaces = self.0.lock();
        namespaces
            .entry(pod.namespace.clone())
            .or_insert_with(new)
            .clone()
    }
}
