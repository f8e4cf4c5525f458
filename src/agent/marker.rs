//! Keeps the Node's marks in step with the readings.

use std::{future::pending, time::Duration};

use tokio::{sync::watch, time::sleep};
use tracing::{info, warn};

use super::{
    node::{OwnNode, Snapshot},
    reboot::Systemd,
    telemetry::Telemetry,
};
use crate::{
    cluster::CallError,
    model::{
        WallTime,
        notice::{ExtraMarks, Readings},
        with_causes,
    },
    policy::marking::{Facts, News, decide},
};

const CONFLICT_PAUSE: Duration = Duration::from_millis(20);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// Bounds the requests for a Node that never stops changing, or that cannot be watched.
const WATCH_PAUSE: Duration = Duration::from_secs(1);

pub struct Marker {
    pub node: OwnNode,
    pub extra: ExtraMarks,
    /// Whom to ask for a reboot, if anyone.
    pub systemd: Option<Systemd>,
}

impl Marker {
    pub(super) async fn run(&self, mut readings: watch::Receiver<Readings>, telemetry: &Telemetry) {
        let mut pause = FIRST_PAUSE;
        loop {
            let latest = readings.borrow_and_update().clone();
            let outcome = self.sync(&latest, telemetry).await;
            let reason_to_look_again = async {
                match outcome {
                    Ok(node) => {
                        telemetry.synced(true);
                        pause = FIRST_PAUSE;
                        self.watch(&node).await;
                    }
                    Err(CallError::Conflict) => sleep(CONFLICT_PAUSE).await,
                    Err(error) => {
                        telemetry.synced(false);
                        warn!(error = error.to_string(), "cannot read or mark the Node");
                        sleep(pause).await;
                        pause = LONGEST_PAUSE.min(pause * 2);
                    }
                }
            };
            tokio::select! {
                // First, so that the outcome is always counted.
                biased;
                () = reason_to_look_again => {}
                Ok(()) = readings.changed() => {}
            }
        }
    }

    async fn sync(
        &self,
        readings: &Readings,
        telemetry: &Telemetry,
    ) -> Result<Snapshot, CallError> {
        let node = self.node.read().await?;
        let marks = node.marks();
        let decision = decide(&Facts {
            marks: &marks,
            boot: node.boot(),
            readings,
            extra: &self.extra,
            may_reboot: self.systemd.is_some(),
            now: WallTime::now(),
        });
        if decision.marks == marks {
            return Ok(node);
        }
        let node = self.node.write(&node, &decision.marks).await?;
        for news in decision.news {
            let (reason, message) = (news.reason(), news.to_string());
            info!(reason, "{message}");
            let is_warning = matches!(news, News::Given(..));
            let announcement = self.node.announce(&node, is_warning, reason, &message);
            if let (News::Reboot, Some(systemd)) = (news, self.systemd) {
                announcement.await;
                self.reboot(systemd, &node, telemetry).await;
            } else {
                tokio::spawn(announcement);
            }
        }
        Ok(node)
    }

    async fn reboot(&self, systemd: Systemd, node: &Snapshot, telemetry: &Telemetry) {
        let outcome = systemd.reboot();
        telemetry.rebooted(outcome.is_ok());
        if let Err(error) = outcome {
            let message = format!("Cannot signal the process that --reboot-pid names: {error}");
            warn!("{message}");
            self.node
                .announce(node, true, "RebootFailed", &message)
                .await;
        }
    }

    /// An idle agent holds no watch. With a notice, it has to see the drain end, the machine come
    /// back, or a mark go missing.
    async fn watch(&self, node: &Snapshot) {
        if !node.marks().has_notices() {
            return pending().await;
        }
        sleep(WATCH_PAUSE).await;
        if let Err(error) = self.node.changed(node).await {
            warn!(error = with_causes(&error), "cannot watch the Node");
        }
    }
}
