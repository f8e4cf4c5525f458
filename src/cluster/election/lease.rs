//! Picks the one replica that runs the controllers.
//!
//! No wall clocks are compared: a Lease has expired when this replica has seen it unchanged for
//! its duration. A frozen leader can still wake up in mid-write, so writes are also conditional.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, api::PostParams};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::model::format_error_chain;

const NAME: &str = "plimsoll";
const LEASE_SECONDS: u16 = 15;
/// A leader stops this long after it sent its last good renewal: 5 s before another can start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_PERIOD: Duration = Duration::from_secs(2);
const POLL_PERIOD: Duration = Duration::from_secs(1);
/// How long a leader that has handed over leaves the Lease to the others.
const HANDOVER_WAIT: Duration = Duration::from_secs(3);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

/// Until when this replica leads.
#[derive(Clone)]
pub struct Leadership {
    until: watch::Receiver<Option<Instant>>,
    step_down_request: Arc<Notify>,
}

impl Leadership {
    /// Ends when the Lease is taken, renewed, given up or lapses.
    pub async fn wait_for_lease_update_or_expiry(&mut self) {
        let lapse = self.until.borrow().filter(|it| *it > Instant::now());
        tokio::select! {
            Ok(()) = self.until.changed() => {}
            () = sleep_until(lapse.unwrap_or_else(Instant::now)), if lapse.is_some() => {}
            else => std::future::pending().await,
        }
    }

    /// It lasts for a day, or until the test sends another end.
    #[cfg(test)]
    pub fn fixed(is_held: bool) -> (watch::Sender<Option<Instant>>, Self) {
        let (sender, until) =
            watch::channel(is_held.then(|| Instant::now() + Duration::from_hours(24)));
        let resignation = Arc::default();
        (
            sender,
            Self {
                until,
                step_down_request: resignation,
            },
        )
    }

    pub fn is_held(&self) -> bool {
        self.until
            .borrow()
            .is_some_and(|until| Instant::now() < until)
    }

    /// Ends once this replica no longer leads. It leads again if no other takes the Lease.
    pub async fn hand_over(&self) {
        self.step_down_request.notify_one();
        let _ = self.until.clone().wait_for(Option::is_none).await;
    }
}

pub struct LeaderElector {
    leases: Api<Lease>,
    identity: String,
    until: watch::Sender<Option<Instant>>,
    leadership: Leadership,
    observed: Option<ObservedLease>,
}

/// The Lease as last read, and since when it has been so.
struct ObservedLease {
    spec: LeaseSpec,
    since: Instant,
}

impl LeaderElector {
    /// `identity` must differ between processes, also between two runs of one pod.
    pub fn new(client: kube::Client, namespace: &str, identity: String) -> (Self, Leadership) {
        let (until, receiver) = watch::channel(None);
        let leadership = Leadership {
            until: receiver,
            step_down_request: Arc::default(),
        };
        let leases = Api::namespaced(client, namespace);
        (
            Self {
                leases,
                identity,
                until,
                leadership: leadership.clone(),
                observed: None,
            },
            leadership,
        )
    }

    /// Seeks and renews the Lease until `leave`, and then gives it up.
    pub async fn run(mut self, leave: CancellationToken) {
        let leadership = self.leadership.clone();
        let mut leads = false;
        loop {
            log_failure(timeout(ATTEMPT_TIMEOUT, self.try_acquire_or_renew()).await);
            if leads != leadership.is_held() {
                leads = !leads;
                info!(
                    identity = self.identity,
                    "{}",
                    if leads {
                        "leading"
                    } else {
                        "no longer leading"
                    }
                );
            }
            let pause = if leads { RENEW_PERIOD } else { POLL_PERIOD };
            tokio::select! {
                () = leave.cancelled() => break,
                () = sleep(pause) => continue,
                () = leadership.step_down_request.notified() => self.step_down().await,
            }
            if leave
                .run_until_cancelled(sleep(HANDOVER_WAIT))
                .await
                .is_none()
            {
                break;
            }
        }
        self.step_down().await;
    }

