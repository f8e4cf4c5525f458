//! Scales some workloads with the size of the cluster, as cluster-proportional-autoscaler does.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Resource,
    api::{ObjectMeta, PostParams},
    runtime::events::EventType,
};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::Context;
use crate::{
    cluster::{CallError, Freshness, call, follow_settings},
    model::{
        Controller, Mode, Selector,
        scaling::{DefaultParams, FixedTarget, Proportional, Replicas},
    },
    policy,
};

/// Nodes change in bursts, and the mode changes without any news.
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Settings {
    pub namespace: String,
    pub config_map: String,
    pub targets: Vec<FixedTarget>,
    /// What to create the ConfigMap from when there is none.
    pub defaults: Option<DefaultParams>,
    pub nodes: Selector,
    /// How often the targets are checked for changes made by hand.
    pub poll_period: Duration,
}

/// Runs for ever.
pub async fn run(context: Context, settings: Settings) {
    let api = Api::<ConfigMap>::namespaced(context.writer.client(), &settings.namespace);
    let freshness = Freshness::default();
    let mut updates = pin!(follow_settings(
        api.clone(),
        &settings.config_map,
        freshness.clone()
    ));
    let mut config_map = updates.next().await.flatten();
    context.index.synced().await;
    let scaler = Scaler {
        context,
        settings,
        api,
        freshness,
    };
    let (mut nodes, mut parsed) = (scaler.context.index.nodes.changes(), None);
    let (mut last, mut due) = (None, Instant::now());
    let mut last_mode = Mode::Off;
    loop {
        let mode = scaler.mode();
        if std::mem::replace(&mut last_mode, mode) != mode {
            (last, due) = (None, Instant::now());
        }
        if mode == Mode::Off {
            parsed = None;
        } else if let Some(config_map) = &config_map {
            let is_edited = parsed.is_none();
            let term = parsed.get_or_insert_with(|| scaler.parse(config_map));
            let has_changed = is_edited || nodes.borrow_and_update().has_changed();
            if let Some(term) = term
                .as_ref()
                .filter(|_| has_changed || Instant::now() >= due)
            {
                let decision = scaler.decide(term);
                let replicas = decision.as_ref().map(|(replicas, _)| *replicas);
                let is_news = last.replace(replicas) != Some(replicas);
                if is_news || Instant::now() >= due {
                    let mut pause = scaler.settings.poll_period;
                    match decision {
                        Some((replicas, reason)) => {
                            if !scaler
                                .scale_all(config_map, replicas, &reason, is_news)
                                .await
                            {
                                pause = TICK;
                            }
                        }
                        None => {
                            scaler.warn(config_map, "NoNodes", "nothing is scaled: no node counts");
                        }
                    }
                    due = Instant::now() + pause;
                }
            }
        } else if mode == Mode::On && Instant::now() >= due {
            scaler.create_config_map().await;
            due = Instant::now() + scaler.settings.poll_period;
        }
        tokio::select! {
            Some(update) = updates.next() => (config_map, parsed, due) = (update, None, Instant::now()),
            () = sleep(TICK) => {}
        }
    }
}

struct Scaler {
    context: Context,
    settings: Settings,
    api: Api<ConfigMap>,
    /// Of the ConfigMap.
    freshness: Freshness,
}

impl Scaler {
    fn mode(&self) -> Mode {
        if self.freshness.is_fresh() {
            self.context.mode(Controller::Proportional)
        } else {
            Mode::Off
        }
    }

    /// `None`, and an Event, for parameters that make no sense. Nothing is scaled until they do.
    fn parse(&self, config_map: &ConfigMap) -> Option<Proportional> {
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

    /// A cluster in which no node counts is sick, or `--nodelabels` is wrong. Neither calls for less DNS.
    fn decide(&self, term: &Proportional) -> Option<(Replicas, String)> {
        let nodes = self
            .context
            .index
            .nodes
            .scan(None, |node| self.settings.nodes.matches(&node.labels));
        let size = term.measure(nodes);
        (size.nodes > 0).then(|| policy::proportional::replicas(&term.rule, size))
    }

    /// Whether no target needs another try at once. One that fails does not stop the others.
    async fn scale_all(
        &self,
        config_map: &ConfigMap,
        replicas: Replicas,
        reason: &str,
        is_news: bool,
    ) -> bool {
        let mut is_done = true;
        for target in &self.settings.targets {
            let name = format!("{}/{}", target.object.kind, target.object.name);
            let report = |verb, from| {
                let note = format!("{verb} {name} from {from} to {replicas}: {reason}");
                info!("{note}");
                self.context.writer.event(
                    config_map.object_ref(&()),
                    EventType::Normal,
                    "SuccessfulRescale",
                    &note,
                );
            };
            match self.scale(target, replicas).await {
                Ok(Some((from, Mode::On))) => report("scaled", from),
                Ok(Some((from, Mode::DryRun))) if is_news => {
                    let note = format!("would scale {name} from {from} to {replicas}: {reason}");
                    self.context.writer.event(
                        config_map.object_ref(&()),
                        EventType::Normal,
                        "DryRun",
                        &note,
                    );
                }
                Ok(_) => {}
                Err(CallError::Conflict) => is_done = false,
                Err(error) => {
                    self.context
                        .rescales
                        .count(Controller::Proportional, "failed");
                    self.warn(
                        config_map,
                        "FailedRescale",
                        &format!("cannot scale {name}: {error}"),
                    );
                }
            }
        }
        is_done
    }

    /// The count that the target had, if it was another, and the mode that decided about the write.
    async fn scale(
        &self,
        target: &FixedTarget,
        replicas: Replicas,
    ) -> Result<Option<(Replicas, Mode)>, CallError> {
        let scaler = self
            .context
            .writer
            .scaler(&self.settings.namespace, target.api_version, &target.object)
            .await?;
        let scale = scaler.read().await?;
        if scale.replicas == replicas {
            return Ok(None);
        }
        let mode = self.mode();
        if mode == Mode::On {
            scaler.write(&scale, replicas).await?;
            self.context.rescales.count(
                Controller::Proportional,
                if replicas > scale.replicas {
                    "up"
                } else {
                    "down"
                },
            );
        }
        Ok(Some((scale.replicas, mode)))
    }

    async fn create_config_map(&self) {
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

    fn warn(&self, config_map: &ConfigMap, reason: &str, note: &str) {
        warn!(note, "proportional scaling: {reason}");
        self.context
            .writer
            .event(config_map.object_ref(&()), EventType::Warning, reason, note);
    }
}
