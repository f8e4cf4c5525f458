//! Sees to it that each detached pod is replaced, or else put back.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::Drains;
use crate::{
    cluster::CallError,
    model::{Name, Pod, Uid, WallTime, Window, marks},
    policy::drain::{detached_from, spare},
};

/// How often replacements are looked for: at first, and once a drain has gone on for long.
const FIRST_SEARCH: Duration = Duration::from_millis(500);
const SLOWEST_SEARCH: Duration = Duration::from_secs(5);
const FIRST_SWEEP: Duration = Duration::from_millis(500);
/// A write that was under way when its drain stopped has shown up well before the pauses reach this.
const SLOWEST_SWEEP: Duration = Duration::from_secs(8);
const REATTACHED_AT_ONCE: usize = 16;

/// After a pause, the detached pods on `node` that can go, from the ReplicaSets of `serving`.
pub async fn replaced(
    drains: &Drains,
    node: &Name,
    serving: Vec<Arc<Pod>>,
    window: Window,
) -> Vec<Uid> {
    let age = WallTime::now().since(window.started);
    sleep((age / 100).clamp(FIRST_SEARCH, SLOWEST_SEARCH)).await;
    let sets: BTreeSet<_> = (serving.iter())
        .filter_map(|pod| Some((&pod.namespace, detached_from(pod)?)))
        .collect();
    let mut searches = Vec::new();
    for (namespace, hash) in sets {
        searches.push(spare_in(drains, node, namespace, hash));
    }
    join_all(searches).await.concat()
}

async fn spare_in(drains: &Drains, node: &Name, namespace: &Name, hash: &str) -> Vec<Uid> {
    let index = &drains.context.index;
    let replicas = match drains.context.writer.replicas_of(namespace, hash).await {
        Ok(replicas) => replicas,
        Err(error) => {
            warn!(%namespace, %error, "cannot read the ReplicaSet of a detached pod");
            return Vec::new();
        }
    };
    let is_of_set =
        |pod: &Pod| pod.labels.get(marks::TEMPLATE_HASH).or(detached_from(pod)) == Some(hash);
    let mut pods: Vec<_> = index
        .pods
        .scan(Some(namespace.clone()), is_of_set)
        .collect();
    // Those that can serve the longest are the last to be spared.
    let deadline = |pod: &Pod| index.nodes.get(None, pod.node.as_ref()?)?.terminates_at();
    pods.sort_by_cached_key(|pod| std::cmp::Reverse(deadline(pod)));
    let spare = spare(replicas, pods.iter().map(|it| &**it), node);
    spare.into_iter().map(|pod| pod.uid.clone()).collect()
}

/// Puts back the detached pods that no drain will evict, for ever. This is the one thing that the
/// leader does with the controller switched off: nobody else would.
pub async fn reattach_strays(drains: &Drains) {
    loop {
        drains.strays.notified().await;
        let mut pause = FIRST_SWEEP;
        loop {
            // A Lease that lapses and is renewed asks for no new sweep.
            drains
                .context
                .until(|| drains.context.leadership.is_held())
                .await;
            if sweep(drains).await && pause == SLOWEST_SWEEP {
                break;
            }
            // Drains can stop by the hundred, and one sweep does for them all.
            sleep(FIRST_SWEEP).await;
            pause = match timeout(pause, drains.strays.notified()).await {
                Ok(()) => FIRST_SWEEP,
                Err(_) => (pause * 2).min(SLOWEST_SWEEP),
            };
        }
    }
}

/// Whether there was nothing to do.
async fn sweep(drains: &Drains) -> bool {
    let index = &drains.context.index;
    let detached = |pod: &Pod| detached_from(pod).is_some() && !pod.is_terminating();
    let mut strays: Vec<_> = index.pods.scan(None, detached).collect();
    let is_draining = |pod: &Pod| {
        let node = pod.node.as_ref().and_then(|it| index.nodes.get(None, it));
        node.is_some_and(|it| it.drain_marks().is_under_way())
    };
    strays.retain(|pod| !(is_draining(pod) && drains.may_write()));
    let is_settled = strays.is_empty();
    let reattach = |pod: Arc<Pod>| async move {
        if drains.context.leadership.is_held() {
            match drains.context.writer.reattach(&(&*pod).into()).await {
                Err(CallError::Conflict) => {}
                result => drains.report_reattached(&pod, result),
            }
        }
    };
    stream::iter(strays)
        .for_each_concurrent(REATTACHED_AT_ONCE, reattach)
        .await;
    is_settled
}

#[cfg(test)]
mod tests {
    use prometheus_client::registry::Registry;
    use serde_json::json;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::{
        cluster::{Candidate, Index, Switches, Writer, mirror},
        control::{Context, Rescales, drain::Metrics},
        policy::drain::Rules,
        testing::mock_client,
    };

    /// A Lease that lapses and is renewed wakes nobody in between, so no new sweep is asked for.
    #[tokio::test(start_paused = true)]
    async fn a_sweep_that_finds_the_lease_lapsed_goes_on_once_it_is_renewed() {
        let pod_read = CancellationToken::new();
        let on_read = pod_read.clone();
        let client = mock_client(move |url| {
            if url.contains("/pods/web") {
                on_read.cancel();
            }
            let pod = json!({"namespace": "a", "name": "web", "labels": {marks::DETACHED: "1"}});
            let list = json!({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": pod}]});
            (!url.contains("watch=true")).then_some((200, list))
        });
        let (candidate, leadership) = Candidate::new(client.clone(), "ops", "me".into());
        let context = Context {
            index: Arc::new(Index::default()),
            store: Arc::new(crate::store::Store::new(SLOWEST_SWEEP)),
            writer: Writer::new(client.clone()),
            leadership,
            switches: Switches::new(client.clone(), "ops", "*".parse().unwrap()).0,
            rescales: Rescales::register(&mut Registry::default()),
        };
        let rules = Rules {
            lead: Duration::ZERO,
            turns: 1,
            system_grace: Duration::ZERO,
            excluded: Vec::new(),
            home: "ops".into(),
        };
        let drains = Drains::new(context, rules, None, Metrics::default());
        drains.strays.notify_one();
        let renew_late = async {
            sleep(SLOWEST_SWEEP).await;
            candidate.campaign(CancellationToken::new()).await;
        };
        let pods = mirror::<Pod>(client, &drains.context.index.pods);
        let all = Box::pin(async { tokio::join!(pods, reattach_strays(&drains), renew_late) });
        let ended = timeout(Duration::from_mins(1), pod_read.run_until_cancelled(all)).await;
        assert!(ended.is_ok(), "the pod stays detached");
    }
}
