//! Carries out the plan for one node's pods.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::{
    context::{DrainController, delay_until},
    limiter::EvictionLimiter,
    outcome::PodRequestOutcome,
    surge,
};
use crate::{
    cluster::{EvictionResult, PodId, RequestError},
    model::{DrainWindow, Node, Pod, Uid, WallTime},
    policy::drain::{EvictionAttempts, EvictionStatus, PodDrainAction, plan_drain},
    runner::sleep_if_some,
};

/// Every pod in the cluster wakes the loop, so changes are taken in batches.
const BATCH_PERIOD: Duration = Duration::from_millis(50);
/// What an eviction gets when there is no time to wait for it, before a deletion takes its place.
const MIN_EVICTION_TIMEOUT: Duration = Duration::from_secs(1);
/// Before asking again for what this replica could not confirm, or was not allowed to do.
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("the eviction was not answered in time")]
struct EvictionTimedOut;

/// Ends when the node is empty of all that leaves.
pub async fn remove_pods(controller: &DrainController, node: &Node, window: DrainWindow) {
    let (pods, limiter) = (&controller.pods, EvictionLimiter::default());
    let mut changes = pods.changes();
    let mut histories: HashMap<Uid, EvictionAttempts> = HashMap::new();
    let (mut requests, mut busy) = (FuturesUnordered::new(), HashSet::new());
    let (mut searches, mut reported) = (FuturesUnordered::new(), HashSet::new());
    loop {
        changes.mark_unchanged();
        let history = |pod: &Pod| histories.get(&pod.uid).copied().unwrap_or_default();
        let plan_for = |pods: &[Arc<Pod>]| {
            plan_drain(pods, history, window, &controller.rules, WallTime::now())
        };
        let plan = plan_for(&pods.on_node(&node.name));
        if plan.is_complete && requests.is_empty() {
            // The machine may be rebooted on this word, and the watch may lag or be broken.
            let is_over = |pods: &[Arc<Pod>]| plan_for(pods).is_complete;
            match controller
                .client
                .pods_on_node_satisfy(&node.name, &is_over)
                .await
            {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => {
                    warn!(node = %node.name, %error, "cannot confirm that a drain is over");
                }
            }
            sleep(RETRY_DELAY).await;
            continue;
        }
        let mut serving = Vec::new();
        for (pod, step) in plan.actions {
            if step == PodDrainAction::AwaitReplacement {
                serving.push(pod);
            } else if busy.insert(pod.uid.clone()) {
                let limiter = &limiter;
                requests.push(async move {
                    let outcome = send_when_permitted(controller, limiter, &pod, step).await;
                    // Not within an eviction's time limit, where a pause would count as a refusal.
                    if matches!(outcome, PodRequestOutcome::Postponed)
                        && !controller.gate.may_write()
                    {
                        sleep(RETRY_DELAY).await;
                    }
                    (outcome, pod, step)
                });
            }
        }
        if !serving.is_empty() && searches.is_empty() {
            searches.push(surge::find_replaced_pods(
                controller, &node.name, serving, window,
            ));
        }
        tokio::select! {
            Some(first) = requests.next() => {
                let ready = std::iter::from_fn(|| requests.next().now_or_never().flatten());
                for (outcome, pod, step) in std::iter::once(first).chain(ready) {
                    busy.remove(&pod.uid);
                    record_outcome(histories.entry(pod.uid.clone()).or_default(), step, &outcome);
                    let is_first = reported.insert((pod.uid.clone(), std::mem::discriminant(&outcome)));
                    controller.report_pod_request(&pod, window, &outcome, is_first);
                }
            }
            Some(replaced) = searches.next() => {
                for uid in replaced {
                    histories.entry(uid).or_default().is_replaced = true;
                }
            }
            () = sleep_if_some(plan.requeue_at.map(delay_until)) => {}
            _ = async { sleep(BATCH_PERIOD).await; changes.changed().await } => {}
        }
    }
}

async fn send_when_permitted(
    controller: &DrainController,
    limiter: &EvictionLimiter,
    pod: &Pod,
    step: PodDrainAction,
) -> PodRequestOutcome {
    let PodDrainAction::Evict(deadline_limits) = step else {
        let _permit = limiter.acquire_for_other_request(pod).await;
        return send_request(controller, pod, step).await;
    };
    let evict = async {
        let _permit = limiter.acquire_for_eviction(&*controller.client, pod).await;
        send_request(controller, pod, step).await
    };
    let time_left = deadline_limits.force_at.since(WallTime::now());
    let answer = timeout(time_left.max(MIN_EVICTION_TIMEOUT), evict).await;
    answer.unwrap_or_else(|_| PodRequestOutcome::Failed(RequestError::other(EvictionTimedOut)))
}

async fn send_request(
    controller: &DrainController,
    pod: &Pod,
    step: PodDrainAction,
) -> PodRequestOutcome {
    let _permit = controller.request_permits.acquire().await;
    if !controller.gate.may_write() {
        return PodRequestOutcome::Postponed;
    }
    let (client, pod, now) = (&controller.client, &PodId::from(pod), WallTime::now());
    let outcome = |started| {
        move |eviction| match eviction {
            EvictionResult::Started => started,
            EvictionResult::Gone => PodRequestOutcome::Gone,
            EvictionResult::Blocked(reason) => PodRequestOutcome::Blocked(reason),
        }
    };
    let result = match step {
        PodDrainAction::AwaitReplacement => Ok(PodRequestOutcome::Postponed),
        PodDrainAction::Detach => match client.detach(pod).await {
            Err(RequestError::Conflict) => Ok(PodRequestOutcome::Postponed),
            result => result.map(|()| PodRequestOutcome::Detached),
        },
        PodDrainAction::Evict(deadline_limits) => {
            let grace = deadline_limits.grace_period_at(now);
            (client.evict(pod, Some(grace)).await).map(outcome(PodRequestOutcome::Evicted(grace)))
        }
        PodDrainAction::Delete(deadline_limits) => {
            let grace = deadline_limits.grace_period_at(now);
            (client.delete_pod(pod, grace).await).map(outcome(PodRequestOutcome::Deleted(grace)))
        }
        PodDrainAction::Shorten(grace) => {
            (client.delete_pod(pod, grace).await).map(outcome(PodRequestOutcome::Shortened(grace)))
        }
    };
    result.unwrap_or_else(PodRequestOutcome::Failed)
}

fn record_outcome(
    history: &mut EvictionAttempts,
    step: PodDrainAction,
    outcome: &PodRequestOutcome,
) {
    history.count = history.count.saturating_add(1);
    history.last_at = WallTime::now();
    history.status = match (outcome, step) {
        (PodRequestOutcome::Detached | PodRequestOutcome::Postponed, _)
        | (_, PodDrainAction::Detach) => history.status,
        (
            PodRequestOutcome::Blocked(_) | PodRequestOutcome::Failed(_),
            PodDrainAction::Evict(_),
        ) => EvictionStatus::Refused,
        (PodRequestOutcome::Blocked(_) | PodRequestOutcome::Failed(_), _) => {
            EvictionStatus::DeleteRefused
        }
        _ => EvictionStatus::Removed,
    };
}
