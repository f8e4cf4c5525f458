//! Sees to it that each detached pod is replaced, or else put back.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::context::DrainController;
use crate::{
    cluster::{RequestError, Suspension},
    model::{ControllerMode, DrainWindow, Name, Pod, Uid, WallTime, keys},
    policy::drain::{detached_template_hash, surplus_detached_pods},
};

/// How often replacements are looked for: at first, and once a drain has gone on for long.
const FIRST_SEARCH_DELAY: Duration = Duration::from_millis(500);
const SLOWEST_SEARCH_DELAY: Duration = Duration::from_secs(5);
const FIRST_REATTACH_DELAY: Duration = Duration::from_millis(500);
/// A write that was under way when its drain stopped has shown up well before the pauses reach this.
const SLOWEST_REATTACH_DELAY: Duration = Duration::from_secs(8);
const REATTACHED_AT_ONCE: usize = 16;

/// After a pause, the detached pods on `node` that can go, from the ReplicaSets of `serving`.
pub async fn find_replaced_pods(
    controller: &DrainController,
    node: &Name,
    serving: Vec<Arc<Pod>>,
    window: DrainWindow,
) -> Vec<Uid> {
    let age = WallTime::now().since(window.started);
    sleep((age / 100).clamp(FIRST_SEARCH_DELAY, SLOWEST_SEARCH_DELAY)).await;
    let sets: BTreeSet<_> = (serving.iter())
        .filter_map(|pod| Some((&pod.namespace, detached_template_hash(pod)?)))
        .collect();
    let mut searches = Vec::new();
    for (namespace, hash) in sets {
        searches.push(replaced_pods_in_set(controller, node, namespace, hash));
    }
    join_all(searches).await.concat()
}

async fn replaced_pods_in_set(
    controller: &DrainController,
    node: &Name,
    namespace: &Name,
    hash: &str,
) -> Vec<Uid> {
    let replicas = match controller.client.replica_set_size(namespace, hash).await {
        Ok(replicas) => replicas,
        Err(error) => {
            warn!(%namespace, %error, "cannot read the ReplicaSet of a detached pod");
            return Vec::new();
        }
    };
    let is_of_set = |pod: &Pod| {
        pod.labels
            .get(keys::POD_TEMPLATE_HASH)
            .or(detached_template_hash(pod))
            == Some(hash)
    };
    let mut pods: Vec<_> = controller
        .pods
        .scan(Some(namespace.clone()), is_of_set)
        .collect();
    // Those that can serve the longest are the last to be spared.
    let deadline = |pod: &Pod| {
        controller
            .nodes
            .get(None, pod.node.as_ref()?)?
            .terminates_at()
    };
    pods.sort_by_cached_key(|pod| std::cmp::Reverse(deadline(pod)));
    let spare = surplus_detached_pods(replicas, pods.iter().map(|it| &**it), node);
    spare.into_iter().map(|pod| pod.uid.clone()).collect()
}

/// Puts back the detached pods that no drain will evict, for ever. This is the one thing that the
/// leader does with the controller switched off: nobody else would.
pub async fn reattach_leftover_detached_pods(controller: &DrainController) {
    loop {
        controller.reattach_needed.notified().await;
        let mut pause = FIRST_REATTACH_DELAY;
        loop {
            // A Lease that lapses and is renewed asks for no new pass.
            (controller.gate)
                .wait_for(|mode| !matches!(mode, Err(Suspension::NotLeader)))
                .await;
            if try_reattach_pod(controller).await && pause == SLOWEST_REATTACH_DELAY {
                break;
            }
            // Drains can stop by the hundred, and one pass does for them all.
            sleep(FIRST_REATTACH_DELAY).await;
            pause = match timeout(pause, controller.reattach_needed.notified()).await {
                Ok(()) => FIRST_REATTACH_DELAY,
                Err(_) => (pause * 2).min(SLOWEST_REATTACH_DELAY),
            };
        }
    }
}

/// Whether there was nothing to do.
async fn try_reattach_pod(controller: &DrainController) -> bool {
    let detached = |pod: &Pod| detached_template_hash(pod).is_some() && !pod.is_terminating();
    let mut left_behind: Vec<_> = controller.pods.scan(None, detached).collect();
    let is_draining = |pod: &Pod| {
        let node = pod
            .node
            .as_ref()
            .and_then(|it| controller.nodes.get(None, it));
        node.is_some_and(|it| it.drain_state().is_in_progress())
    };
    // A paused drain will go on.
    let drains_run = matches!(
        controller.gate.mode(),
        Ok(ControllerMode::On) | Err(Suspension::StaleWatch(_))
    );
    left_behind.retain(|pod| !(is_draining(pod) && drains_run));
    let is_settled = left_behind.is_empty();
    let reattach = |pod: Arc<Pod>| async move {
        if controller.gate.leadership.is_held() {
            match controller.client.reattach(&(&*pod).into()).await {
                Err(RequestError::Conflict) => {}
                result => controller.report_reattached(&pod, result),
            }
        }
    };
    stream::iter(left_behind)
        .for_each_concurrent(REATTACHED_AT_ONCE, reattach)
        .await;
    is_settled
}
