//! Waiting for a condition rather than for the clock.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

/// Long enough for anything that should happen promptly, on a machine busy with other labs.
pub const PATIENCE: Duration = Duration::from_mins(2);

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Repeats `attempt` until it succeeds. After `timeout`, fails with the last attempt's error.
pub async fn eventually<T>(
    description: &str,
    timeout: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let deadline = Instant::now() + timeout;
    let mut pause = FIRST_PAUSE;
    let mut last_error = anyhow!("the first attempt never finished");
    while Instant::now() < deadline {
        match timeout_at(deadline, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last_error = error,
            Err(_elapsed) => break,
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Err(last_error.context(format!(
        "gave up after {timeout:?} waiting until {description}"
    )))
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[tokio::test]
    async fn a_hung_attempt_does_not_hide_the_last_error() {
        let mut failed = false;
        let outcome = eventually::<()>("pigs fly", Duration::from_millis(200), async || {
            if std::mem::replace(&mut failed, true) {
                std::future::pending::<()>().await;
            }
            bail!("no wings")
        });
        let message = format!("{:#}", outcome.await.unwrap_err());
        assert_eq!(
            message,
            "gave up after 200ms waiting until pigs fly: no wings"
        );
    }
}
