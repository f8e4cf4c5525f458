//! Keeps a controller running.

use std::time::Duration;

use tracing::error;

use crate::model::Controller;

const PAUSE_BEFORE_RESTART: Duration = Duration::from_secs(5);

/// Starts a controller, and starts it afresh if it panics. The metrics APIs outlive it either way.
pub fn supervise<F>(controller: Controller, start: impl Fn() -> F + Send + 'static)
where
    F: Future<Output = ()> + Send + 'static,
{
    tokio::spawn(async move {
        while tokio::spawn(start()).await.is_err_and(|it| it.is_panic()) {
            error!(
                "the {} controller crashed; restarting it",
                controller.name()
            );
            tokio::time::sleep(PAUSE_BEFORE_RESTART).await;
        }
    });
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_controller_that_panics_is_started_again() {
        let (started, mut starts) = mpsc::unbounded_channel();
        supervise(Controller::Autoscaler, move || {
            started.send(()).unwrap();
            async { panic!("a bug") }
        });
        assert_eq!([starts.recv().await, starts.recv().await], [Some(()); 2]);
    }
}
