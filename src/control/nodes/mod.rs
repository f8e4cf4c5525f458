//! Resizes Cluster API's node groups, so that the pods have room and no more.

mod act;
mod gather;
mod metrics;
mod pace;
mod report;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

pub use self::metrics::Metrics;
use self::{gather::Shapes, pace::Pace, report::Reporter};
use super::Context;
use crate::{
    cluster::ClusterApi,
    model::{Controller, Mode, node_group::GroupFilters},
    policy::nodes::{self as policy, Memory, Plan, Rules},
};

#[derive(Clone)]
pub struct Settings {
    /// The management cluster, if that is another than this one.
    pub management: Option<kube::Client>,
    pub filters: GroupFilters,
    pub scan_interval: Duration,
    pub rules: Rules,
}

/// What lasts for as long as this replica leads, and the controller is not off.
struct Term {
    context: Context,
    api: Arc<ClusterApi>,
    settings: Arc<Settings>,
    metrics: Metrics,
    memory: Memory,
    shapes: Shapes,
    reporter: Reporter,
}

/// Runs for ever. A replica that has never led watches nothing for it.
pub async fn run(context: Context, settings: Arc<Settings>, metrics: Metrics) {
    context.until_active(Controller::Nodes).await;
    let client = (settings.management.clone()).unwrap_or_else(|| context.writer.client());
    let namespace = settings.filters.namespace().cloned();
    let api = Arc::new(ClusterApi::new(client, namespace));
    let _watches = AbortOnDropHandle::new(tokio::spawn(api.clone().follow()));
    api.synced().await;
    tokio::join!(context.index.synced(), context.index.use_node_scaling());
    loop {
        context.until_active(Controller::Nodes).await;
        let term = Term {
            reporter: Reporter::new(context.writer.clone(), api.clone()),
            context: context.clone(),
            api: api.clone(),
            settings: settings.clone(),
            metrics: metrics.clone(),
            memory: Memory::default(),
            shapes: Shapes::default(),
        };
        term.serve().await;
        metrics.show(&Plan::default());
    }
}

impl Term {
    async fn serve(mut self) {
        let mut pace = Pace::new(&self.context, &self.api);
        let mut wait = Some(Duration::ZERO);
        loop {
            pace.next(wait).await;
            let mode = self.mode();
            let is_fresh = self.are_own_watches_fresh();
            if mode != Mode::On || !is_fresh {
                self.give_back().await;
            }
            if mode == Mode::Off {
                return;
            } else if !is_fresh {
                wait = Some(Duration::ZERO);
                continue;
            }
            let plan = self.plan().await;
            self.metrics.show(&plan);
            let has_acted = self.act(plan.actions).await;
            let has_more_to_say = self.reporter.remark(plan.remarks);
            wait = if has_acted || has_more_to_say || plan.is_provisional {
                Some(Duration::ZERO)
            } else {
                // Usage and time pass without news, but only a group can make use of that.
                (!plan.sizes.is_empty()).then_some(self.settings.scan_interval)
            };
        }
    }

    /// On a thread of its own, since the APIs share the runtime's few.
    async fn plan(&mut self) -> Plan {
        let shapes = self.shapes.refresh(&self.api, &self.settings.filters).await;
        let (context, api) = (self.context.clone(), self.api.clone());
        let (settings, metrics) = (self.settings.clone(), self.metrics.clone());
        let mut memory = std::mem::take(&mut self.memory);
        let planning = spawn_blocking(move || {
            let started = Instant::now();
            let facts = gather::facts(&context, &api, &settings.filters, shapes);
            let plan = policy::decide(&facts, &settings.rules, &mut memory);
            metrics.time(started.elapsed());
            (plan, memory)
        });
        let plan;
        (plan, self.memory) = match planning
            .await
            .map_err(tokio::task::JoinError::try_into_panic)
        {
            Ok(planned) => planned,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The process is ending.
            Err(Err(_)) => std::future::pending().await,
        };
        plan
    }

    /// These start only once the controller is active, and so cannot be part of its mode.
    fn are_own_watches_fresh(&self) -> bool {
        let index = &self.context.index;
        self.api.is_fresh() && index.daemon_sets.is_fresh() && index.budgets.is_fresh()
    }

    fn mode(&self) -> Mode {
        self.context.mode(Controller::Nodes)
    }
}
