//! Writes an `Autoscaler`'s status when there is something to tell, and warns of new faults.

use std::time::{Duration, Instant};

use kube::runtime::events::EventType;
use tracing::warn;

use super::status::{Condition, Report};
use crate::{
    cluster::{CallError, reference_to},
    control::Context,
    model::{Controller, Mode, WallTime, scaling::Autoscaler},
};

/// How a report differs from the status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Difference {
    News,
    Details,
    Noise,
}

impl Difference {
    /// The least time since the last write.
    fn pause(self) -> Duration {
        match self {
            Self::News => Duration::from_secs(1),
            Self::Details => Duration::from_secs(15),
            // That shows that the controller lives, and repairs what another has written.
            Self::Noise => Duration::from_mins(5),
        }
    }
}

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
        let difference = self.difference(&report, autoscaler.generation);
        let is_due = (self.last_try).is_none_or(|at| at.elapsed() >= difference.pause());
        if difference == Difference::News && !is_due {
            return Outcome::Deferred;
        }
        if !is_due || context.mode(Controller::Autoscaler) == Mode::Off {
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

    fn difference(&self, report: &Report, generation: Option<i64>) -> Difference {
        if report.is_news_after(&self.written) || self.generation != generation {
            Difference::News
        } else if report.is_like(&self.written) {
            Difference::Noise
        } else {
            Difference::Details
        }
    }

    fn warn_of_new_faults(&self, context: &Context, autoscaler: &Autoscaler, report: &Report) {
        let is_new = |fault: &&Condition| self.written.faults().all(|known| known != *fault);
        for fault in report.faults().filter(is_new) {
            let reason = match &*fault.reason {
                "FailedUpdateScale" => "FailedRescale",
                other => other,
            };
            let about = reference_to(autoscaler);
            (context.writer).event(about, EventType::Warning, reason, &fault.message);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_spec_is_answered_at_once_and_an_unchanged_status_is_written_again() {
        let publisher = Publisher::default();
        let pause = |generation| publisher.difference(&Report::default(), generation).pause();
        assert_eq!(pause(Some(2)), Duration::from_secs(1));
        assert_eq!(pause(None), Duration::from_mins(5));
    }
}
