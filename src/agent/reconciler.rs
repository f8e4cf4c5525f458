//! Keeps the Node's taints and annotations in step with the cloud's notices.

use std::{future::pending, time::Duration};

use tokio::{sync::watch, time::sleep};
use tracing::{info, warn};

use super::{
    node::{OwnNodeClient, PartialNode},
    reboot::Systemd,
    telemetry::AgentTelemetry,
};
use crate::{
    cluster::RequestError,
    model::{
        WallTime, format_error_chain,
        notice::{ExtraTaintAndAnnotation, NoticesBySource},
    },
    policy::termination::{NodeUpdateInput, NoticeEvent, plan_node_update},
};

const CONFLICT_PAUSE: Duration = Duration::from_millis(20);
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(4);
/// Limits the request rate for a Node that keeps changing, or that cannot be watched.
const WATCH_PAUSE: Duration = Duration::from_secs(1);

pub struct NodeReconciler {
    pub node: OwnNodeClient,
    pub extra: ExtraTaintAndAnnotation,
    /// `None` if the agent may not reboot the machine.
    pub systemd: Option<Systemd>,
}

impl NodeReconciler {
    pub(super) async fn run(
        &self,
        mut readings: watch::Receiver<NoticesBySource>,
        telemetry: &AgentTelemetry,
    ) {
        let mut pause = MIN_BACKOFF;
        loop {
            let latest = readings.borrow_and_update().clone();
            let outcome = self.reconcile(&latest, telemetry).await;
            let next_trigger = async {
                match outcome {
                    Ok(node) => {
                        telemetry.record_sync(true);
                        pause = MIN_BACKOFF;
                        self.wait_for_node_change(&node).await;
                    }
                    Err(RequestError::Conflict) => sleep(CONFLICT_PAUSE).await,
                    Err(error) => {
                        telemetry.record_sync(false);
                        warn!(error = error.to_string(), "cannot read or update the Node");
                        sleep(pause).await;
                        pause = MAX_BACKOFF.min(pause * 2);
                    }
                }
            };
            tokio::select! {
                // `biased` polls this branch first, so that the outcome is always counted.
                biased;
                () = next_trigger => {}
                Ok(()) = readings.changed() => {}
            }
        }
    }

    async fn reconcile(
        &self,
        readings: &NoticesBySource,
        telemetry: &AgentTelemetry,
    ) -> Result<PartialNode, RequestError> {
        let node = self.node.get().await?;
        let marks = node.taints_and_annotations();
        let decision = plan_node_update(&NodeUpdateInput {
            node: &marks,
            boot_id: node.boot_id(),
            notices: readings,
            extra: &self.extra,
            may_reboot: self.systemd.is_some(),
            now: WallTime::now(),
        });
        if decision.desired == marks {
            return Ok(node);
        }
        let node = self.node.patch(&node, &decision.desired).await?;
        for change in decision.events {
            let (reason, message) = (change.reason(), change.to_string());
            info!(reason, "{message}");
            let is_warning = matches!(change, NoticeEvent::Received(..));
            let announcement = self.node.emit_event(&node, is_warning, reason, &message);
            if let (NoticeEvent::Reboot, Some(systemd)) = (change, self.systemd) {
                announcement.await;
                self.reboot(systemd, &node, telemetry).await;
            } else {
                tokio::spawn(announcement);
            }
        }
        Ok(node)
    }

    async fn reboot(&self, systemd: Systemd, node: &PartialNode, telemetry: &AgentTelemetry) {
        let outcome = systemd.reboot();
        telemetry.record_reboot(outcome.is_ok());
        if let Err(error) = outcome {
            let message = format!("Cannot signal the process that --reboot-pid names: {error}");
            warn!("{message}");
            self.node
                .emit_event(node, true, "RebootFailed", &message)
                .await;
        }
    }

    /// An idle agent holds no watch. With a notice, it has to see the drain end, the machine come
    /// back, or a taint or annotation be removed.
    async fn wait_for_node_change(&self, node: &PartialNode) {
        if !node.taints_and_annotations().has_notices() {
            return pending().await;
        }
        sleep(WATCH_PAUSE).await;
        if let Err(error) = self.node.wait_for_change(node).await {
            warn!(error = format_error_chain(&error), "cannot watch the Node");
        }
    }
}
