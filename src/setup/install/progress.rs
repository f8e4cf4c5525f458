//! Tells the user what is happening, and what is being waited for.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep, timeout_at};

use crate::model::SanitizedText;

const POLL_PERIOD: Duration = Duration::from_millis(500);

/// Ignores a closed pipe, so that it cannot interrupt an install halfway.
pub fn print_progress(line: impl Display) {
    let _ = writeln!(io::stdout(), "{}", SanitizedText::new(line));
}

/// Repeats `attempt` until it succeeds, and shows each new reason why it has not.
pub async fn wait_for<T>(
    what: &str,
    timeout: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + timeout;
    let mut reason = SanitizedText::new("the API server does not answer");
    while Instant::now() < deadline {
        let latest = match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error_message(&error),
            Err(_elapsed) => break,
        };
        if latest != reason {
            print_progress(format!("waiting for {what}: {latest}"));
            reason = latest;
        }
        sleep(POLL_PERIOD).await;
    }
    bail!("gave up waiting for {what} after {timeout:?}: {reason}")
}

/// kube's `Display` of an API error repeats the message several times.
fn error_message(error: &anyhow::Error) -> SanitizedText {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => SanitizedText::new(status.message.trim()),
        _ => SanitizedText::new(format_args!("{error:#}")),
    }
}

pub trait KubeResultExt<T> {
    /// Names what was being done when a request failed.
    fn with_action_context(self, action: &str) -> Result<T>;
}

impl<T> KubeResultExt<T> for kube::Result<T> {
    fn with_action_context(self, action: &str) -> Result<T> {
        self.or_else(|error| bail!("cannot {action}: {}", error_message(&error.into())))
    }
}
