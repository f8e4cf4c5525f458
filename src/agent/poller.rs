//! Polls one source of notices for ever, and retries after errors.

use std::time::Duration;

use http::StatusCode;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use tracing::warn;

use super::{
    service::{MetadataClient, MetadataError},
    telemetry::AgentTelemetry,
};
use crate::model::notice::{NoticeSource, NoticesBySource, TerminationNotice};

/// Short, as a notice may be only 30 s.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const MAX_THROTTLED_PAUSE: Duration = Duration::from_secs(8);

/// The current notices. An invalid entry does not hide the others.
pub type PolledNotices = Vec<Result<TerminationNotice, MetadataError>>;

pub trait NoticePoller {
    fn source(&self) -> NoticeSource;

    /// The least time from the start of one read to the start of the next.
    fn period(&self) -> Duration;

    async fn read(&mut self, client: &MetadataClient) -> Result<PolledNotices, MetadataError>;
}

pub async fn poll_forever(
    mut poller: impl NoticePoller,
    client: &MetadataClient,
    readings: &watch::Sender<NoticesBySource>,
    telemetry: &AgentTelemetry,
) {
    let source = poller.source();
    telemetry.init_source_series(source);
    let mut pause = Duration::ZERO;
    loop {
        let started = Instant::now();
        let answer = poller.read(client).await;
        let answer = answer.unwrap_or_else(|failure| vec![Err(failure)]);
        let failure = answer.iter().find_map(|it| it.as_ref().err()).cloned();
        let notices = answer.into_iter().flatten().collect();
        readings.send_if_modified(|readings| {
            let known = readings.entry(source).or_default();
            let reading = known.merged_with(notices, failure.is_none());
            telemetry.record_poll(source, reading.notices.len(), failure.as_ref());
            // A failed poll alone changes nothing on the Node, so it does not wake the reconciler.
            let has_changed =
                reading.notices != known.notices || (reading.is_complete && !known.is_complete);
            *known = reading;
            has_changed
        });

        if let Some(failure) = failure {
            warn!(%source, error = failure.to_string(), "cannot read the metadata service");
            pause = retry_delay(&failure, pause);
            sleep(pause).await;
        } else {
            pause = Duration::ZERO;
            sleep_until(started + poller.period()).await;
        }
    }
}

fn retry_delay(failure: &MetadataError, previous: Duration) -> Duration {
    if *failure == MetadataError::Status(StatusCode::TOO_MANY_REQUESTS) {
        (previous * 2).clamp(RETRY_PAUSE, MAX_THROTTLED_PAUSE)
    } else {
        RETRY_PAUSE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_throttling_lengthens_the_pause() {
        let throttled = MetadataError::Status(StatusCode::TOO_MANY_REQUESTS);
        let pauses = std::iter::successors(Some(Duration::ZERO), |it| {
            Some(retry_delay(&throttled, *it))
        });
        let seconds: Vec<_> = pauses.take(6).map(|it| it.as_secs()).collect();
        assert_eq!(seconds, [0, 1, 2, 4, 8, 8]);
        assert_eq!(
            retry_delay(&MetadataError::Timeout, MAX_THROTTLED_PAUSE),
            RETRY_PAUSE
        );
    }
}
