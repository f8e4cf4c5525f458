//! The loop of one `Autoscaler`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::runtime::events::EventType;
use tracing::info;

use super::{
    Settings,
    gather::{Externals, Gatherer},
    publish::{Outcome, Publisher},
    quota::QuotaCheck,
    rest::Rest,
    rival::rival,
    status::{ABLE, ACTIVE, Condition, Report},
    suggestions::NameSuggestions,
    target::Target,
};
use crate::{
    cluster::{CallError, Scale, reference_to},
    control::{Context, Rescale},
    model::{
        Controller, WallTime,
        scaling::{Autoscaler, Decision, ScalingSpec},
    },
    policy::replicas::{Memory, decide},
};

const PAUSE_AFTER_FAILED_WRITE: Duration = Duration::from_secs(5);

pub struct Worker {
    context: Context,
    settings: Arc<Settings>,
    spec: Option<Arc<ScalingSpec>>,
    memory: Memory,
    target: Target,
    externals: Externals,
    suggestions: NameSuggestions,
    rest: Rest,
    quota: QuotaCheck,
    was_acting: bool,
    failed_write: Option<(Instant, String)>,
    publisher: Publisher,
}

impl Worker {
    pub fn new(context: Context, settings: Arc<Settings>) -> Self {
        Self {
            context,
            settings,
            spec: None,
            memory: Memory::default(),
            target: Target::default(),
            externals: Externals::default(),
            suggestions: NameSuggestions::default(),
            rest: Rest::default(),
            quota: QuotaCheck::default(),
            was_acting: false,
            failed_write: None,
            publisher: Publisher::default(),
        }
    }

    pub async fn run(mut self, mut autoscaler: Arc<Autoscaler>) {
        let index = self.context.index.clone();
        tokio::join!(index.use_hpas(), index.use_workloads());
        let series = self.settings.metrics.of(&autoscaler);
        loop {
            let report = match &autoscaler.spec {
                Ok(spec) => self.evaluate(&autoscaler, spec).await,
                Err(mistake) => Some(Report::of_fault(ACTIVE, "InvalidSpec", mistake)),
            };
            if let Some(report) = report {
                series.show(&report);
                let outcome = self.publisher.publish(&self.context, &autoscaler, report);
                if outcome.await == Outcome::Deferred {
                    self.rest.disturb();
                }
            }
            let Some(newest) = self.rest(&autoscaler).await else {
                return;
            };
            autoscaler = newest;
        }
    }

    /// Ends when an evaluation is due, with the `Autoscaler` as it is then, unless it is gone.
    async fn rest(&mut self, before: &Autoscaler) -> Option<Arc<Autoscaler>> {
        let (Context { index, store, .. }, mut rest) =
            (&self.context, std::mem::take(&mut self.rest));
        loop {
            rest.wait().await;
            let newest = index.autoscalers.get(Some(&before.namespace), &before.name);
            let (newest, now) = (newest.filter(|it| it.uid == before.uid)?, Instant::now());
            if newest.generation != before.generation || !rest.is_calm(store, now) {
                return Some(newest);
            }
            self.memory.proposed_again(now);
        }
    }

