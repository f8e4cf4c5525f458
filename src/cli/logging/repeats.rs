//! Logs a repeated fault once, and then a summary for as long as it lasts.
//!
//! Warnings with the same message are the same fault. So a message names the cause and the fix,
//! and fields carry what varies, such as the node.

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
/// A fault is forgotten after this many periods without it, and is then news again.
const QUIET_PERIODS: u32 = 10;
/// Faults beyond this many are logged every time.
const MAX_FAULTS: usize = 1024;

const MAX_CASES_IN_SUMMARY: usize = 10;

#[derive(Clone, Default)]
pub struct Repeats(Arc<Mutex<BTreeMap<String, Held>>>);

#[derive(Default)]
struct Held {
    count: u64,
    /// The fields of each distinct case.
    cases: BTreeSet<String>,
    quiet_periods: u32,
}

#[derive(Debug, PartialEq, Eq)]
struct Summary {
    message: String,
    times: u64,
    cases: String,
}

impl Repeats {
    /// Runs for ever.
    pub async fn summarise(self) {
        loop {
            tokio::time::sleep(SUMMARY_PERIOD).await;
            for Summary {
                message,
                times,
                cases,
            } in self.end_period()
            {
                warn!(times, cases, "repeated in the last minute: {message}");
            }
        }
    }

    /// Whether the fault is news. If not, it is counted.
    fn admit(&self, message: String, fields: String) -> bool {
        let mut faults = self.0.lock();
        if let Some(held) = faults.get_mut(&message) {
            (held.count, held.quiet_periods) = (held.count + 1, 0);
            if held.cases.len() < MAX_CASES_IN_SUMMARY {
                held.cases.insert(fields);
            }
            return false;
        }
        if faults.len() < MAX_FAULTS {
            faults.insert(message, Held::default());
        }
        true
    }

    fn end_period(&self) -> Vec<Summary> {
        let mut summaries = Vec::new();
        self.0.lock().retain(|message, held| {
            if held.count > 0 {
                summaries.push(Summary {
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

impl<S: Subscriber> Layer<S> for Repeats {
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
        self.admit(message, fields.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_logged_once_then_summarised_then_forgotten() {
        let repeats = Repeats::default();
        let admit = |message: &str, fields: &str| repeats.admit(message.into(), fields.into());
        assert!(admit("refused", "node=a") && admit("timed out", "node=a"));
        assert!(!admit("refused", "node=b") && !admit("refused", "node=c"));
        assert_eq!(
            repeats.end_period(),
            [Summary {
                message: "refused".into(),
                times: 2,
                cases: "node=b; node=c".into()
            }]
        );

        for _ in 0..QUIET_PERIODS {
            assert_eq!(repeats.end_period(), []);
        }
        assert!(admit("refused", "node=a"));
    }
}
