//! Tells the user what is happening, and what is being waited for.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep, timeout_at};

use crate::model::Text;

const POLL_PERIOD: Duration = Duration::from_millis(500);

/// A closed pipe is ignored: it is no reason to leave a cluster half changed.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{}", Text::new(line));
}

/// Repeats `attempt` until it succeeds, and shows each new reason why it has not.
pub async fn wait_for<T>(
    what: &str,
    patience: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + patience;
    let mut reason = Text::new("the API server does not answer");
    while Instant::now() < deadline {
        let latest = match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => explain(&error),
            Err(_elapsed) => break,
        };
        if latest != reason {
            say(format!("waiting for {what}: {latest}"));
            reason = latest;
        }
        sleep(POLL_PERIOD).await;
    }
    bail!("gave up waiting for {what} after {patience:?}: {reason}")
}

/// kube's own rendering of a refusal repeats it several times over.
fn explain(error: &anyhow::Error) -> Text {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Text::new(status.message.trim()),
        _ => Text::new(format_args!("{error:#}")),
    }
}

pub trait Attempt<T> {
    /// Names what was being done when a request failed.
    fn or_cannot(self, action: &str) -> Result<T>;
}

impl<T> Attempt<T> for kube::Result<T> {
    fn or_cannot(self, action: &str) -> Result<T> {
        self.or_else(|error| bail!("cannot {action}: {}", explain(&error.into())))
    }
}
