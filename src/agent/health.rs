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

use super::{node::OwnNode, service::Fault};
use crate::{
    cluster::CallError,
    model::notice::{METADATA_READABLE, METADATA_UNREADABLE, Source},
};

/// Shorter failures are only logged and counted.
const TOLERATED: Duration = Duration::from_secs(3);
/// The API server deletes an Event after an hour, by default.
const REPEAT_PERIOD: Duration = Duration::from_mins(10);
/// Bounds the Events about a service that comes and goes, and the retries of a failed write.
const PAUSE: Duration = Duration::from_secs(10);

/// The sources whose last read failed.
pub type Faults = BTreeMap<Source, Fault>;

/// Never returns.
pub async fn report(node: &OwnNode, faults: watch::Receiver<Faults>) {
    let write = async |failure: Option<String>| {
        let snapshot = node.read().await?;
        let (reason, message) = match &failure {
            Some(text) => (METADATA_UNREADABLE, text.as_str()),
            None => (METADATA_READABLE, "The metadata service can be read again"),
        };
        (node.create_event(&snapshot, failure.is_some(), reason, message)).await
    };
    report_with(write, faults).await;
}

async fn report_with(
    write: impl AsyncFn(Option<String>) -> Result<(), CallError>,
    mut faults: watch::Receiver<Faults>,
) {
    let mut is_failing = false;
    loop {
        if is_failing {
            recovers_within(REPEAT_PERIOD, &mut faults).await;
        } else {
            drop(faults.wait_for(|it| !it.is_empty()).await);
            if recovers_within(TOLERATED, &mut faults).await {
                continue;
            }
        }
        loop {
            let failure = describe(&faults.borrow());
            is_failing = failure.is_some();
            let written = write(failure).await;
            let written = written.inspect_err(|error| warn!(%error, "cannot write an Event"));
            sleep(PAUSE).await;
            if written.is_ok() {
                break;
            }
        }
    }
}

async fn recovers_within(limit: Duration, faults: &mut watch::Receiver<Faults>) -> bool {
    (timeout(limit, faults.wait_for(Faults::is_empty)).await).is_ok()
}

fn describe(faults: &Faults) -> Option<String> {
    let (source, fault) = faults.first_key_value()?;
    Some(format!(
        "Cannot read {source} from the metadata service: {fault}"
    ))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_lasting_failure_and_its_end_are_reported_despite_a_failed_write() {
        let (faults, attempts) = (watch::Sender::default(), RefCell::new(Vec::new()));
        let write = async |failure: Option<String>| {
            attempts.borrow_mut().push(failure.is_some());
            let is_first = attempts.borrow().len() == 1;
            is_first.then_some(CallError::Conflict).map_or(Ok(()), Err)
        };
        let fail_for = async |time| {
            faults.send_replace(Faults::from([(Source::Preemption, Fault::Timeout)]));
            sleep(time).await;
            faults.send_replace(Faults::new());
            sleep(REPEAT_PERIOD * 2).await;
        };
        let script = async {
            fail_for(TOLERATED / 2).await;
            assert!(attempts.borrow().is_empty());
            fail_for(REPEAT_PERIOD * 3 / 2).await;
            assert_eq!(*attempts.borrow(), [true, true, true, false]);
        };
        tokio::select! {
            () = report_with(write, faults.subscribe()) => unreachable!(),
            () = script => {}
        }
    }
}
