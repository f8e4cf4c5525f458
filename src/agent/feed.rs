//! Reads one source again and again, whatever goes wrong.

use std::time::Duration;

use http::StatusCode;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use tracing::warn;

use super::{
    service::{Fault, Service},
    telemetry::Telemetry,
};
use crate::model::notice::{Notice, Readings, Source};

/// Short, as a notice may be only 30 s.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_THROTTLED_PAUSE: Duration = Duration::from_secs(8);

/// The notices that stand. An entry that makes no sense does not hide the others.
pub type Answer = Vec<Result<Notice, Fault>>;

pub trait Feed {
    fn source(&self) -> Source;

    /// The least time from the start of one read to the start of the next.
    fn period(&self) -> Duration;

    async fn read(&mut self, service: &Service) -> Result<Answer, Fault>;
}

pub async fn follow(
    mut feed: impl Feed,
    service: &Service,
    readings: &watch::Sender<Readings>,
    telemetry: &Telemetry,
) {
    let source = feed.source();
    telemetry.add_source(source);
    let mut pause = Duration::ZERO;
    loop {
        let started = Instant::now();
        let answer = feed.read(service).await;
        let answer = answer.unwrap_or_else(|fault| vec![Err(fault)]);
        let fault = answer.iter().find_map(|it| it.as_ref().err()).cloned();
        let notices = answer.into_iter().flatten().collect();
        readings.send_if_modified(|readings| {
            let known = readings.entry(source).or_default();
            let reading = known.updated(notices, fault.is_none());
            telemetry.read(source, reading.notices.len(), fault.as_ref());
            // Doubt is no news: it changes no mark.
            let is_news = reading.notices != known.notices || (reading.is_whole && !known.is_whole);
            *known = reading;
            is_news
        });

        if let Some(fault) = fault {
            warn!(%source, error = fault.to_string(), "cannot read the metadata service");
            pause = pause_after(&fault, pause);
            sleep(pause).await;
        } else {
            pause = Duration::ZERO;
            sleep_until(started + feed.period()).await;
        }
    }
}

fn pause_after(fault: &Fault, previous: Duration) -> Duration {
    if *fault == Fault::Status(StatusCode::TOO_MANY_REQUESTS) {
        (previous * 2).clamp(RETRY_PAUSE, LONGEST_THROTTLED_PAUSE)
    } else {
        RETRY_PAUSE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_throttling_lengthens_the_pause() {
        let throttled = Fault::Status(StatusCode::TOO_MANY_REQUESTS);
        let pauses = std::iter::successors(Some(Duration::ZERO), |it| {
            Some(pause_after(&throttled, *it))
        });
        let seconds: Vec<_> = pauses.take(6).map(|it| it.as_secs()).collect();
        assert_eq!(seconds, [0, 1, 2, 4, 8, 8]);
        assert_eq!(
            pause_after(&Fault::Timeout, LONGEST_THROTTLED_PAUSE),
            RETRY_PAUSE
        );
    }
}
