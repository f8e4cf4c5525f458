//! Writes an `Autoscaler`'s status when there is something to tell, and warns of new faults.

use std::time::{Duration, Instant};

use kube::runtime::events::EventType;
use tracing::warn;

use super::status::Report;
use crate::{
    cluster::{CallError, reference_to},
    control::Context,
    model::{Controller, Mode, WallTime, scaling::Autoscaler},
};

/// The least time between two writes of the status: with a change of decision, and without.
const NEWS_PERIOD: Duration = Duration::from_secs(1);
const STATUS_PERIOD: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Publisher {
    pub last_scale: Option<WallTime>,
    /// What the status says, and of which generation.
    written: Report,
    generation: Option<i64>,
    last_try: Option<Instant>,
}

#[derive(PartialEq, Eq)]
pub enum Outcome {
    Settled,
    /// Another evaluation must follow soon, to write it.
    Deferred,
}

impl Publisher {
    pub async fn publish(
        &mut self,
        context: &Context,
        autoscaler: &Autoscaler,
        report: Report,
    ) -> Outcome {
        let is_news =
            report.is_news_after(&self.written) || self.generation != autoscaler.generation;
        let period = if is_news { NEWS_PERIOD } else { STATUS_PERIOD };
        let is_due = self.last_try.is_none_or(|at| at.elapsed() >= period);
        if is_news && !is_due {
            return Outcome::Deferred;
        }
        let is_told = !is_news && report.is_like(&self.written);
        if !is_due || is_told || context.mode(Controller::Autoscaler) == Mode::Off {
            return Outcome::Settled;
        }
        let status = report.status(autoscaler, self.last_scale, WallTime::now());
        let result = Box::pin(context.writer.set_status(autoscaler, &status)).await;
        self.last_try = Some(Instant::now());
        match result {
            Ok(()) => {
                self.warn_of_new_faults(context, autoscaler, &report);
                (self.written, self.generation) = (report, autoscaler.generation);
            }
            Err(CallError::Conflict) => return Outcome::Deferred,
            Err(CallError::Failed(error)) => warn!(error, "cannot write an Autoscaler's status"),
        }
        Outcome::Settled
    }

    fn warn_of_new_faults(&self, context: &Context, autoscaler: &Autoscaler, report: &Report) {
        let is_known = |reason| (self.written.conditions.iter()).any(|it| it.reason == reason);
        for fault in &report.conditions {
            if fault.is_fault() && !is_known(&*fault.reason) {
                let reason = match &*fault.reason {
                    "FailedUpdateScale" => "FailedRescale",
                    other => other,
                };
                let about = reference_to(autoscaler);
                (context.writer).event(about, EventType::Warning, reason, &fault.message);
            }
        }
    }
}
