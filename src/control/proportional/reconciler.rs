//! The loop of proportional scaling. It acts when the count changes, and once in each poll period.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::controller::ProportionalController;
use crate::{
    cluster::Suspension,
    model::{
        ControllerMode,
        scaling::{ProportionalParams, Replicas},
    },
    runner::{Reconciler, Requeue, Runner},
};

/// Nodes change in bursts.
const MIN_PASS_INTERVAL: Duration = Duration::from_millis(250);

impl ProportionalController {
    /// Runs for ever.
    pub async fn run(mut self, runner: Runner) {
        self.gate = self
            .gate
            .with_required_watches([&self.config_map_status, &self.nodes.status]);
        (runner.run_controller(self.gate.clone(), || ProportionalReconciler::new(&self))).await;
    }
}

struct ProportionalReconciler<'a> {
    controller: &'a ProportionalController,
    config_map: watch::Receiver<Option<ConfigMap>>,
    nodes: watch::Receiver<()>,
    /// `None` while the ConfigMap's are invalid.
    params: Option<ProportionalParams>,
    /// The last count, which is `None` if no node counted.
    last_decision: Option<(ControllerMode, Option<Replicas>)>,
    next_poll: Instant,
}

impl<'a> ProportionalReconciler<'a> {
    fn new(controller: &'a ProportionalController) -> Self {
        let (mut config_map, nodes) = (controller.config_map.clone(), controller.nodes.changes());
        config_map.mark_changed();
        Self {
            controller,
            config_map,
            nodes,
            params: None,
            last_decision: None,
            next_poll: Instant::now(),
        }
    }
}

impl Reconciler for ProportionalReconciler<'_> {
    async fn reconcile(&mut self, mode: ControllerMode) -> Requeue {
        let (controller, mut delay) = (self.controller, self.controller.settings.poll_period);
        self.nodes.mark_unchanged();
        let (is_edited, config_map) = {
            let seen = self.config_map.borrow_and_update();
            (seen.has_changed(), seen.clone())
        };
        let is_due = is_edited || Instant::now() >= self.next_poll;
        if let Some(config_map) = &config_map {
            if is_edited {
                self.params = controller.parse_params(config_map);
            }
            let Some(params) = &self.params else {
                return Requeue::OnChange;
            };
            let sizing = controller.decide(params);
            let decision = (mode, sizing.as_ref().map(|it| it.replicas));
            let is_new = self.last_decision.replace(decision) != Some(decision);
            if !is_new && !is_due {
                return Requeue::After(self.next_poll - Instant::now());
            }
            if let Some(sizing) = &sizing {
                if !controller.scale_all(config_map, sizing, is_new).await {
                    delay = MIN_PASS_INTERVAL;
                }
            } else {
                controller.warn(
                    config_map,
                    "NoNodes",
                    "nothing is scaled: no node is counted in the cluster size",
                );
            }
        } else if mode == ControllerMode::DryRun {
            // It is created as soon as the dry run ends.
            self.next_poll = Instant::now();
            return Requeue::OnChange;
        } else if is_due {
            controller.create_config_map().await;
        } else {
            delay = self.next_poll - Instant::now();
        }
        self.next_poll = Instant::now() + delay;
        Requeue::After(delay)
    }

    async fn changed(&mut self) {
        let (mut config_map, nodes) = (self.config_map.clone(), &mut self.nodes);
        tokio::select! {
            Ok(()) = config_map.changed() => {}
            _ = async { sleep(MIN_PASS_INTERVAL).await; nodes.changed().await } => {}
        }
    }

    async fn suspend(&mut self, _: &Suspension) {
        *self = Self::new(self.controller);
    }
}
