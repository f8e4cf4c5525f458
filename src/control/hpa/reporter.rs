//! Reports on one accelerated HPA: its Events, its `HPAAcceleration`, and the time gained.

use std::time::Duration;

use kube::runtime::events::EventType;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{
    metrics::{AccelerationMetrics, RaiseResult},
    opt_in::AcceleratedHpas,
};
use crate::{
    cluster::{
        ControllerGate, EventRecorder, HpaAccelerationClient, RequestError, Suspension,
        hpa_reference,
    },
    engine::{EvaluationError, EvaluationReport, ScaleAction},
    model::{
        Backoff, ControllerMode, Hpa, WallTime,
        scaling::{
            AcceleratedScaleUp, AccelerationState, AccelerationStatus, HpaAcceleration, Replicas,
            ScalingDecision, ScalingSpec,
        },
    },
    policy::acceleration::{MAX_HOLD, held_value_would_overshoot, must_serve_held_samples},
};

/// The least time between two writes, and how often to look whether the HPA has caught up.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_mins(1);

pub trait AccelerationClient: HpaAccelerationClient + EventRecorder {}

impl<T: HpaAccelerationClient + EventRecorder> AccelerationClient for T {}

pub struct AccelerationReporter<'a> {
    hpas: &'a AcceleratedHpas,
    client: &'a dyn AccelerationClient,
    gate: &'a ControllerGate,
    metrics: &'a AccelerationMetrics,
    last_raise: Option<AcceleratedScaleUp>,
    ahead_of_hpa: Option<UnconfirmedRaises>,
    /// The reason and the message, while the engine cannot act.
    failure: Option<(&'static str, String)>,
    last_warning: Option<String>,
    ready_pods: Replicas,
    next_write: Instant,
    backoff: Backoff,
}

/// Raises to counts that the HPA itself does not want yet.
struct UnconfirmedRaises {
    first_at: Instant,
    first_count: Replicas,
    highest_count: Replicas,
    result: RaiseResult,
}

impl<'a> AccelerationReporter<'a> {
    pub fn new(
        hpas: &'a AcceleratedHpas,
        client: &'a dyn AccelerationClient,
        gate: &'a ControllerGate,
        metrics: &'a AccelerationMetrics,
    ) -> Self {
        Self {
            hpas,
            client,
            gate,
            metrics,
            last_raise: None,
            ahead_of_hpa: None,
            failure: None,
            last_warning: None,
            ready_pods: 0,
            next_write: Instant::now(),
            backoff: Backoff::new(RECHECK_INTERVAL, SLOWEST_RETRY),
        }
    }

    pub fn record_raise(&mut self, hpa: &Hpa, decision: &ScalingDecision, result: RaiseResult) {
        let (from, to, dry_run) = (
            decision.current_replicas,
            decision.desired_replicas,
            result == RaiseResult::DryRun,
        );
        info!(
            namespace = &*hpa.namespace,
            hpa = &*hpa.name,
            from,
            to,
            dry_run,
            "raised"
        );
        self.metrics.count_raise(result);
        let reason = if dry_run {
            "AcceleratedRescaleDryRun"
        } else {
            "AcceleratedRescale"
        };
        (self.client).publish_event(
            hpa_reference(hpa),
            EventType::Normal,
            reason,
            &decision.rescale_message(),
        );
        self.last_raise = Some(AcceleratedScaleUp {
            time: WallTime::now().truncate_to_seconds(),
            from,
            to,
            cause: decision.cause(),
            dry_run,
        });
        let first = UnconfirmedRaises {
            first_at: Instant::now(),
            first_count: to,
            highest_count: to,
            result,
        };
        self.ahead_of_hpa.get_or_insert(first).highest_count = to;
    }

    pub fn record_evaluation(&mut self, hpa: &Hpa, report: &EvaluationReport) {
        self.failure = match &report.result {
            // The HPA is left alone, for a reason that is worked out again with the status.
            Err(EvaluationError::InvalidSpec(_)) => None,
            Err(error @ EvaluationError::StaleWatch(_)) => Some(("FailedWatch", error.to_string())),
            Err(error) => Some(("FailedGetScale", error.to_string())),
            Ok(evaluation) => {
                let ready = evaluation.pods.iter().filter(|it| it.is_ready()).count();
                self.ready_pods = ready.try_into().unwrap_or(Replicas::MAX);
                let decision = &evaluation.decision;
                // A dry run decides the same again at each sample, until the HPA acts.
                let reported = (self.ahead_of_hpa.as_ref()).map_or(0, |it| it.highest_count);
                let is_new = decision.desired_replicas
                    > decision
                        .current_replicas
                        .max(reported)
                        .max(hpa.status.desired_replicas);
                match &evaluation.action {
                    ScaleAction::WriteFailed(error) => Some(("FailedRaise", error.to_string())),
                    ScaleAction::DryRun if is_new => {
                        self.record_raise(hpa, decision, RaiseResult::DryRun);
                        None
                    }
                    _ => None,
                }
            }
        };
    }

