//! The controller's reads and writes, and the Events about them.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, api::ObjectMeta, runtime::events::EventType};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{
    cluster::{
        Cache, ConfigMapClient, ControllerGate, EventRecorder, Priority, RequestError, ScaleClient,
        WatchStatus,
    },
    control::rescales::{RescaleCounter, RescaleResult},
    model::{
        Controller, ControllerMode, Node, Selector,
        scaling::{DefaultParams, ProportionalParams, ProportionalTarget, Replicas},
    },
    policy::proportional::{ProportionalReplicas, compute_replicas},
};

pub struct ProportionalSettings {
    pub namespace: String,
    pub config_map: String,
    pub targets: Vec<ProportionalTarget>,
    /// What to create the ConfigMap from when there is none.
    pub defaults: Option<DefaultParams>,
    pub nodes: Selector,
    /// How often the targets are checked for changes made by hand.
    pub poll_period: Duration,
}

pub struct ProportionalController {
    pub nodes: Arc<Cache<Node>>,
    pub config_map: watch::Receiver<Option<ConfigMap>>,
    pub config_map_status: WatchStatus,
    pub client: Arc<dyn ProportionalClient>,
    pub gate: ControllerGate,
    pub settings: ProportionalSettings,
    pub rescales: RescaleCounter,
}

pub trait ProportionalClient: ScaleClient + ConfigMapClient + EventRecorder {}

impl<T: ScaleClient + ConfigMapClient + EventRecorder> ProportionalClient for T {}

enum ScaleOutcome {
    Unchanged,
    Scaled { from: Replicas },
    DryRun { from: Replicas },
}

impl ProportionalController {
    /// `None`, and an Event, for parameters that make no sense. Nothing is scaled until they do.
    pub(super) fn parse_params(&self, config_map: &ConfigMap) -> Option<ProportionalParams> {
        match ProportionalParams::from_config_map(&config_map.data.clone().unwrap_or_default()) {
            Ok((params, unknown)) => {
                if !unknown.is_empty() {
                    self.warn(
                        config_map,
                        "UnknownParameters",
                        &format!("unknown keys are ignored: {unknown:?}"),
                    );
                }
                Some(params)
            }
            Err(error) => {
                self.warn(
                    config_map,
                    "InvalidParameters",
                    &format!("nothing is scaled: {error}"),
                );
                None
            }
        }
    }

    pub(super) fn decide(&self, params: &ProportionalParams) -> Option<ProportionalReplicas> {
        let (nodes, selector) = (&self.nodes, &self.settings.nodes);
        let size = params.cluster_size(nodes.scan(None, |node| selector.matches(&node.labels)));
        compute_replicas(&params.mode, size)
    }

    /// Whether no target needs another try at once. One that fails does not stop the others.
    pub(super) async fn scale_all(
        &self,
        config_map: &ConfigMap,
        sizing: &ProportionalReplicas,
        is_new: bool,
    ) -> bool {
        let (to, arithmetic) = (sizing.replicas, &sizing.explanation);
        let count = |result| self.rescales.count(Controller::Proportional, result);
        let mut is_done = true;
        for target in &self.settings.targets {
            let name = format!("{}/{}", target.object.kind, target.object.name);
            match self.scale(target, to).await {
                Ok(ScaleOutcome::Scaled { from }) => {
                    count(RescaleResult::between(from, to));
                    let note = format!("scaled {name} from {from} to {to}: {arithmetic}");
                    info!("{note}");
                    self.publish_event(config_map, EventType::Normal, "SuccessfulRescale", &note);
                }
                Ok(ScaleOutcome::DryRun { from }) if is_new => {
                    let note = format!("would scale {name} from {from} to {to}: {arithmetic}");
                    self.publish_event(config_map, EventType::Normal, "DryRun", &note);
                }
                Ok(ScaleOutcome::DryRun { .. } | ScaleOutcome::Unchanged) => {}
                Err(RequestError::Conflict) => is_done = false,
                Err(error) => {
                    count(RescaleResult::Failed);
                    let note = format!("cannot scale {name}: {error}");
                    self.warn(config_map, "FailedRescale", &note);
                }
            }
        }
        is_done
    }

    async fn scale(
        &self,
        target: &ProportionalTarget,
        to: Replicas,
    ) -> Result<ScaleOutcome, RequestError> {
        let (client, namespace) = (&self.client, &self.settings.namespace);
        let path = (client.find_scale(namespace, target.api_version, &target.object)).await?;
        let scale = client.get_scale(&path, Priority::Scale).await?;
        let from = scale.replicas;
        Ok(match self.gate.mode() {
            _ if from == to => ScaleOutcome::Unchanged,
            Ok(ControllerMode::Off) | Err(_) => ScaleOutcome::Unchanged,
            Ok(ControllerMode::DryRun) => ScaleOutcome::DryRun { from },
            Ok(ControllerMode::On) => {
                client.set_replicas(&path, &scale, to).await?;
                ScaleOutcome::Scaled { from }
            }
        })
    }

    pub(super) async fn create_config_map(&self) {
        let name = &self.settings.config_map;
        let Some(data) = self
            .settings
            .defaults
            .as_ref()
            .map(DefaultParams::to_config_map_data)
        else {
            return warn!(
                "the ConfigMap {name} is missing, and there are no --default-params to make it from"
            );
        };
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            ..ObjectMeta::default()
        };
        let config_map = ConfigMap {
            metadata,
            data: Some(data),
            ..ConfigMap::default()
        };
        match self
            .client
            .create_config_map(&self.settings.namespace, &config_map)
            .await
        {
            Ok(()) => info!("created the ConfigMap {name} from --default-params"),
            Err(RequestError::Conflict) => {}
            Err(error) => warn!(
                error = error.to_string(),
                "cannot create the ConfigMap {name}"
            ),
        }
    }

    pub(super) fn warn(&self, config_map: &ConfigMap, reason: &str, note: &str) {
        warn!(note, "proportional scaling: {reason}");
        self.publish_event(config_map, EventType::Warning, reason, note);
    }

    fn publish_event(&self, config_map: &ConfigMap, kind: EventType, reason: &str, note: &str) {
        self.client
            .publish_event(config_map.object_ref(&()), kind, reason, note);
    }
}
