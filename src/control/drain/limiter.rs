//! Limits how many of one drain's requests are under way at once, so that pods which hold each other
//! up do not hold up the rest.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OnceCell, OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    cluster::EvictionClient,
    model::{Name, Pod, Selector},
};

/// Evictions under one budget race to update it, and each loser sleeps for half a second.
const PER_BUDGET: usize = 8;
const PER_NAMESPACE: usize = 32;
/// The budgets only make a drain faster, so they are not worth a long wait.
const LIST_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct EvictionLimiter(Mutex<HashMap<Name, Arc<NamespaceLimits>>>);

struct NamespaceLimits {
    budgets: OnceCell<Vec<BudgetLimit>>,
    others: Arc<Semaphore>,
}

struct BudgetLimit {
    selector: Selector,
    permits: Arc<Semaphore>,
}

impl EvictionLimiter {
    pub async fn acquire_for_eviction(
        &self,
        client: &dyn EvictionClient,
        pod: &Pod,
    ) -> Option<OwnedSemaphorePermit> {
        let namespace = self.namespace_limits(pod);
        let list = async || {
            let listed = timeout(LIST_TIMEOUT, client.budget_selectors(&pod.namespace)).await;
            // One budget may cover them all.
            let selectors = (listed.ok().and_then(Result::ok)).unwrap_or(vec![Selector::default()]);
            let budget = |selector| BudgetLimit {
                selector,
                permits: Arc::new(Semaphore::new(PER_BUDGET)),
            };
            selectors.into_iter().map(budget).collect()
        };
        let budgets = namespace.budgets.get_or_init(list).await;
        let budget = budgets.iter().find(|it| it.selector.matches(&pod.labels));
        let permits = budget.map_or(&namespace.others, |it| &it.permits);
        permits.clone().acquire_owned().await.ok()
    }

    /// For a request that no budget sees.
    pub async fn acquire_for_other_request(&self, pod: &Pod) -> Option<OwnedSemaphorePermit> {
        let permits = self.namespace_limits(pod).others.clone();
        permits.acquire_owned().await.ok()
    }

    fn namespace_limits(&self, pod: &Pod) -> Arc<NamespaceLimits> {
        let new = || {
            Arc::new(NamespaceLimits {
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
