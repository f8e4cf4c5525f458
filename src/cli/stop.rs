//! Waits for SIGTERM or SIGINT.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Catches the signals from now on, not only once it is awaited.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
