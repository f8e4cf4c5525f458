//! Writes a scaler's status when it has changed enough, and warns of new failures.

use std::{sync::Arc, time::Duration};

use kube::runtime::events::EventType;
use tokio::{sync::Semaphore, time::Instant};
use tracing::warn;

use super::{
    status::{Condition, ScalerStatus},
    subject::StatusSubject,
};
use crate::{
    cluster::{ControllerGate, EventRecorder, RequestError, Suspension},
    model::{Backoff, WallTime, with_jitter},
};

/// The least time between two writes, when a count or a condition's status has changed.
const STATE_CHANGE_INTERVAL: Duration = Duration::from_secs(1);
/// The same, when only values and messages have.
const DETAIL_CHANGE_INTERVAL: Duration = Duration::from_secs(15);
/// With many scalers that interval grows, so that together they write about 13 times a second.
const DETAIL_CHANGE_INTERVAL_PER_SCALER: Duration = Duration::from_millis(100);
/// An unchanged status is written again, which shows that the controller runs.
const HEARTBEAT_INTERVAL: Duration = Duration::from_mins(5);
/// A process that has just started has no rates yet, which says nothing about the metrics.
const FIRST_SAMPLES_TIMEOUT: Duration = Duration::from_secs(30);
/// As many as the client sends at once.
const MAX_CONCURRENT_WRITES: usize = 12;

/// A write that is built takes about 24 KiB, so a thousand scalers must wait before they build theirs.
pub struct WritePermits {
    semaphore: Semaphore,
    /// Each [`StatusWriter`] holds one reference, so that they are counted.
    writers: Arc<()>,
}

impl Default for WritePermits {
    fn default() -> Self {
        Self {
            semaphore: Semaphore::new(MAX_CONCURRENT_WRITES),
            writers: Arc::default(),
        }
    }
}

pub struct StatusWriter<'a> {
    permits: &'a Semaphore,
    writers: Arc<()>,
    events: &'a dyn EventRecorder,
    gate: &'a ControllerGate,
    started: Instant,
    /// What the status says. `None` while it is another leader's.
    written: Option<Box<ScalerStatus>>,
    next_state_write: Instant,
    next_detail_write: Instant,
    next_heartbeat: Instant,
    backoff: Backoff,
}

impl<'a> StatusWriter<'a> {
    pub fn new(
        events: &'a dyn EventRecorder,
        gate: &'a ControllerGate,
        permits: &'a WritePermits,
    ) -> Self {
        let now = Instant::now();
        Self {
            permits: &permits.semaphore,
            writers: permits.writers.clone(),
            events,
            gate,
            started: now,
            written: None,
            next_state_write: now,
            next_detail_write: now + with_jitter(DETAIL_CHANGE_INTERVAL),
            next_heartbeat: now,
            backoff: Backoff::new(STATE_CHANGE_INTERVAL, DETAIL_CHANGE_INTERVAL),
        }
    }

    /// Returns when to call again, if a change is still to be written.
    pub async fn write_if_due<S: StatusSubject>(
        &mut self,
        subject: &mut S,
        report: Box<ScalerStatus>,
    ) -> Option<Duration> {
        let now = Instant::now();
        let stored = subject.stored_status();
        let due = match &self.written {
            Some(written) if !report.has_same_state_as(written) => self.next_state_write,
            Some(written) if !report.is_similar_to(written) => self.next_detail_write,
            Some(_) if !S::HAS_HEARTBEAT || now < self.next_heartbeat => return None,
            Some(_) => self.next_heartbeat,
            None if report.matches_stored_values(stored) => {
                let age = stored.decision_time.map(|it| WallTime::now().since(it));
                self.next_heartbeat =
                    now + with_jitter(HEARTBEAT_INTERVAL).saturating_sub(age.unwrap_or_default());
                self.written = Some(report);
                return None;
            }
            None if report.matches_stored_state(stored) => self.next_detail_write,
            None if report.is_waiting_for_samples() && stored.is_about(subject.generation()) => {
                self.started + FIRST_SAMPLES_TIMEOUT
            }
            None => now,
        };
        let due = due.max(self.next_state_write);
        if now < due {
            return Some(due - now);
        }
        let _permit = self.permits.acquire().await;
        // After the wait, a write with the object's earlier resourceVersion would be in vain.
        if !subject.refresh() {
            return None;
        }
        Box::pin(self.write(subject, report)).await
    }

    async fn write(
        &mut self,
        subject: &mut impl StatusSubject,
        report: Box<ScalerStatus>,
    ) -> Option<Duration> {
        if matches!(
            self.gate.mode(),
            Err(Suspension::NotLeader | Suspension::SwitchedOff)
        ) {
            return None;
        }
        let patch = report.to_status_patch(subject.stored_status(), WallTime::now());
        let result = subject.write(&report, patch).await;
        let now = Instant::now();
        if let Err(error) = result {
            if !matches!(error, RequestError::Conflict) {
                warn!(error = error.to_string(), "cannot write a scaler's status");
            }
            let delay = self.backoff.next_delay();
            self.next_state_write = now + delay;
            return Some(delay);
        }
        self.backoff.reset();
        self.next_state_write = now + STATE_CHANGE_INTERVAL;
        self.next_detail_write = now + detail_change_interval(Arc::strong_count(&self.writers));
        self.next_heartbeat = now + with_jitter(HEARTBEAT_INTERVAL);
        self.warn_of_new_failures(subject, &report);
        self.written = Some(report);
        None
    }

    fn warn_of_new_failures(&self, subject: &impl StatusSubject, report: &ScalerStatus) {
        let is_new = |it: &&Condition| {
            self.written
                .iter()
                .flat_map(|written| written.failures())
                .all(|known| known != *it)
        };
        for failure in report.failures().filter(is_new) {
            let reason = match &*failure.reason {
                "FailedUpdateScale" => "FailedRescale",
                other => other,
            };
            (self.events).publish_event(
                subject.reference(),
                EventType::Warning,
                reason,
                &failure.message,
            );
        }
    }
}

fn detail_change_interval(scalers: usize) -> Duration {
    let shared = DETAIL_CHANGE_INTERVAL_PER_SCALER * scalers.try_into().unwrap_or(u32::MAX);
    with_jitter(shared).clamp(DETAIL_CHANGE_INTERVAL, HEARTBEAT_INTERVAL)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_scalers_write_their_values_less_often() {
        assert_eq!(detail_change_interval(100), DETAIL_CHANGE_INTERVAL);
        assert!((50..=100).contains(&detail_change_interval(1000).as_secs()));
        assert_eq!(detail_change_interval(100_000), HEARTBEAT_INTERVAL);
    }
}
