//! Says in Events on the Node whether the metadata service can be read. `doctor` reads them.
//!
//! A readiness probe cannot do this job: pods that stay unready count against `maxUnavailable`, so
//! a few nodes without a metadata service would stop every update of the DaemonSet.

use std::{collections::BTreeMap, time::Duration};

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tracing::warn;

use super::{node::OwnNodeClient, service::MetadataError};
use crate::{
    cluster::RequestError,
    model::notice::{METADATA_READABLE, METADATA_UNREADABLE, NoticeSource},
};

/// Shorter failures are only logged and counted.
const FAILURE_GRACE: Duration = Duration::from_secs(3);
/// The API server deletes an Event after an hour, by default.
const REPEAT_PERIOD: Duration = Duration::from_mins(10);
/// Limits the rate of Events about a flapping service, and of retries of a failed write.
const EVENT_PAUSE: Duration = Duration::from_secs(10);

/// The sources whose last read failed.
pub type ErrorsBySource = BTreeMap<NoticeSource, MetadataError>;

/// Never returns.
pub async fn report_as_events(node: &OwnNodeClient, failures: watch::Receiver<ErrorsBySource>) {
    let write = async |failure: Option<String>| {
        let snapshot = node.get().await?;
        let (reason, message) = match &failure {
            Some(text) => (METADATA_UNREADABLE, text.as_str()),
            None => (METADATA_READABLE, "The metadata service can be read again"),
        };
        (node.create_event(&snapshot, failure.is_some(), reason, message)).await
    };
    report_failures_with(write, failures).await;
}

async fn report_failures_with(
    write: impl AsyncFn(Option<String>) -> Result<(), RequestError>,
    mut failures: watch::Receiver<ErrorsBySource>,
) {
    let mut is_failing = false;
    loop {
        if is_failing {
            wait_for_recovery(REPEAT_PERIOD, &mut failures).await;
        } else {
            drop(failures.wait_for(|it| !it.is_empty()).await);
            if wait_for_recovery(FAILURE_GRACE, &mut failures).await {
                continue;
            }
        }
        loop {
            let failure = failure_message(&failures.borrow());
            is_failing = failure.is_some();
            let written = write(failure).await;
            let written = written.inspect_err(|error| warn!(%error, "cannot write an Event"));
            sleep(EVENT_PAUSE).await;
            if written.is_ok() {
                break;
            }
        }
    }
}

async fn wait_for_recovery(
    limit: Duration,
    failures: &mut watch::Receiver<ErrorsBySource>,
) -> bool {
    (timeout(limit, failures.wait_for(ErrorsBySource::is_empty)).await).is_ok()
}

fn failure_message(failures: &ErrorsBySource) -> Option<String> {
    let (source, failure) = failures.first_key_value()?;
    Some(format!(
        "Cannot read {source} from the metadata service: {failure}"
    ))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lasting_failure_and_its_end_are_reported_despite_a_failed_write() {
        let (failures, attempts) = (watch::Sender::default(), RefCell::new(Vec::new()));
        let write = async |failure: Option<String>| {
            attempts.borrow_mut().push(failure.is_some());
            let is_first = attempts.borrow().len() == 1;
            is_first
                .then_some(RequestError::Conflict)
                .map_or(Ok(()), Err)
        };
        let fail_for = async |time| {
            failures.send_replace(ErrorsBySource::from([(
                NoticeSource::Preemption,
                MetadataError::Timeout,
            )]));
            sleep(time).await;
            failures.send_replace(ErrorsBySource::new());
            sleep(REPEAT_PERIOD * 2).await;
        };
        let script = async {
            fail_for(FAILURE_GRACE / 2).await;
            assert!(attempts.borrow().is_empty());
            fail_for(REPEAT_PERIOD * 3 / 2).await;
            assert_eq!(*attempts.borrow(), [true, true, true, false]);
        };
        tokio::select! {
            () = report_failures_with(write, failures.subscribe()) => unreachable!(),
            () = script => {}
        }
    }
}
