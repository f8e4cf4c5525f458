//! Turns one scaler's evaluations into its status and its series on `/metrics`.

use std::sync::Arc;

use tokio::sync::watch;

use super::{
    metrics::ScalerMetrics,
    quota::QuotaCheck,
    status::{Condition, ScalerStatus},
    subject::StatusSubject,
    writer::{StatusWriter, WritePermits},
};
use crate::{
    cluster::{ControllerGate, EventRecorder},
    engine::{Evaluation, EvaluationReport},
    runner::{ObjectKey, now, sleep_if_some},
    store::custom::ScrapeDelays,
};

pub struct StatusReporter {
    pub events: Arc<dyn EventRecorder>,
    pub gate: ControllerGate,
    pub metrics: ScalerMetrics,
    pub quota_check: QuotaCheck,
    pub scrape_delays: Arc<ScrapeDelays>,
    pub write_permits: WritePermits,
}

impl StatusReporter {
    /// Runs for ever.
    pub async fn run(
        &self,
        scaler: &ObjectKey,
        mut subject: impl StatusSubject,
        mut reports: watch::Receiver<Option<EvaluationReport>>,
    ) {
        let (series, mut quota_check) = (self.metrics.series_for(scaler), self.quota_check.clone());
        let (mut writer, mut delay) = (
            StatusWriter::new(&*self.events, &self.gate, &self.write_permits),
            None,
        );
        loop {
            tokio::select! {
                Ok(()) = reports.changed() => {}
                () = sleep_if_some(delay.take()) => {}
            }
            let status = reports.borrow_and_update().as_ref().map(|it| {
                // Boxed, or each waiting future would have room for one.
                let mut status = Box::new(ScalerStatus::from(it));
                if let Ok(evaluation) = &it.result {
                    status
                        .conditions
                        .extend(quota_check.condition(&scaler.namespace, evaluation));
                    (status.conditions).extend(self.slowed_condition(scaler, evaluation));
                }
                status
            });
            if let Some(status) = status.filter(|_| subject.refresh()) {
                series.update(&status);
                delay = writer.write_if_due(&mut subject, status).await;
            }
        }
    }

    fn slowed_condition(&self, scaler: &ObjectKey, evaluation: &Evaluation) -> Option<Condition> {
        evaluation.spec.custom_metrics().next()?;
        (self.scrape_delays.is_slowed(&scaler.namespace, now())).then(|| {
            Condition::new(
                "ScrapedOnTime",
                false,
                "ScrapesSlowed",
                ScrapeDelays::MESSAGE,
            )
        })
    }
}
