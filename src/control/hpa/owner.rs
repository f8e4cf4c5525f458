//! Hands accelerated HPAs to the engine, and protects each raise from being undone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};

use super::{
    hold::samples_to_hold,
    metrics::{AccelerationMetrics, RaiseResult},
    opt_in::AcceleratedHpas,
    reporter::{AccelerationClient, AccelerationReporter},
};
use crate::{
    cluster::{ChangeReceiver, ControllerGate, RequestError, StaleWatch},
    engine::{Competitor, EvaluationReport, PendingScale, Scaler, ScalerOwner},
    model::{
        Hpa, ObjectRef,
        scaling::{HeldSamples, LastScaleTimes, ScalingDecision},
    },
    runner::{ObjectKey, sleep_if_some},
    store::MetricStore,
};

const HOLD_VISIBLE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct HpaOwner {
    pub(super) hpas: AcceleratedHpas,
    pub(super) client: Arc<dyn AccelerationClient>,
    pub(super) gate: ControllerGate,
    store: Arc<MetricStore>,
    metrics: AccelerationMetrics,
    /// The raises that each HPA's reporter has yet to take. The engine's reports can skip one.
    unreported: Mutex<HashMap<ObjectKey, Vec<ScalingDecision>>>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "timed out waiting for the watch of HPAAccelerations to show the samples saved for this scale-up"
)]
struct HoldNotVisible;

impl HpaOwner {
    pub fn new(
        hpas: AcceleratedHpas,
        store: Arc<MetricStore>,
        client: Arc<dyn AccelerationClient>,
        gate: ControllerGate,
        metrics: AccelerationMetrics,
    ) -> Self {
        Self {
            hpas,
            client,
            gate,
            store,
            metrics,
            unreported: Mutex::default(),
        }
    }

    /// The other replicas get the same watch event at about the same time.
    async fn wait_until_served(&self, hpa: &Hpa, held: &HeldSamples) {
        let mut changes = self.hpas.accelerations.changes();
        let is_same = |it: &HeldSamples| (it.time, it.replicas) == (held.time, held.replicas);
        while !(self.hpas.acceleration_of(hpa))
            .is_some_and(|it| it.held_samples.as_ref().is_some_and(is_same))
        {
            drop(changes.changed().await);
        }
    }
}

#[async_trait]
impl ScalerOwner for HpaOwner {
    fn scalers(&self) -> Vec<Scaler> {
        self.unreported
            .lock()
            .retain(|key, _| self.hpas.get(key).is_some());
        let scaler = |hpa: Arc<Hpa>| {
            Some(Scaler {
                spec: self
                    .hpas
                    .spec_of(&hpa)?
                    .map(Arc::new)
                    .map_err(|it| it.to_string()),
                key: ObjectKey {
                    namespace: hpa.namespace.clone(),
                    name: hpa.name.clone(),
                    uid: hpa.uid.clone(),
                },
                generation: None,
            })
        };
        self.hpas
            .hpas
            .scan(None, |_| true)
            .filter_map(scaler)
            .collect()
    }

    fn changes(&self) -> ChangeReceiver {
        self.hpas.changes()
    }

    fn last_scale_times(&self, scaler: &ObjectKey) -> LastScaleTimes {
        let acceleration = self
            .hpas
            .accelerations
            .get(Some(&scaler.namespace), &scaler.name);
        let raise = acceleration.and_then(|it| it.status.last_raise.clone());
        LastScaleTimes {
            up: raise.filter(|it| !it.dry_run).map(|it| it.time),
            down: None,
        }
    }

    /// An `Autoscaler` stands back for an HPA, and two HPAs of one target are both inactive.
    fn competing_scaler(
        &self,
        _: &ObjectKey,
        _: &ObjectRef,
    ) -> Result<Option<Competitor>, StaleWatch> {
        Ok(None)
    }

    async fn prepare_scale(
        &self,
        scaler: &ObjectKey,
        raise: &PendingScale<'_>,
    ) -> Result<(), RequestError> {
        // The engine hears of a change to the HPA a moment after the cache does.
        let is_current = |hpa: &Arc<Hpa>| matches!(self.hpas.spec_of(hpa), Some(Ok(spec)) if spec == *raise.spec);
        let hpa = self
            .hpas
            .get(scaler)
            .filter(is_current)
            .ok_or(RequestError::Conflict)?;
        let Some(held) = samples_to_hold(&self.store, raise)? else {
            return Ok(());
        };
        self.client.hold_samples(&hpa, &held).await?;
        let served = timeout(HOLD_VISIBLE_TIMEOUT, self.wait_until_served(&hpa, &held));
        served
            .await
            .map_err(|_| RequestError::other(HoldNotVisible))
    }

    fn record_scale(
        &self,
        scaler: &ObjectKey,
        decision: &ScalingDecision,
        result: Result<(), &RequestError>,
    ) {
        match result {
            Ok(()) => self
                .unreported
                .lock()
                .entry(scaler.clone())
                .or_default()
                .push(decision.clone()),
            Err(_) => self.metrics.count_raise(RaiseResult::Failed),
        }
    }

    async fn write_statuses(
        &self,
        scaler: &ObjectKey,
        mut reports: watch::Receiver<Option<EvaluationReport>>,
    ) {
        let mut reporter =
            AccelerationReporter::new(&self.hpas, &*self.client, &self.gate, &self.metrics);
        let mut delay = None;
        loop {
            tokio::select! {
                Ok(()) = reports.changed() => {}
                () = sleep_if_some(delay.take()) => {}
            }
            let Some(hpa) = self.hpas.get(scaler) else {
                continue;
            };
            let raises = self.unreported.lock().remove(scaler);
            for decision in raises.unwrap_or_default() {
                reporter.record_raise(&hpa, &decision, RaiseResult::Raised);
            }
            if let Some(report) = &*reports.borrow_and_update() {
                reporter.record_evaluation(&hpa, report);
            }
            delay = Box::pin(reporter.write_if_due(&hpa)).await;
        }
    }
}
