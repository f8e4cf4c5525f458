//! Decides which Nodes drain now, and keeps one task running for each Node with a notice.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    context::{DrainController, delay_until},
    handover::LeaseHandover,
    node_task::run_node_task,
    surge::reattach_leftover_detached_pods,
    task_input::NodeTaskInput,
};
use crate::{
    cluster::Suspension,
    model::{ControllerMode, Name, Node, WallTime},
    policy::drain::{self as policy, DrainCandidate, DrainStage},
    runner::{KeyedTasks, ObjectKey, Reconciler, Requeue, Runner},
};

/// Every change to a Node costs a pass over all marked ones. This keeps that to a fifth of a core.
const IDLE_TO_BUSY_RATIO: u32 = 4;
/// Lets a task see the reply to a write that is under way, and report it.
const TASK_GRACE_PERIOD: Duration = Duration::from_secs(10);

impl DrainController {
    /// Runs for ever.
    pub async fn run(self, runner: Runner) {
        runner
            .pause_until(&self.gate, self.pods.wait_for_sync())
            .await;
        let controller = Arc::new(self);
        let new_reconciler = || DrainReconciler {
            controller: controller.clone(),
            nodes: controller.nodes.changes(),
            tasks: KeyedTasks::new(&runner, "node-drain").with_grace_period(TASK_GRACE_PERIOD),
            handover: LeaseHandover::default(),
            was_leading: false,
        };
        tokio::join!(
            runner.run_controller(controller.gate.clone(), new_reconciler),
            runner.supervise("pod-reattach", "all", || reattach_leftover_detached_pods(
                &controller
            )),
        );
    }
}

struct DrainReconciler {
    controller: Arc<DrainController>,
    nodes: watch::Receiver<()>,
    tasks: KeyedTasks<ObjectKey, NodeTaskInput>,
    handover: LeaseHandover,
    was_leading: bool,
}

impl Reconciler for DrainReconciler {
    async fn reconcile(&mut self, mode: ControllerMode) -> Requeue {
        if !std::mem::replace(&mut self.was_leading, true) {
            self.controller.reattach_needed.notify_one();
        }
        self.nodes.mark_unchanged();
        let began = Instant::now();
        let inputs = self.decide_stages(mode);
        if self.handover.is_due(&self.controller, &inputs) {
            self.controller.gate.leadership.hand_over().await;
            return Requeue::After(Duration::ZERO);
        }
        let stage_ends = inputs.iter().filter_map(NodeTaskInput::stage_end);
        let next_pass = stage_ends.chain(self.handover.next_check()).min();
        self.controller.metrics.set_stages(&inputs);
        let keys: HashSet<_> = inputs.iter().map(|it| node_task_key(&it.node)).collect();
        self.tasks.retain(|key| keys.contains(key));
        for input in inputs {
            let controller = self.controller.clone();
            self.tasks
                .upsert(node_task_key(&input.node), input, move |inputs| {
                    run_node_task(controller.clone(), inputs)
                });
        }
        sleep(began.elapsed() * IDLE_TO_BUSY_RATIO).await;
        next_pass.map_or(Requeue::OnChange, |it| Requeue::After(delay_until(it)))
    }

    async fn changed(&mut self) {
        drop(self.nodes.changed().await);
    }

    async fn suspend(&mut self, cause: &Suspension) {
        self.was_leading = !matches!(cause, Suspension::NotLeader);
        if self.was_leading {
            self.controller.reattach_needed.notify_one();
        }
        // In a pause the tasks stay, with what they know of their pods, and write nothing.
        if !matches!(cause, Suspension::StaleWatch(_)) {
            self.tasks.retain(|_| false);
            self.controller.metrics.set_stages(&[]);
        }
    }
}

impl DrainReconciler {
    fn decide_stages(&self, mode: ControllerMode) -> Vec<NodeTaskInput> {
        let DrainController {
            nodes, pods, rules, ..
        } = &*self.controller;
        let nodes: Vec<_> = nodes.scan(None, |it| it.drain.is_some()).collect();
        let longest_grace = |node: &str| {
            let pods = pods.on_node(node).into_iter();
            let leaving =
                pods.filter(|it| !it.is_finished() && policy::eviction_tier(it, rules).is_some());
            leaving
                .map(|it| it.constraints.grace_period)
                .max()
                .unwrap_or_default()
        };
        let candidates: Vec<_> = (nodes.iter())
            .map(|node| DrainCandidate {
                state: node.drain_state(),
                has_slot: (self.tasks.input(&node_task_key(node)))
                    .is_some_and(|it| it.stage == DrainStage::Draining),
                longest_grace: longest_grace(&node.name),
            })
            .collect();
        let stages = policy::assign_stages(&candidates, rules, WallTime::now());
        (nodes.into_iter().zip(stages))
            .map(|(node, stage)| NodeTaskInput { node, stage, mode })
            .collect()
    }
}

fn node_task_key(node: &Node) -> ObjectKey {
    ObjectKey {
        namespace: Name::default(),
        name: node.name.clone(),
        uid: node.uid.clone(),
    }
}