    /// Returns when to call again, if something is still to be done.
    pub async fn write_if_due(&mut self, hpa: &Hpa) -> Option<Duration> {
        self.count_time_gained(hpa);
        let now = Instant::now();
        if now < self.next_write {
            return Some(self.next_write - now);
        }
        if matches!(
            self.gate.mode(),
            Err(Suspension::NotLeader | Suspension::SwitchedOff)
        ) {
            return None;
        }
        let stored = self.hpas.acceleration_of(hpa);
        let status = self.status(hpa, stored.as_deref())?;
        let holding = stored
            .as_deref()
            .and_then(|it| Some((it, it.held_samples.as_ref()?)));
        let result = match holding {
            Some((stored, held))
                if !must_serve_held_samples(held, &hpa.status, WallTime::now())
                    || held_value_would_overshoot(held, self.ready_pods) =>
            {
                self.client.release_samples(stored).await
            }
            _ if stored.as_ref().is_none_or(|it| it.status != status) => {
                self.client.apply_acceleration_status(hpa, &status).await
            }
            _ => {
                return (holding.is_some() || self.ahead_of_hpa.is_some())
                    .then_some(RECHECK_INTERVAL);
            }
        };
        let delay = match result {
            Ok(()) | Err(RequestError::Conflict) => {
                self.backoff.reset();
                RECHECK_INTERVAL
            }
            Err(error) => {
                warn!(%error, "cannot write an HPAAcceleration");
                self.warn_once(hpa, &error.to_string());
                self.backoff.next_delay()
            }
        };
        self.next_write = Instant::now() + delay;
        Some(delay)
    }

    /// The HPA would have scaled no sooner than it confirms the first raise, so this is a lower bound.
    fn count_time_gained(&mut self, hpa: &Hpa) {
        self.ahead_of_hpa
            .take_if(|it| it.first_at.elapsed() > MAX_HOLD);
        if let Some(raises) = self
            .ahead_of_hpa
            .take_if(|it| hpa.status.desired_replicas >= it.first_count)
        {
            self.metrics
                .add_time_gained(raises.result, raises.first_at.elapsed());
        }
    }

    /// `None` if the HPA has just opted out.
    fn status(
        &mut self,
        hpa: &Hpa,
        stored: Option<&HpaAcceleration>,
    ) -> Option<AccelerationStatus> {
        let stored = stored.map(|it| &it.status);
        let (state, reason, message, is_warning) =
            match (self.hpas.spec_of(hpa)?, self.failure.clone()) {
                (Err(cause), _) => (
                    AccelerationState::Inactive,
                    cause.reason(),
                    cause.to_string(),
                    cause.is_lasting(),
                ),
                (Ok(_), Some((reason, message))) => {
                    (AccelerationState::Inactive, reason, message, true)
                }
                (Ok(spec), None) => {
                    let is_dry_run =
                        spec.dry_run || matches!(self.gate.mode(), Ok(ControllerMode::DryRun));
                    let state = if is_dry_run {
                        AccelerationState::DryRun
                    } else {
                        AccelerationState::Active
                    };
                    let (reason, message) =
                        describe_unfollowed_metrics(hpa, &spec).unwrap_or_default();
                    (state, reason, message, false)
                }
            };
        if is_warning && stored.is_none_or(|it| it.message != message) {
            self.warn_once(hpa, &message);
        }
        let last_raise = self
            .last_raise
            .clone()
            .or_else(|| stored?.last_raise.clone());
        Some(AccelerationStatus {
            state,
            reason: reason.into(),
            message,
            last_raise,
        })
    }

    fn warn_once(&mut self, hpa: &Hpa, message: &str) {
        if self.last_warning.replace(message.into()).as_deref() != Some(message) {
            (self.client).publish_event(
                hpa_reference(hpa),
                EventType::Warning,
                "NotAccelerated",
                message,
            );
        }
    }
}

fn describe_unfollowed_metrics(
    hpa: &Hpa,
    followed: &ScalingSpec,
) -> Option<(&'static str, String)> {
    let all = hpa.spec.as_ref().ok()?.metrics.iter();
    let names: Vec<_> = all
        .filter(|it| !followed.metrics.contains(it))
        .map(ToString::to_string)
        .collect();
    let message = format!(
        "Plimsoll does not serve {}, so only the HPA scales on that",
        names.join(", ")
    );
    (!names.is_empty()).then_some(("OtherMetricsProvider", message))
}
