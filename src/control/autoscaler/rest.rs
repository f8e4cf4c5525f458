//! The time between two evaluations. Most `Autoscaler`s have nothing to do most of the time, and
//! a look at their pods' total usage costs a fraction of an evaluation.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::time::{sleep, timeout};

use crate::{
    model::{
        Pod, WallTime,
        scaling::{Decision, HoldReason, ScalingSpec, Source},
    },
    store::{Store, TotalUsage},
};

/// The wait with pods' own metrics, which come every second, and the least wait without.
const FAST_TICK: Duration = Duration::from_millis(200);
const SLOW_TICK: Duration = Duration::from_secs(1);
/// Up to this many pods, a scrape of one of their nodes cuts the wait short. With more, some node
/// has news at every tick.
const FEW_PODS: usize = 15;
/// Bounds the delay for what usage does not show: a new pod, a rival, a count set by hand.
const LONGEST_CALM: Duration = Duration::from_secs(10);
/// Well within the HPA's tolerance.
const CALM_PERCENT: u128 = 3;

#[derive(Default)]
pub struct Rest {
    is_short: bool,
    pods: Vec<Arc<Pod>>,
    /// Until when the last decision stands, if usage stays near this.
    calm: Option<(Instant, TotalUsage)>,
}

impl Rest {
    /// `usage` is that of `pods`, from no later than the facts of the decision.
    pub fn after(
        spec: &ScalingSpec,
        decision: &Decision,
        (pods, usage): (Vec<Arc<Pod>>, TotalUsage),
        store: &Store,
    ) -> Self {
        let mut sources = spec.metrics.iter().map(|it| &it.source);
        let is_at_bound =
            |it| matches!(it, HoldReason::TooFewReplicas | HoldReason::TooManyReplicas);
        let is_calm = sources.all(|it| {
            matches!(
                it,
                Source::Resource {
                    container: None,
                    ..
                }
            )
        }) && spec.proportional.is_none()
            && decision.desired_replicas == decision.current_replicas
            && decision.metrics.iter().all(|it| it.left_out.is_empty())
            && decision.holds.iter().all(|it| is_at_bound(it.reason));
        let until = Instant::now() + LONGEST_CALM.min(store.resolution());
        Self {
            is_short: spec.custom_metrics().next().is_some(),
            pods,
            calm: is_calm.then_some((until, usage)),
        }
    }

    /// For when the status is still to be written.
    pub fn disturb(&mut self) {
        self.calm = None;
    }

    pub async fn wait(&self, store: &Store) {
        if self.is_short {
            return sleep(FAST_TICK).await;
        }
        // On a common beat, since waking the process costs more than the look.
        let now = WallTime::now();
        let tick = (now.whole_seconds() + SLOW_TICK).since(now);
        if self.pods.len() > FEW_PODS {
            return sleep(tick).await;
        }
        let news = timeout(tick, store.news_of(&self.pods).arrive());
        let _ = tokio::join!(sleep(FAST_TICK), news);
    }

    /// Whether the last decision still stands.
    pub fn is_calm(&self, store: &Store, now: Instant) -> bool {
        let Some((until, before)) = &self.calm else {
            return false;
        };
        let usage = store.total_usage(&self.pods, now);
        let is_near = |before: u128, now: u128| now.abs_diff(before) * 100 <= before * CALM_PERCENT;
        now < *until
            && usage.unmeasured_pods == before.unmeasured_pods
            && (before.amounts.zip(usage.amounts)).is_some_and(|(before, now)| {
                is_near(before.cpu.0, now.cpu.0) && is_near(before.memory.0, now.memory.0)
            })
    }
}
