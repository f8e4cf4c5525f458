//! Acts on one case at a time.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::runtime::events::EventType;
use tracing::{info, warn};

use super::{
    Metrics,
    cases::{Case, Cases},
};
use crate::{
    cluster::{CallError, Eviction, PodId, read_node, read_pod},
    control::Context,
    model::{Controller, Mode, Name, Node, Pod},
    policy::{
        affinity::{Allowance, Standing, destination, judge},
        placement::{Room, admits},
    },
};

const RETRY_PERIOD: Duration = Duration::from_secs(10);
/// How long room is kept for an evicted pod's replacement, beyond which that pod counts for itself.
const PROMISE_TIME: Duration = Duration::from_mins(1);

pub struct Enforcer {
    context: Context,
    metrics: Metrics,
    allowance: Allowance,
    promises: Vec<Promise>,
}

struct Promise {
    node: Name,
    pod: Arc<Pod>,
    evicted: Instant,
}

enum Outcome {
    Closed,
    /// The controller has paused, and may go on before its loop notices.
    Postponed,
    /// With the reason.
    Stays(String),
    /// By a budget, or for lack of room.
    Held(String),
}

impl Enforcer {
    pub fn new(context: Context, interval: Duration, metrics: Metrics) -> Self {
        Self {
            context,
            metrics,
            allowance: Allowance::new(interval, Instant::now()),
            promises: Vec::new(),
        }
    }

    /// Handles the case that is due first, if it is. Returns how long there is nothing to do.
    pub async fn step(&mut self, cases: &mut Cases) -> Duration {
        let now = Instant::now();
        let Some(case) = cases.next() else {
            return Duration::MAX;
        };
        let wait = case.due.unwrap_or(now).duration_since(now);
        let wait = wait.max(self.allowance.wait(now));
        if !wait.is_zero() {
            return wait;
        }
        let pod = case.pod.clone();
        (case.due, case.tries) = (Some(now + RETRY_PERIOD), case.tries.saturating_add(1));
        match self.handle(&pod, case.is_astray).await {
            Ok(Outcome::Closed) => cases.close(&pod.uid),
            Ok(Outcome::Postponed) => {}
            Ok(Outcome::Stays(reason)) => self.report(case, reason),
            Ok(Outcome::Held(reason)) => {
                self.report(case, reason);
                cases.postpone_replicas_of(&pod, now + RETRY_PERIOD);
            }
            Err(error) => {
                let (namespace, pod, error) = (&*pod.namespace, &*pod.name, error.to_string());
                warn!(
                    namespace,
                    pod, error, "cannot evict a pod for its node affinity"
                );
                self.report(case, error);
            }
        }
        Duration::ZERO
    }

    /// Judges what the API server says now, since a watch can be behind.
    async fn handle(&mut self, known: &Pod, has_settled: bool) -> Result<Outcome, CallError> {
        let (id, writer) = (PodId::from(known), self.context.writer.clone());
        let node = known.node.as_deref().unwrap_or_default();
        let (pod, node) = tokio::try_join!(
            read_pod(writer.client(), &id),
            read_node(writer.client(), node)
        )?;
        let Some((pod, node)) = pod.map(Arc::new).zip(node) else {
            return Ok(Outcome::Closed);
        };
        let cause = match judge(&pod, &node) {
            Standing::Astray(it) if has_settled => format!("{} no longer matches: {it}", node.name),
            Standing::Unclear(stay) => return Ok(Outcome::Stays(stay.to_string())),
            Standing::Astray(_) | Standing::Fine => return Ok(Outcome::Closed),
        };
        let held = |reason: &dyn std::fmt::Display| Ok(Outcome::Held(format!("{reason}; {cause}")));
        self.promises
            .retain(|it| it.evicted.elapsed() < PROMISE_TIME);
        let promised = match destination(&pod, self.rooms_for(&pod)) {
            Ok(node) => node,
            Err(stay) => return held(&stay),
        };
        match self.context.mode(Controller::Affinity) {
            Mode::On => {}
            Mode::DryRun => return Ok(Outcome::Stays(format!("this is a dry run; {cause}"))),
            Mode::Off => return Ok(Outcome::Postponed),
        }
        let eviction = writer.evict(&id, None).await;
        self.metrics.count(&eviction);
        match eviction? {
            Eviction::Blocked(reason) => return held(&reason),
            Eviction::Gone => return Ok(Outcome::Closed),
            Eviction::Started => {}
        }
        let evicted = Instant::now();
        self.allowance.spend(evicted);
        info!(
            namespace = &*id.namespace,
            pod = &*id.name,
            cause,
            "evicted"
        );
        let message = format!("Evicted: {cause}");
        writer.event(
            (&id).into(),
            EventType::Warning,
            "NodeAffinityEviction",
            &message,
        );
        self.promises
            .extend(promised.map(|node| Promise { node, pod, evicted }));
        Ok(Outcome::Closed)
    }

    fn rooms_for(&self, pod: &Pod) -> impl Iterator<Item = Room> {
        let index = &self.context.index;
        let room = |node: Arc<Node>| {
            let promised = self.promises.iter().filter(|it| it.node == node.name);
            let mut pods = index.pods.on_node(&node.name);
            pods.extend(promised.map(|it| it.pod.clone()));
            Room::new(node, pods)
        };
        (index
            .nodes
            .scan(None, |node| admits(node, &pod.needs).is_ok()))
        .map(room)
    }

    fn report(&self, case: &mut Case, reason: String) {
        case.due = case.due.filter(|_| case.is_astray);
        if case.reported.as_ref() != Some(&reason) {
            let (about, note) = (PodId::from(&*case.pod), format!("Not evicted: {reason}"));
            (self.context.writer).event(
                (&about).into(),
                EventType::Warning,
                "NodeAffinityNotEnforced",
                &note,
            );
            case.reported = Some(reason);
        }
    }
}
