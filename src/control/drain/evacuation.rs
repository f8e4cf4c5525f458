//! Carries out the plan for one node's pods.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::{Drains, lanes::Lanes, sleep_until, surge};
use crate::{
    cluster::{CallError, Eviction, PodId, confirm_pods_on},
    model::{Node, Pod, Uid, WallTime, Window},
    policy::drain::{History, Standing, Step, plan},
};

/// Every pod in the cluster makes news, so it is taken in batches.
const NEWS_PERIOD: Duration = Duration::from_millis(50);
/// What an eviction gets when there is no time to wait for it, before a deletion takes its place.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// Before asking again for what this replica could not confirm, or was not allowed to do.
const PAUSE: Duration = Duration::from_secs(1);

/// What became of a request.
pub enum Outcome {
    Detached,
    Evicted(Duration),
    Deleted(Duration),
    Shortened(Duration),
    Gone,
    /// By a disruption budget, for this reason.
    Blocked(String),
    Failed(String),
    /// The pod had changed, or this replica may not write.
    Postponed,
}

/// Ends when the node is empty of all that leaves.
pub async fn run(drains: &Drains, node: &Node, window: Window) {
    let (pods, lanes) = (&drains.context.index.pods, Lanes::default());
    let mut news = pods.changes();
    let mut histories: HashMap<Uid, History> = HashMap::new();
    let (mut requests, mut busy) = (FuturesUnordered::new(), HashSet::new());
    let (mut searches, mut reported) = (FuturesUnordered::new(), HashSet::new());
    loop {
        news.mark_unchanged();
        let history = |pod: &Pod| histories.get(&pod.uid).copied().unwrap_or_default();
        let plan_for =
            |pods: &[Arc<Pod>]| plan(pods, history, window, &drains.rules, WallTime::now());
        let plan = plan_for(&pods.on_node(&node.name));
        if plan.is_over && requests.is_empty() {
            // The machine may be rebooted on this word, and the watch may lag or be broken.
            let is_over = |pods: &[Arc<Pod>]| plan_for(pods).is_over;
            match confirm_pods_on(drains.context.writer.client(), &node.name, is_over).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => {
                    warn!(node = %node.name, %error, "cannot confirm that a drain is over");
                }
            }
            sleep(PAUSE).await;
            continue;
        }
        let mut serving = Vec::new();
        for (pod, step) in plan.steps {
            if step == Step::AwaitReplacement {
                serving.push(pod);
            } else if busy.insert(pod.uid.clone()) {
                let lanes = &lanes;
                requests.push(async move { (send(drains, lanes, &pod, step).await, pod, step) });
            }
        }
        if !serving.is_empty() && searches.is_empty() {
            searches.push(surge::replaced(drains, &node.name, serving, window));
        }
        tokio::select! {
            Some(first) = requests.next() => {
                let ready = std::iter::from_fn(|| requests.next().now_or_never().flatten());
                for (outcome, pod, step) in std::iter::once(first).chain(ready) {
                    busy.remove(&pod.uid);
                    record(histories.entry(pod.uid.clone()).or_default(), step, &outcome);
                    let is_news = reported.insert((pod.uid.clone(), std::mem::discriminant(&outcome)));
                    drains.report_pod(&pod, window, &outcome, is_news);
                }
            }
            Some(replaced) = searches.next() => {
                for uid in replaced {
                    histories.entry(uid).or_default().is_replaced = true;
                }
            }
            () = sleep_until(plan.review) => {}
            _ = async { sleep(NEWS_PERIOD).await; news.changed().await } => {}
        }
    }
}

async fn send(drains: &Drains, lanes: &Lanes, pod: &Pod, step: Step) -> Outcome {
    let Step::Evict(allowance) = step else {
        let _lane = lanes.for_other(pod).await;
        return write(drains, pod, step).await;
    };
    let evict = async {
        let _lane = lanes.for_eviction(&drains.context.writer, pod).await;
        write(drains, pod, step).await
    };
    let patience = allowance.gives_way.since(WallTime::now());
    let answer = timeout(patience.max(LEAST_PATIENCE), evict).await;
    answer.unwrap_or_else(|_| Outcome::Failed("the eviction was not answered in time".into()))
}

async fn write(drains: &Drains, pod: &Pod, step: Step) -> Outcome {
    let _place = drains.requests.acquire().await;
    if !drains.may_write() {
        sleep(PAUSE).await;
        return Outcome::Postponed;
    }
    let (writer, pod, now) = (&drains.context.writer, &PodId::from(pod), WallTime::now());
    let outcome = |started| {
        move |eviction| match eviction {
            Eviction::Started => started,
            Eviction::Gone => Outcome::Gone,
            Eviction::Blocked(reason) => Outcome::Blocked(reason),
        }
    };
    let result = match step {
        Step::AwaitReplacement => Ok(Outcome::Postponed),
        Step::Detach => match writer.detach(pod).await {
            Err(CallError::Conflict) => Ok(Outcome::Postponed),
            result => result.map(|()| Outcome::Detached),
        },
        Step::Evict(allowance) => {
            let grace = allowance.grace(now);
            (writer.evict(pod, Some(grace)).await).map(outcome(Outcome::Evicted(grace)))
        }
        Step::Delete(allowance) => {
            let grace = allowance.grace(now);
            (writer.delete(pod, grace).await).map(outcome(Outcome::Deleted(grace)))
        }
        Step::Shorten(grace) => {
            (writer.delete(pod, grace).await).map(outcome(Outcome::Shortened(grace)))
        }
    };
    result.unwrap_or_else(|error| Outcome::Failed(error.to_string()))
}

fn record(history: &mut History, step: Step, outcome: &Outcome) {
    history.tries = history.tries.saturating_add(1);
    history.tried = WallTime::now();
    history.standing = match (outcome, step) {
        (Outcome::Detached | Outcome::Postponed, _) | (_, Step::Detach) => history.standing,
        (Outcome::Blocked(_) | Outcome::Failed(_), Step::Evict(_)) => Standing::Refused,
        (Outcome::Blocked(_) | Outcome::Failed(_), _) => Standing::Undeletable,
        _ => Standing::Removed,
    };
}
