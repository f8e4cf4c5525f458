//! The time between two evaluations. Most `Autoscaler`s have nothing to do most of the time, and
//! a look at their pods' total usage costs a fraction of an evaluation.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::{
    model::{
        WallTime,
        scaling::{Decision, ScalingSpec},
    },
    policy::replicas::{is_near, stands_for},
    store::{Store, Tally, TotalUsage},
};

/// The wait with pods' own metrics, which come every second, and the least wait without.
const FAST_TICK: Duration = Duration::from_millis(200);
const SLOW_TICK: Duration = Duration::from_secs(1);
/// Up to this many pods, a scrape of one of their nodes cuts the wait short. With more, some node
/// has news at every tick.
const FEW_PODS: usize = 15;
/// Bounds the delay for what usage does not show: a new pod, a rival, a count set by hand.
const LONGEST_CALM: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Rest {
    is_short: bool,
    tally: Tally,
    calm: Option<Calm>,
}

/// Until when the last decision stands, if usage stays near this.
struct Calm {
    until: Instant,
    usage: TotalUsage,
}

impl Rest {
    /// `tally` is from no later than the facts of the decision.
    pub fn after(spec: &ScalingSpec, decision: &Decision, tally: Tally, store: &Store) -> Self {
        let calm = |lifetime: Duration| Calm {
            until: Instant::now() + lifetime.min(LONGEST_CALM).min(store.resolution()),
            usage: tally.total(),
        };
        Self {
            is_short: spec.custom_metrics().next().is_some(),
            calm: stands_for(spec, decision, WallTime::now()).map(calm),
            tally,
        }
    }

    /// For when the status is still to be written.
    pub fn disturb(&mut self) {
        self.calm = None;
    }

    pub async fn wait(&self) {
        if self.is_short {
            return sleep(FAST_TICK).await;
        }
        // On a common beat, since waking the process costs more than the look.
        let now = WallTime::now();
        let tick = (now.whole_seconds() + SLOW_TICK).since(now);
        if self.tally.pod_count() > FEW_PODS {
            return sleep(tick).await;
        }
        let _ = tokio::join!(sleep(FAST_TICK), timeout(tick, self.tally.news()));
    }

    /// Whether the last decision still stands.
    pub fn is_calm(&mut self, store: &Store, now: Instant) -> bool {
        let Some(calm) = self.calm.as_ref().filter(|it| now < it.until) else {
            return false;
        };
        self.tally.refresh(store, now);
        let usage = self.tally.total();
        usage.unmeasured_pods == calm.usage.unmeasured_pods
            && (calm.usage.amounts.zip(usage.amounts)).is_some_and(|(before, now)| {
                is_near(before.cpu.0.cast_signed(), now.cpu.0.cast_signed())
                    && is_near(before.memory.0.cast_signed(), now.memory.0.cast_signed())
            })
    }
}
