//! Evicts the annotated pods whose node no longer matches them.

mod cases;
mod enforcer;
mod metrics;

use std::time::{Duration, Instant};

use tokio::time::sleep;

pub use self::metrics::Metrics;
use self::{cases::Cases, enforcer::Enforcer};
use super::Context;
use crate::model::{Controller, Mode};

/// The least time between two passes, and so between two calls of the Eviction API.
const PASS_PERIOD: Duration = Duration::from_millis(100);
/// Pods change all the time, and seldom in a way that matters here.
const POD_REVIEW_PERIOD: Duration = Duration::from_secs(5);

/// Runs for ever. After a pause, every mismatch has to settle anew: nobody watched it meanwhile.
pub async fn run(context: Context, eviction_interval: Duration, metrics: Metrics) {
    context.index.synced().await;
    let mut enforcer = Enforcer::new(context.clone(), eviction_interval, metrics.clone());
    loop {
        metrics.set_astray(0);
        context.until_active(Controller::Affinity).await;
        enforce_while_active(&context, &mut enforcer, &metrics).await;
    }
}

async fn enforce_while_active(context: &Context, enforcer: &mut Enforcer, metrics: &Metrics) {
    let index = &context.index;
    let (mut nodes, mut pods) = (index.nodes.changes(), index.pods.changes());
    let mut cases = Cases::default();
    cases.follow_nodes(index, Instant::now());
    let mut pod_review = Instant::now() + POD_REVIEW_PERIOD;
    while context.mode(Controller::Affinity) != Mode::Off {
        let now = Instant::now();
        if now >= pod_review {
            pod_review = now + POD_REVIEW_PERIOD;
            if pods.has_changed().unwrap_or(false) {
                pods.mark_unchanged();
                cases.follow_pods(index, now);
            }
        }
        let wait = enforcer.step(&mut cases).await;
        metrics.set_astray(cases.astray());
        sleep(PASS_PERIOD).await;
        let wait = wait.min(pod_review.duration_since(Instant::now()));
        tokio::select! {
            biased;
            _ = nodes.changed() => cases.follow_nodes(index, Instant::now()),
            () = sleep(wait) => {}
        }
    }
}
