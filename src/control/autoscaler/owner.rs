//! Hands `Autoscaler`s to the engine, and reports on them what it does.

use std::sync::Arc;

use async_trait::async_trait;
use kube::runtime::events::EventType;
use tokio::sync::watch;
use tracing::info;

use super::{
    metrics::AutoscalerMetrics,
    quota::QuotaCheck,
    status::AutoscalerStatus,
    status_writer::{AutoscalerClient, StatusWriter},
};
use crate::{
    cluster::{
        Cache, ChangeReceiver, ControllerGate, RequestError, StaleWatch, autoscaler_reference,
    },
    control::rescales::{RescaleCounter, RescaleResult},
    engine::{EvaluationReport, Scaler, ScalerOwner},
    model::{
        Controller, Hpa, Name, ObjectRef,
        scaling::{Autoscaler, LastScaleTimes, ScalingDecision},
    },
    runner::{ObjectKey, sleep_if_some},
};

pub struct AutoscalerOwner {
    pub autoscalers: Arc<Cache<Autoscaler>>,
    pub hpas: Arc<Cache<Hpa>>,
    /// Each with its namespace.
    pub proportional_targets: Vec<(Name, ObjectRef)>,
    pub quota_check: QuotaCheck,
    pub client: Arc<dyn AutoscalerClient>,
    pub gate: ControllerGate,
    pub metrics: AutoscalerMetrics,
    pub rescales: RescaleCounter,
}

impl AutoscalerOwner {
    fn get(&self, key: &ObjectKey) -> Option<Arc<Autoscaler>> {
        (self.autoscalers.get(Some(&key.namespace), &key.name)).filter(|it| it.uid == key.uid)
    }
}

#[async_trait]
impl ScalerOwner for AutoscalerOwner {
    fn scalers(&self) -> Vec<Scaler> {
        let scaler = |it: Arc<Autoscaler>| Scaler {
            key: ObjectKey {
                namespace: it.namespace.clone(),
                name: it.name.clone(),
                uid: it.uid.clone(),
            },
            generation: it.generation,
            spec: it.spec.clone(),
        };
        self.autoscalers.scan(None, |_| true).map(scaler).collect()
    }

    fn changes(&self) -> ChangeReceiver {
        [self.autoscalers.changes()].into()
    }

    fn last_scale_times(&self, scaler: &ObjectKey) -> LastScaleTimes {
        self.get(scaler)
            .map(|it| LastScaleTimes::from_status(&it.status))
            .unwrap_or_default()
    }

    fn competing_scaler(
        &self,
        own: &ObjectKey,
        target: &ObjectRef,
    ) -> Result<Option<String>, StaleWatch> {
        self.hpas.status.ensure_current()?;
        let here = || Some(own.namespace.clone());
        let competes = |other: &Autoscaler| {
            other.uid != own.uid
                && (other.spec.as_ref())
                    .is_ok_and(|it| !it.dry_run && it.target.is_same_object(target))
        };
        let is_target = |(namespace, it): &(Name, ObjectRef)| {
            *namespace == own.namespace && it.is_same_object(target)
        };
        Ok(
            if let Some(hpa) = (self
                .hpas
                .scan(here(), |it| it.target.is_same_object(target)))
            .next()
            {
                Some(format!("the HorizontalPodAutoscaler {}", hpa.name))
            } else if let Some(other) = self.autoscalers.scan(here(), competes).next() {
                Some(format!("the Autoscaler {}", other.name))
            } else {
                (self.proportional_targets.iter().any(is_target))
                    .then(|| "proportional scaling, by --target,".into())
            },
        )
    }

    fn record_scale(
        &self,
        scaler: &ObjectKey,
        decision: &ScalingDecision,
        result: Result<(), &RequestError>,
    ) {
        let (from, to) = (decision.current_replicas, decision.desired_replicas);
        let counted = result.map_or(RescaleResult::Failed, |()| RescaleResult::between(from, to));
        self.rescales.count(Controller::Autoscaler, counted);
        // A failure gets its Event when the status shows it.
        if let (Ok(()), Some(autoscaler)) = (result, self.get(scaler)) {
            info!(
                namespace = &*scaler.namespace,
                autoscaler = &*scaler.name,
                from,
                to,
                "rescaled"
            );
            let (about, note) = (
                autoscaler_reference(&autoscaler),
                decision.rescale_message(),
            );
            (self.client).publish_event(about, EventType::Normal, "SuccessfulRescale", &note);
        }
    }

    async fn write_statuses(
        &self,
        scaler: &ObjectKey,
        mut reports: watch::Receiver<Option<EvaluationReport>>,
    ) {
        let (series, mut quota_check) = (self.metrics.series_for(scaler), self.quota_check.clone());
        let (mut writer, mut delay) = (StatusWriter::new(&*self.client, &self.gate), None);
        loop {
            tokio::select! {
                Ok(()) = reports.changed() => {}
                () = sleep_if_some(delay.take()) => {}
            }
            let report = reports.borrow_and_update().as_ref().map(|it| {
                let mut report = AutoscalerStatus::from(it);
                if let Ok(evaluation) = &it.result {
                    report
                        .conditions
                        .extend(quota_check.condition(&scaler.namespace, evaluation));
                }
                report
            });
            if let Some((report, autoscaler)) = report.zip(self.get(scaler)) {
                series.update(&report);
                delay = writer.write_if_due(&autoscaler, report).await;
            }
        }
    }
}
