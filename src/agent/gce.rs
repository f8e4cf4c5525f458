//! Compute Engine: preemption and host maintenance. The service holds a request until the value
//! changes, and names no deadline.

use std::time::Duration;

use http::{HeaderValue, Method};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::{
    Listening, Timeouts,
    feed::{Answer, Feed},
    fields::word,
    service::{Fault, Reply, Service, TIMEOUT},
};
use crate::model::{
    WallTime,
    notice::{Notice, Source},
};

/// Also how long a connection that died in silence can hide a notice.
const HOLD: Duration = Duration::from_secs(10);
const TERMINATE: &str = "TERMINATE_ON_HOST_MAINTENANCE";

pub struct Gce {
    key: Key,
    timeouts: Timeouts,
    /// Of the last answer, if all of it was understood.
    etag: Option<HeaderValue>,
}

#[derive(Clone, Copy)]
enum Key {
    Preempted,
    MaintenanceEvent,
}

pub fn feeds(listening: &Listening) -> Vec<Gce> {
    let feed = |key| Gce {
        key,
        timeouts: listening.timeouts,
        etag: None,
    };
    vec![feed(Key::Preempted), feed(Key::MaintenanceEvent)]
}

impl Feed for Gce {
    fn source(&self) -> Source {
        match self.key {
            Key::Preempted => Source::Preemption,
            Key::MaintenanceEvent => Source::HostMaintenance,
        }
    }

    /// Matters only when the service does not hold a request.
    fn period(&self) -> Duration {
        Duration::from_millis(250)
    }

    async fn read(&mut self, service: &Service) -> Result<Answer, Fault> {
        let path = match self.key {
            Key::Preempted => "preempted",
            Key::MaintenanceEvent => "maintenance-event",
        };
        let reply = match self.etag.take() {
            None => get(service, path, TIMEOUT).await?,
            Some(etag) => {
                let etag = percent_encode(etag.as_bytes(), NON_ALPHANUMERIC);
                let seconds = HOLD.as_secs();
                let path =
                    format!("{path}?wait_for_change=true&last_etag={etag}&timeout_sec={seconds}");
                get(service, &path, HOLD + TIMEOUT).await?
            }
        };
        let answer = match self.key {
            Key::Preempted => self.preemption(&reply)?,
            Key::MaintenanceEvent => self.maintenance(&reply, service).await?,
        };
        self.etag = reply.etag.filter(|_| answer.iter().all(Result::is_ok));
        Ok(answer)
    }
}

impl Gce {
    fn preemption(&self, reply: &Reply) -> Result<Answer, Fault> {
        let deadline = WallTime::now() + self.timeouts.preemptible;
        let notice = is_true(reply)?.then(|| Ok(Notice::new("preempted", Some(deadline))));
        Ok(notice.into_iter().collect())
    }

    async fn maintenance(&self, reply: &Reply, service: &Service) -> Result<Answer, Fault> {
        // A machine lives through a migration.
        let events = ["NONE", "MIGRATE_ON_HOST_MAINTENANCE", TERMINATE];
        if word(reply.text()?, &events)? != TERMINATE {
            return Ok(Vec::new());
        }
        let seen = WallTime::now();
        let due_in = |timeout| Notice::new(TERMINATE, Some(seen + timeout));
        let is_preemptible = get(service, "scheduling/preemptible", TIMEOUT).await;
        Ok(match is_preemptible.and_then(|it| is_true(&it)) {
            Ok(true) => vec![Ok(due_in(self.timeouts.preemptible))],
            Ok(false) => vec![Ok(Notice {
                allows_reboot: true,
                ..due_in(self.timeouts.regular)
            })],
            // The notice counts all the same, and a later read can bring its deadline forward.
            Err(fault) => vec![Ok(due_in(self.timeouts.regular)), Err(fault)],
        })
    }
}

async fn get(service: &Service, key: &str, timeout: Duration) -> Result<Reply, Fault> {
    let path = format!("/computeMetadata/v1/instance/{key}");
    let header = ("metadata-flavor", "Google");
    service.ask(Method::GET, &path, header, timeout).await
}

fn is_true(reply: &Reply) -> Result<bool, Fault> {
    Ok(word(reply.text()?, &["TRUE", "FALSE"])? == "TRUE")
}
