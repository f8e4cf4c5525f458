//! Scales some workloads with the size of the cluster, as cluster-proportional-autoscaler does.

mod scaler;

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use self::scaler::Scaler;
use super::Context;
use crate::{
    cluster::{Freshness, follow_settings},
    model::{
        Mode, Selector,
        scaling::{DefaultParams, FixedTarget, Proportional, Replicas},
    },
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
    let mut reconciler = Reconciler::new(Scaler {
        context,
        settings,
        api,
        freshness,
    });
    loop {
        reconciler.tick(config_map.as_ref()).await;
        tokio::select! {
            Some(update) = updates.next() => {
                config_map = update;
                reconciler.note_edit();
            }
            () = sleep(TICK) => {}
        }
    }
}

/// Acts when the count has changed, and otherwise once in each poll period.
struct Reconciler {
    scaler: Scaler,
    nodes: watch::Receiver<bool>,
    mode: Mode,
    parameters: Parameters,
    /// The last one, in this mode.
    verdict: Option<Verdict>,
    due: Instant,
}

enum Parameters {
    Unread,
    Invalid,
    Valid(Proportional),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    NoNodes,
    Replicas(Replicas),
}

impl Reconciler {
    fn new(scaler: Scaler) -> Self {
        Self {
            nodes: scaler.context.index.nodes.changes(),
            scaler,
            mode: Mode::Off,
            parameters: Parameters::Unread,
            verdict: None,
            due: Instant::now(),
        }
    }

    fn note_edit(&mut self) {
        (self.parameters, self.due) = (Parameters::Unread, Instant::now());
    }

    async fn tick(&mut self, config_map: Option<&ConfigMap>) {
        let mode = self.scaler.mode();
        if mode != self.mode {
            (self.mode, self.verdict, self.due) = (mode, None, Instant::now());
        }
        match (mode, config_map) {
            (Mode::Off, _) => self.parameters = Parameters::Unread,
            (_, Some(config_map)) => self.reconcile(config_map).await,
            (Mode::On, None) if self.is_due() => {
                self.scaler.create_config_map().await;
                self.due = Instant::now() + self.scaler.settings.poll_period;
            }
            (_, None) => {}
        }
    }

    async fn reconcile(&mut self, config_map: &ConfigMap) {
        let scaler = &self.scaler;
        let is_edited = matches!(self.parameters, Parameters::Unread);
        if is_edited {
            let parsed = scaler.parse(config_map);
            self.parameters = parsed.map_or(Parameters::Invalid, Parameters::Valid);
        }
        let has_changed = is_edited || self.nodes.borrow_and_update().has_changed();
        let sizing = match &self.parameters {
            Parameters::Valid(term) if has_changed || self.is_due() => scaler.decide(term),
            _ => return,
        };
        let verdict =
            (sizing.as_ref()).map_or(Verdict::NoNodes, |it| Verdict::Replicas(it.replicas));
        let is_news = self.verdict.replace(verdict) != Some(verdict);
        if !is_news && !self.is_due() {
            return;
        }
        let is_done = if let Some(sizing) = &sizing {
            scaler.scale_all(config_map, sizing, is_news).await
        } else {
            scaler.warn(config_map, "NoNodes", "nothing is scaled: no node counts");
            true
        };
        let pause = if is_done {
            scaler.settings.poll_period
        } else {
            TICK
        };
        self.due = Instant::now() + pause;
    }

    fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }
}
