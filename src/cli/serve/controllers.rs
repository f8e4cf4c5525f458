//! Starts the controllers that `--controllers` names.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use prometheus_client::registry::Registry;

use super::{gauges::QuotaGauges, replica::Replica};
use crate::{
    api::Sources,
    cluster::Writer,
    control::{
        self, Context, Rescales, affinity,
        drain::{self, Drains},
        nodes, proportional, supervise,
    },
    model::{Controller, custom::Inspect},
    policy::drain::Rules,
};

/// What the controllers need beside the replica.
pub struct Duties {
    pub client: kube::Client,
    pub sources: Sources,
    pub proportional: Option<proportional::Settings>,
    pub drain: Rules,
    pub nodes: BoxFuture<'static, nodes::Settings>,
    /// `None` when custom metrics are switched off.
    pub inspect: Option<Inspect>,
    pub affinity_eviction_interval: Duration,
}

pub fn start(replica: &Replica, duties: Duties, registry: &mut Registry) {
    let context = Context {
        index: duties.sources.index.clone(),
        store: duties.sources.store.clone(),
        writer: Writer::new(duties.client),
        leadership: replica.leadership.clone(),
        switches: replica.switches.clone(),
        rescales: Rescales::register(registry),
    };
    let proportional = duties
        .proportional
        .filter(|_| replica.controllers.contains(Controller::Proportional));
    if replica.controllers.contains(Controller::Autoscaler) {
        let taken = proportional.iter().flat_map(|it| {
            it.targets
                .iter()
                .map(|target| (it.namespace.as_str().into(), target.object.clone()))
        });
        let settings = control::autoscaler::Settings {
            taken: taken.collect(),
            inspect: duties.inspect,
            metrics: control::autoscaler::Metrics::register(registry),
        };
        let (context, settings) = (context.clone(), Arc::new(settings));
        supervise(Controller::Autoscaler, move || {
            control::autoscaler::run(context.clone(), settings.clone())
        });
    }
    if replica.controllers.contains(Controller::Affinity) {
        let (context, metrics) = (context.clone(), affinity::Metrics::register(registry));
        let interval = duties.affinity_eviction_interval;
        supervise(Controller::Affinity, move || {
            affinity::run(context.clone(), interval, metrics.clone())
        });
    }
    if replica.controllers.contains(Controller::Drain) {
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
    if replica.controllers.contains(Controller::Quota) {
        let settings = control::quota::Settings {
            home: replica.home.clone(),
            counters: Arc::default(),
        };
        registry.register_collector(Box::new(settings.counters.clone()));
        registry.register_collector(Box::new(QuotaGauges(duties.sources)));
        let context = context.clone();
        supervise(Controller::Quota, move || {
            control::quota::run(context.clone(), settings.clone())
        });
    }
    if replica.controllers.contains(Controller::Nodes) {
        let (context, metrics) = (context.clone(), nodes::Metrics::register(registry));
        tokio::spawn(async move {
            let settings = Arc::new(duties.nodes.await);
            supervise(Controller::Nodes, move || {
                nodes::run(context.clone(), settings.clone(), metrics.clone())
            });
        });
    }
    if let Some(settings) = proportional {
        let context = context.clone();
        supervise(Controller::Proportional, move || {
            proportional::run(context.clone(), settings.clone())
        });
    }
}
