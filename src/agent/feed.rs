//! Reads one source again and again, whatever goes wrong.

use std::time::Duration;

use http::StatusCode;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use tracing::warn;

use super::{
    service::{Fault, Service},
    telemetry::Telemetry,
};
use crate::model::{
    Name, WallTime,
    notice::{Notice, Readings, Source},
};

/// Short, as a notice may be only 30 s.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_THROTTLED_PAUSE: Duration = Duration::from_secs(8);
const MAX_ID_BYTES: usize = 128;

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

/// RFC 3339, or RFC 2822 with or without the weekday.
pub fn time(text: &str) -> Result<WallTime, Fault> {
    let parser = DateTimeParser::new().relaxed_weekday(true);
    let text = text.trim();
    let parsed = (text.parse::<Timestamp>()).or_else(|_| parser.parse_timestamp(text));
    (parsed.ok())
        .and_then(|it| WallTime::from_millis(it.as_millisecond()))
        .ok_or_else(|| Fault::odd(format_args!("{text:?} is no time")))
}

pub fn id(text: &str) -> Name {
    text[..text.floor_char_boundary(MAX_ID_BYTES)].into()
}

/// The one of the vendor's `words` that `text` is.
pub fn word(text: &str, words: &[&'static str]) -> Result<&'static str, Fault> {
    let known = words.iter().find(|it| it.eq_ignore_ascii_case(text));
    let unknown = || Fault::odd(format_args!("{text:?} is not one of {}", words.join(", ")));
    known.copied().ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendors_times_are_read() {
        for text in [
            "2020-05-08T16:00:00Z",
            "8 May 2020 16:00:00 GMT",
            "Fri, 08 May 2020 16:00:00 GMT",
        ] {
            assert_eq!(time(text).unwrap().to_string(), "2020-05-08T16:00:00Z");
        }
        for text in ["", "soon", "2020-05-08", "0001-01-01T00:00:00Z"] {
            assert!(time(text).is_err(), "{text}");
        }
    }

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
