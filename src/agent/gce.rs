//! Polls Compute Engine for preemption and host maintenance. The service holds a request until the
//! value changes, and gives no deadline.

use std::time::Duration;

use http::{HeaderValue, Method};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::{
    DefaultNoticePeriods, MetadataConfig,
    fields::parse_one_of,
    poller::{NoticePoller, PolledNotices},
    service::{MetadataClient, MetadataError, MetadataResponse, TIMEOUT},
};
use crate::model::{
    WallTime,
    notice::{NoticeSource, TerminationNotice},
};

/// This also bounds how long a silently dropped connection can delay a notice.
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(10);
const TERMINATE: &str = "TERMINATE_ON_HOST_MAINTENANCE";

pub struct GcePoller {
    key: MetadataKey,
    timeouts: DefaultNoticePeriods,
    /// The `ETag` of the last response, if all of that was valid.
    etag: Option<HeaderValue>,
}

#[derive(Clone, Copy)]
enum MetadataKey {
    Preempted,
    MaintenanceEvent,
}

pub fn pollers(config: &MetadataConfig) -> Vec<GcePoller> {
    let poller = |key| GcePoller {
        key,
        timeouts: config.timeouts,
        etag: None,
    };
    vec![
        poller(MetadataKey::Preempted),
        poller(MetadataKey::MaintenanceEvent),
    ]
}

impl NoticePoller for GcePoller {
    fn source(&self) -> NoticeSource {
        match self.key {
            MetadataKey::Preempted => NoticeSource::Preemption,
            MetadataKey::MaintenanceEvent => NoticeSource::HostMaintenance,
        }
    }

    /// Matters only when the service does not hold a request.
    fn period(&self) -> Duration {
        Duration::from_millis(250)
    }

    async fn read(&mut self, client: &MetadataClient) -> Result<PolledNotices, MetadataError> {
        let path = match self.key {
            MetadataKey::Preempted => "preempted",
            MetadataKey::MaintenanceEvent => "maintenance-event",
        };
        let reply = match self.etag.take() {
            None => get(client, path, TIMEOUT).await?,
            Some(etag) => {
                let etag = percent_encode(etag.as_bytes(), NON_ALPHANUMERIC);
                let seconds = LONG_POLL_TIMEOUT.as_secs();
                let path =
                    format!("{path}?wait_for_change=true&last_etag={etag}&timeout_sec={seconds}");
                get(client, &path, LONG_POLL_TIMEOUT + TIMEOUT).await?
            }
        };
        let answer = match self.key {
            MetadataKey::Preempted => self.preemption_notices(&reply)?,
            MetadataKey::MaintenanceEvent => self.maintenance_notices(&reply, client).await?,
        };
        self.etag = reply.etag.filter(|_| answer.iter().all(Result::is_ok));
        Ok(answer)
    }
}

impl GcePoller {
    fn preemption_notices(&self, reply: &MetadataResponse) -> Result<PolledNotices, MetadataError> {
        let deadline = WallTime::now() + self.timeouts.preemptible;
        let notice =
            parse_bool(reply)?.then(|| Ok(TerminationNotice::new("preempted", Some(deadline))));
        Ok(notice.into_iter().collect())
    }

    async fn maintenance_notices(
        &self,
        reply: &MetadataResponse,
        client: &MetadataClient,
    ) -> Result<PolledNotices, MetadataError> {
        // A VM keeps running through a live migration.
        let events = ["NONE", "MIGRATE_ON_HOST_MAINTENANCE", TERMINATE];
        if parse_one_of(reply.text()?, &events)? != TERMINATE {
            return Ok(Vec::new());
        }
        let seen = WallTime::now();
        let due_in = |timeout| TerminationNotice::new(TERMINATE, Some(seen + timeout));
        let is_preemptible = get(client, "scheduling/preemptible", TIMEOUT).await;
        Ok(match is_preemptible.and_then(|it| parse_bool(&it)) {
            Ok(true) => vec![Ok(due_in(self.timeouts.preemptible))],
            Ok(false) => vec![Ok(TerminationNotice {
                allows_reboot: true,
                ..due_in(self.timeouts.regular)
            })],
            // The notice still counts, and a later poll can bring its deadline forward.
            Err(failure) => vec![Ok(due_in(self.timeouts.regular)), Err(failure)],
        })
    }
}

async fn get(
    client: &MetadataClient,
    key: &str,
    timeout: Duration,
) -> Result<MetadataResponse, MetadataError> {
    let path = format!("/computeMetadata/v1/instance/{key}");
    let header = ("metadata-flavor", "Google");
    client.request(Method::GET, &path, header, timeout).await
}

fn parse_bool(reply: &MetadataResponse) -> Result<bool, MetadataError> {
    Ok(parse_one_of(reply.text()?, &["TRUE", "FALSE"])? == "TRUE")
}
