//! The controller's reads and writes, and the Events that tell of them.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Resource,
    api::{ObjectMeta, PostParams},
    runtime::events::EventType,
};
use tracing::{info, warn};

use super::Settings;
use crate::{
    cluster::{CallError, Freshness, call},
    control::{Context, Rescale},
    model::{
        Controller, Mode,
        scaling::{DefaultParams, FixedTarget, Proportional, Replicas},
    },
    policy::proportional::{Sizing, decide},
};

pub struct Scaler {
    pub context: Context,
    pub settings: Settings,
    pub api: Api<ConfigMap>,
    /// Of the ConfigMap.
    pub freshness: Freshness,
}

/// What became of one target.
enum Outcome {
    Unchanged,
    Scaled { from: Replicas },
    Rehearsed { from: Replicas },
}

impl Scaler {
    pub fn mode(&self) -> Mode {
        if self.freshness.is_fresh() {
            self.context.mode(Controller::Proportional)
        } else {
            Mode::Off
        }
    }

    /// `None`, and an Event, for parameters that make no sense. Nothing is scaled until they do.
    pub fn parse(&self, config_map: &ConfigMap) -> Option<Proportional> {
        match Proportional::from_config_map(&config_map.data.clone().unwrap_or_default()) {
            Ok((term, unknown)) => {
                if !unknown.is_empty() {
                    self.warn(
                        config_map,
                        "UnknownParameters",
                        &format!("these keys mean nothing: {unknown:?}"),
                    );
                }
                Some(term)
            }
            Err(mistake) => {
                self.warn(
                    config_map,
                    "InvalidParameters",
                    &format!("nothing is scaled: {mistake}"),
                );
                None
            }
        }
    }

    pub fn decide(&self, term: &Proportional) -> Option<Sizing> {
        let (nodes, selector) = (&self.context.index.nodes, &self.settings.nodes);
        let size = term.measure(nodes.scan(None, |node| selector.matches(&node.labels)));
        decide(&term.rule, size)
    }

    /// Whether no target needs another try at once. One that fails does not stop the others.
    pub async fn scale_all(&self, config_map: &ConfigMap, sizing: &Sizing, is_news: bool) -> bool {
        let (to, arithmetic) = (sizing.replicas, &sizing.arithmetic);
        let count = |result| (self.context.rescales).count(Controller::Proportional, result);
        let mut is_done = true;
        for target in &self.settings.targets {
            let name = format!("{}/{}", target.object.kind, target.object.name);
            match self.scale(target, to).await {
                Ok(Outcome::Scaled { from }) => {
                    count(Rescale::between(from, to));
                    let note = format!("scaled {name} from {from} to {to}: {arithmetic}");
                    info!("{note}");
                    self.event(config_map, EventType::Normal, "SuccessfulRescale", &note);
                }
                Ok(Outcome::Rehearsed { from }) if is_news => {
                    let note = format!("would scale {name} from {from} to {to}: {arithmetic}");
                    self.event(config_map, EventType::Normal, "DryRun", &note);
                }
                Ok(Outcome::Rehearsed { .. } | Outcome::Unchanged) => {}
                Err(CallError::Conflict) => is_done = false,
                Err(error) => {
                    count(Rescale::Failed);
                    let note = format!("cannot scale {name}: {error}");
                    self.warn(config_map, "FailedRescale", &note);
                }
            }
        }
        is_done
    }

    async fn scale(&self, target: &FixedTarget, to: Replicas) -> Result<Outcome, CallError> {
        let (writer, namespace) = (&self.context.writer, &self.settings.namespace);
        let scaler = writer
            .scaler(namespace, target.api_version, &target.object)
            .await?;
        let scale = scaler.read().await?;
        let from = scale.replicas;
        Ok(match self.mode() {
            _ if from == to => Outcome::Unchanged,
            Mode::Off => Outcome::Unchanged,
            Mode::DryRun => Outcome::Rehearsed { from },
            Mode::On => {
                scaler.write(&scale, to).await?;
                Outcome::Scaled { from }
            }
        })
    }

    pub async fn create_config_map(&self) {
        let name = &self.settings.config_map;
        let Some(data) = self.settings.defaults.as_ref().map(DefaultParams::data) else {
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
        match call(self.api.create(&PostParams::default(), &config_map)).await {
            Ok(_) => info!("created the ConfigMap {name} from --default-params"),
            Err(CallError::Conflict) => {}
            Err(error) => warn!(
                error = error.to_string(),
                "cannot create the ConfigMap {name}"
            ),
        }
    }

    pub fn warn(&self, config_map: &ConfigMap, reason: &str, note: &str) {
        warn!(note, "proportional scaling: {reason}");
        self.event(config_map, EventType::Warning, reason, note);
    }

    fn event(&self, config_map: &ConfigMap, kind: EventType, reason: &str, note: &str) {
        (self.context.writer).event(config_map.object_ref(&()), kind, reason, note);
    }
}
