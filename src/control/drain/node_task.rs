//! The task of one Node: writes the marks that its stage calls for, and then removes its pods.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};

use super::{context::DrainController, pods::remove_pods, task_input::NodeTaskInput};
use crate::{
    cluster::RequestError,
    model::{Backoff, ControllerMode, NodeDrainState, WallTime},
    policy::drain::{DrainStage, desired_drain_state},
};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);

/// Runs until `inputs` is closed. A new input interrupts the evictions, but no write of the Node,
/// whose watch event can come before its reply.
pub async fn run_node_task(
    controller: Arc<DrainController>,
    mut inputs: watch::Receiver<NodeTaskInput>,
) {
    let mut reported = None;
    loop {
        let input = inputs.borrow_and_update().clone();
        let state = input.drain_state();
        let to_report = (input.stage.name(), state.notice.clone(), input.mode);
        if reported.replace(to_report.clone()) != Some(to_report) {
            controller.report_stage(&input);
        }
        let wanted = desired_drain_state(input.stage, state, WallTime::now());
        if input.mode == ControllerMode::On && wanted != *state {
            update_node(&controller, &input, &wanted, inputs.clone()).await;
            if state.record.window.is_some() {
                controller.reattach_needed.notify_one();
            }
        } else if let (ControllerMode::On, Some(window)) = (input.mode, state.active_window()) {
            let mut interruption = inputs.clone();
            tokio::select! {
                biased;
                _ = interruption.changed() => {}
                () = remove_pods(&controller, &input.node, window) => {
                    let drained = desired_drain_state(DrainStage::Drained, state, WallTime::now());
                    update_node(&controller, &input, &drained, inputs.clone()).await;
                }
            }
            controller.reattach_needed.notify_one();
        }
        if inputs.changed().await.is_err() {
            return;
        }
    }
}

/// Tries until it succeeds, or there is a new input.
async fn update_node(
    controller: &DrainController,
    input: &NodeTaskInput,
    wanted: &NodeDrainState,
    mut inputs: watch::Receiver<NodeTaskInput>,
) {
    let (mut backoff, mut has_failed) = (Backoff::new(FIRST_RETRY, SLOWEST_RETRY), false);
    loop {
        if controller.gate.may_write() {
            match controller.client.set_drain_state(&input.node, wanted).await {
                Ok(()) => return controller.report_node_update(input, wanted),
                Err(RequestError::Conflict) => {}
                Err(error) => {
                    let is_first = !std::mem::replace(&mut has_failed, true);
                    controller.report_failed_node_update(&input.node, &error, is_first);
                }
            }
        }
        tokio::select! {
            _ = inputs.changed() => return,
            () = sleep(backoff.next_delay()) => {}
        }
    }
}
