//! Logs a repeated warning or error once, and then a summary every minute while it lasts.
//!
//! Repeats are recognised by their message. So a message should give the cause and the fix, and
//! whatever varies, such as the node, belongs in fields.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tracing::{Event, Level, Subscriber, field::Field, warn};
use tracing_subscriber::{Layer, layer::Context};

const SUMMARY_PERIOD: Duration = Duration::from_mins(1);
/// After this many periods without a repeat, a message is logged in full again.
const QUIET_PERIODS: u32 = 10;
/// Messages beyond this many are logged every time.
const MAX_TRACKED_MESSAGES: usize = 1024;

const MAX_CASES_IN_SUMMARY: usize = 10;

#[derive(Clone, Default)]
pub struct LogDeduplicator(Arc<Mutex<BTreeMap<String, SuppressedMessage>>>);

#[derive(Default)]
struct SuppressedMessage {
    count: u64,
    /// The fields of each distinct case.
    cases: BTreeSet<String>,
    quiet_periods: u32,
}

#[derive(Debug, PartialEq, Eq)]
struct RepeatSummary {
    message: String,
    times: u64,
    cases: String,
}

impl LogDeduplicator {
    /// Runs for ever.
    pub async fn log_summaries(self) {
        loop {
            tokio::time::sleep(SUMMARY_PERIOD).await;
            for RepeatSummary {
                message,
                times,
                cases,
            } in self.take_summaries()
            {
                warn!(times, cases, "repeated in the last minute: {message}");
            }
        }
    }

    /// True for a new message. A repeat is counted instead.
    fn should_log(&self, message: String, fields: String) -> bool {
        let mut messages = self.0.lock();
        if let Some(held) = messages.get_mut(&message) {
            (held.count, held.quiet_periods) = (held.count + 1, 0);
            if held.cases.len() < MAX_CASES_IN_SUMMARY {
                held.cases.insert(fields);
            }
            return false;
        }
        if messages.len() < MAX_TRACKED_MESSAGES {
            messages.insert(message, SuppressedMessage::default());
        }
        true
    }

    fn take_summaries(&self) -> Vec<RepeatSummary> {
        let mut summaries = Vec::new();
        self.0.lock().retain(|message, held| {
            if held.count > 0 {
                summaries.push(RepeatSummary {
                    message: message.clone(),
                    times: std::mem::take(&mut held.count),
                    cases: Vec::from_iter(std::mem::take(&mut held.cases)).join("; "),
                });
            }
            held.quiet_periods += 1;
            held.quiet_periods <= QUIET_PERIODS
        });
        summaries
    }
}

impl<S: Subscriber> Layer<S> for LogDeduplicator {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        if *event.metadata().level() > Level::WARN || event.metadata().target() == module_path!() {
            return true;
        }
        let (mut message, mut fields) = (String::new(), Vec::new());
        event.record(
            &mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
                "message" => message = format!("{value:?}"),
                name => fields.push(format!("{name}={}", format!("{value:?}").trim_matches('"'))),
            },
        );
        self.should_log(message, fields.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_logged_once_then_summarised_then_forgotten() {
        let repeats = LogDeduplicator::default();
        let admit = |message: &str, fields: &str| repeats.should_log(message.into(), fields.into());
        assert!(admit("refused", "node=a") && admit("timed out", "node=a"));
        assert!(!admit("refused", "node=b") && !admit("refused", "node=c"));
        assert_eq!(
            repeats.take_summaries(),
            [RepeatSummary {
                message: "refused".into(),
                times: 2,
                cases: "node=b; node=c".into()
            }]
        );

        for _ in 0..QUIET_PERIODS {
            assert_eq!(repeats.take_summaries(), []);
        }
        assert!(admit("refused", "node=a"));
    }
}
