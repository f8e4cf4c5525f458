//! This process's place among the replicas.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use prometheus_client::registry::Registry;
use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::quota::QuotaGauges;
use crate::{
    api::Sources,
    cluster::{Candidate, Leadership, Switches, Writer},
    control::{
        self, Context, Rescales, affinity,
        drain::{self, Drains},
        nodes, proportional, supervise,
    },
    model::{Controller, Controllers},
    policy::drain::Rules,
};

#[derive(Clone)]
pub struct Replica {
    /// The namespace of the Lease.
    home: String,
    pub controllers: Controllers,
    pub leadership: Leadership,
    pub switches: Switches,
}

impl Replica {
    /// With no controllers there is nothing to lead or to switch, and nothing is started.
    pub fn start(
        client: &kube::Client,
        namespace: &str,
        controllers: Controllers,
        leave: CancellationToken,
        loops: &mut JoinSet<()>,
        finishing: &TaskTracker,
    ) -> Self {
        let pod =
            std::env::var("POD_NAME").unwrap_or_else(|_| format!("process-{}", std::process::id()));
        let identity = format!("{pod}_{:016x}", RandomState::new().hash_one(()));
        let (candidate, leadership) = Candidate::new(client.clone(), namespace, identity);
        let (switches, follow_switches) =
            Switches::new(client.clone(), namespace, controllers.clone());
        if !controllers.is_empty() {
            loops.spawn(follow_switches);
            finishing.spawn(candidate.campaign(leave));
        }
        Self {
            home: namespace.to_owned(),
            controllers,
            leadership,
            switches,
        }
    }
}

/// What the controllers need beside the replica.
pub struct Duties {
    pub client: kube::Client,
    pub sources: Sources,
    pub proportional: Option<proportional::Settings>,
    pub drain: Rules,
    pub nodes: Option<nodes::Settings>,
    pub has_custom_metrics: bool,
    pub affinity_eviction_interval: Duration,
}

impl Replica {
    pub fn start_controllers(&self, duties: Duties, registry: &mut Registry) {
        let context = Context {
            index: duties.sources.index.clone(),
            store: duties.sources.store.clone(),
            writer: Writer::new(duties.client),
            leadership: self.leadership.clone(),
            switches: self.switches.clone(),
            rescales: Rescales::register(registry),
        };
        let proportional = duties
            .proportional
            .filter(|_| self.controllers.contains(Controller::Proportional));
        if self.controllers.contains(Controller::Autoscaler) {
            let taken = proportional.iter().flat_map(|it| {
                it.targets
                    .iter()
                    .map(|target| (it.namespace.as_str().into(), target.object.clone()))
            });
            let settings = control::autoscaler::Settings {
                taken: taken.collect(),
                has_custom_metrics: duties.has_custom_metrics,
                metrics: control::autoscaler::Metrics::register(registry),
            };
            let (context, settings) = (context.clone(), Arc::new(settings));
            supervise(Controller::Autoscaler, move || {
                control::autoscaler::run(context.clone(), settings.clone())
            });
        }
        if self.controllers.contains(Controller::Affinity) {
            let (context, metrics) = (context.clone(), affinity::Metrics::register(registry));
            let interval = duties.affinity_eviction_interval;
            supervise(Controller::Affinity, move || {
                affinity::run(context.clone(), interval, metrics.clone())
            });
        }
        if self.controllers.contains(Controller::Drain) {
            let own_pod = std::env::var("POD_NAME").ok().map(|it| it.as_str().into());
            let metrics = drain::Metrics::register(registry);
            let drains = Arc::new(Drains::new(
                context.clone(),
                duties.drain.clone(),
                own_pod,
                metrics,
            ));
            supervise(Controller::Drain, move || drains.clone().run());
        }
        if self.controllers.contains(Controller::Quota) {
            let settings = control::quota::Settings {
                home: self.home.clone(),
                counters: Arc::default(),
            };
            registry.register_collector(Box::new(settings.counters.clone()));
            registry.register_collector(Box::new(QuotaGauges(duties.sources)));
            let context = context.clone();
            supervise(Controller::Quota, move || {
                control::quota::run(context.clone(), settings.clone())
            });
        }
        if let Some(settings) =
            (duties.nodes).filter(|_| self.controllers.contains(Controller::Nodes))
        {
            let (context, settings) = (context.clone(), Arc::new(settings));
            let metrics = nodes::Metrics::register(registry);
            supervise(Controller::Nodes, move || {
                nodes::run(context.clone(), settings.clone(), metrics.clone())
            });
        }
        if let Some(settings) = proportional {
            let context = context.clone();
            supervise(Controller::Proportional, move || {
                proportional::run(context.clone(), settings.clone())
            });
        }
    }
}