    /// `None` when the target has changed under the evaluation.
    async fn evaluate(
        &mut self,
        autoscaler: &Autoscaler,
        spec: &Arc<ScalingSpec>,
    ) -> Option<Report> {
        self.adopt(spec);
        let namespace = &autoscaler.namespace;
        self.externals.refresh(&self.context, namespace, spec).await;
        let scale = match self.target.scale(&self.context, namespace, spec).await? {
            Ok(scale) => scale,
            Err(reason) => {
                self.memory = Memory::default();
                return Some(Report::of_fault(ABLE, "FailedGetScale", reason));
            }
        };
        let Some(selector) = scale.selector.clone() else {
            return Some(Report::of_fault(
                ACTIVE,
                "InvalidSelector",
                "the target's /scale has no valid selector",
            ));
        };

        if let Some(inspect) = &self.settings.inspect {
            let pods = || {
                self.target
                    .pods(&self.context.index, namespace, &spec.target, &selector)
            };
            (self.suggestions.refresh(&self.context, inspect, spec, pods)).await;
        }

        let is_dry_run = spec.dry_run || !self.context.is_on(Controller::Autoscaler);
        let rival = rival(
            &self.context.index,
            &self.settings,
            autoscaler,
            &spec.target,
        )
        .filter(|_| !is_dry_run);
        let is_acting = !is_dry_run && rival.is_none();
        // Whoever had the target until now may have seen more load than this autoscaler has.
        if is_acting && !std::mem::replace(&mut self.was_acting, true) {
            self.memory = Memory::default();
        }
        self.was_acting = is_acting;

        let gatherer = Gatherer {
            context: &self.context,
            externals: &self.externals,
            suggestions: &self.suggestions,
            has_custom_metrics: self.settings.inspect.is_some(),
            now: Instant::now(),
            wall: WallTime::now(),
        };
        let (index, store) = (&self.context.index, &self.context.store);
        let pods = self.target.pods(index, namespace, &spec.target, &selector);
        let tally = store.tally(&pods, gatherer.now);
        let facts = gatherer.facts(spec, scale.replicas, pods);
        let decision = decide(spec, &facts, &mut self.memory);
        self.rest = Rest::after(spec, &decision, tally, store);
        let desired = decision.desired_replicas;
        let fits_quota = self.quota.condition(index, namespace, &facts.pods, desired);
        let mut report = Report::of_decision(spec, decision.clone(), selector);
        report.conditions.extend(fits_quota);
        if let Some(rival) = rival {
            report.set(Condition::new(
                ACTIVE,
                false,
                "AmbiguousSelector",
                format!("standing back: {rival} has the same target"),
            ));
        } else if is_dry_run {
            report.set(Condition::new(
                ABLE,
                true,
                "DryRun",
                "the count is worked out, but not written",
            ));
        } else if decision.desired_replicas != scale.replicas {
            report.set(Box::pin(self.rescale(autoscaler, spec, &scale, &decision)).await?);
        }
        Some(report)
    }

    /// Drops what an edit of the spec has made meaningless.
    fn adopt(&mut self, spec: &Arc<ScalingSpec>) {
        let Some(before) = self
            .spec
            .replace(spec.clone())
            .filter(|before| !Arc::ptr_eq(before, spec))
        else {
            return;
        };
        if (&before.target, &before.target_api_version) != (&spec.target, &spec.target_api_version)
        {
            (self.memory, self.target) = Default::default();
        }
        if before.metrics != spec.metrics {
            self.memory.forget_metrics();
            self.externals = Externals::default();
        }
    }

    async fn rescale(
        &mut self,
        autoscaler: &Autoscaler,
        spec: &ScalingSpec,
        scale: &Scale,
        decision: &Decision,
    ) -> Option<Condition> {
        let (from, to) = (scale.replicas, decision.desired_replicas);
        self.failed_write
            .take_if(|(at, _)| at.elapsed() >= PAUSE_AFTER_FAILED_WRITE);
        if let Some((_, error)) = &self.failed_write {
            return Some(Condition::new(ABLE, false, "FailedUpdateScale", error));
        }
        match self
            .target
            .write(&self.context, &autoscaler.namespace, spec, scale, to)
            .await
        {
            Ok(()) => {}
            Err(CallError::Conflict) => return None,
            Err(CallError::Failed(error)) => {
                self.context
                    .rescales
                    .count(Controller::Autoscaler, Rescale::Failed);
                self.failed_write = Some((Instant::now(), error.clone()));
                return Some(Condition::new(ABLE, false, "FailedUpdateScale", error));
            }
        }
        self.memory.scaled(Instant::now(), from, to);
        self.publisher.last_scale = Some(WallTime::now());
        self.context
            .rescales
            .count(Controller::Autoscaler, Rescale::between(from, to));
        let note = format!("New size: {to}; reason: {}", cause(decision));
        info!(
            namespace = &*autoscaler.namespace,
            autoscaler = &*autoscaler.name,
            from,
            to,
            "rescaled"
        );
        self.context.writer.event(
            reference_to(autoscaler),
            EventType::Normal,
            "SuccessfulRescale",
            &note,
        );
        Some(Condition::new(ABLE, true, "SucceededRescale", note))
    }
}

/// The metric that asked for most, or else the bound that the count was outside.
fn cause(decision: &Decision) -> String {
    match decision
        .metrics
        .iter()
        .find(|it| it.proposal.is_some() && it.proposal == decision.proposal)
    {
        Some(it) => format!(
            "{} is {}, with a target of {}",
            it.name,
            it.current.as_deref().unwrap_or_default(),
            it.target
        ),
        None => decision.holds.iter().map(|hold| &*hold.message).collect(),
    }
}