    async fn step_down(&self) {
        if self.until.send_replace(None).is_some() {
            log_failure(timeout(ATTEMPT_TIMEOUT, self.release()).await);
        }
    }

    async fn try_acquire_or_renew(&mut self) -> kube::Result<()> {
        let lease = self.leases.get_opt(NAME).await?;
        let now = Instant::now();
        let spec = lease
            .as_ref()
            .map(|lease| lease.spec.clone().unwrap_or_default());
        // A Lease that was deleted still binds until it would have expired.
        if let Some(spec) =
            spec.filter(|spec| self.observed.as_ref().is_none_or(|it| it.spec != *spec))
        {
            self.observed = Some(ObservedLease { spec, since: now });
        }
        if self
            .observed
            .as_ref()
            .is_some_and(|it| it.is_held_by_other(&self.identity, now))
        {
            self.until.send_replace(None);
            return Ok(());
        }
        let mut lease = lease.unwrap_or_default();
        lease.metadata.name = Some(NAME.into());
        acquired_lease_spec(lease.spec.get_or_insert_default(), &self.identity);
        // With a resourceVersion this is a compare-and-swap; without one, it can only create.
        self.leases
            .replace(NAME, &PostParams::default(), &lease)
            .await?;
        self.until.send_replace(Some(now + RENEW_DEADLINE));
        Ok(())
    }

    async fn release(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(NAME).await?;
        let holder = &mut lease.spec.get_or_insert_default().holder_identity;
        if holder.take_if(|holder| *holder == self.identity).is_some() {
            self.leases
                .replace(NAME, &PostParams::default(), &lease)
                .await?;
        }
        Ok(())
    }
}

impl ObservedLease {
    /// Whether someone other than `identity` may still be leading.
    fn is_held_by_other(&self, identity: &str, now: Instant) -> bool {
        let holder = self.spec.holder_identity.as_deref().unwrap_or_default();
        let seconds = self
            .spec
            .lease_duration_seconds
            .unwrap_or_default()
            .max(LEASE_SECONDS.into());
        let duration = Duration::from_secs(seconds.unsigned_abs().into());
        !holder.is_empty() && holder != identity && now < self.since + duration
    }
}

fn acquired_lease_spec(spec: &mut LeaseSpec, identity: &str) {
    let now = MicroTime(Timestamp::now());
    if spec.holder_identity.as_deref() != Some(identity) {
        spec.holder_identity = Some(identity.to_owned());
        spec.acquire_time = Some(now.clone());
        spec.lease_transitions = Some(
            spec.lease_transitions
                .map_or(0, |count| count.saturating_add(1)),
        );
    }
    spec.renew_time = Some(now);
    spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
}

fn log_failure(result: Result<kube::Result<()>, tokio::time::error::Elapsed>) {
    let error = match result {
        Ok(Ok(())) => return,
        // Another replica wrote first.
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 409 | 422) => return,
        Ok(Err(error)) => format_error_chain(&error),
        Err(elapsed) => elapsed.to_string(),
    };
    warn!(
        error,
        "cannot use the Lease {NAME}, which controllers need; with --controllers=none, it is not needed"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_holder_bars_the_way_for_longer_than_it_can_lead() {
        let since = Instant::now();
        let mut observed = ObservedLease {
            spec: LeaseSpec::default(),
            since,
        };
        assert!(!observed.is_held_by_other("me", since));

        acquired_lease_spec(&mut observed.spec, "other");
        assert!(observed.is_held_by_other("me", since + RENEW_DEADLINE + ATTEMPT_TIMEOUT));
        assert!(
            !observed.is_held_by_other("me", since + Duration::from_secs(LEASE_SECONDS.into()))
        );
        assert!(!observed.is_held_by_other("other", since));
    }
}
