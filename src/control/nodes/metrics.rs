//! The nodes controller's own metrics.

use std::time::Duration;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

use crate::{
    model::self_metrics::{
        NODE_GROUP_BACKED_OFF, NODE_GROUP_NODES, NODE_PLAN_DURATION, NODE_REMOVAL_EVICTIONS,
        NODE_REMOVALS, PODS_WITHOUT_ROOM,
    },
    policy::nodes::{BlockedScaling, NodeAction, NodeScalingPlan},
};

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone)]
pub struct NodeScalingMetrics {
    nodes: Family<Labels<3>, Gauge>,
    backed_off: Family<Labels<2>, Gauge>,
    pods: Family<[(&'static str, &'static str); 1], Gauge>,
    removals: Family<[(&'static str, &'static str); 1], Counter>,
    evictions: Counter,
    planning: Histogram,
}

impl NodeScalingMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            nodes: Family::default(),
            backed_off: Family::default(),
            pods: Family::default(),
            removals: Family::default(),
            evictions: Counter::default(),
            planning: Histogram::new([0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0]),
        };
        let it = metrics.clone();
        NODE_GROUP_NODES.register(registry, it.nodes);
        NODE_GROUP_BACKED_OFF.register(registry, it.backed_off);
        PODS_WITHOUT_ROOM.register(registry, it.pods);
        NODE_REMOVALS.register(registry, it.removals);
        NODE_REMOVAL_EVICTIONS.register(registry, it.evictions);
        NODE_PLAN_DURATION.register(registry, it.planning);
        // A series that first appears at 1 hides that step from `rate()`.
        for step in ["begun", "finished", "undone", "failed"] {
            metrics.removals.get_or_create_owned(&[("step", step)]);
        }
        metrics
    }

    pub(super) fn update(&self, plan: &NodeScalingPlan) {
        self.nodes.clear();
        self.backed_off.clear();
        for (group, size) in &plan.sizes {
            let labels @ [namespace, name] = &[
                ("namespace", group.namespace.to_string()),
                ("group", group.name.to_string()),
            ];
            (self.backed_off.get_or_create(labels)).set(size.is_backed_off.into());
            for (state, nodes) in [
                ("ready", size.ready),
                ("upcoming", size.upcoming),
                ("unready", size.unready),
            ] {
                let labels = [namespace.clone(), name.clone(), ("state", state.into())];
                self.nodes.get_or_create(&labels).set(nodes.into());
            }
        }
        let reason = plan
            .blocked
            .iter()
            .filter(|it| matches!(it, BlockedScaling::Pod(..)));
        for (state, pods) in [("waiting", plan.waiting.len()), ("stuck", reason.count())] {
            let pods = pods.try_into().unwrap_or(i64::MAX);
            self.pods.get_or_create(&[("state", state)]).set(pods);
        }
    }

    pub(super) fn count_action(&self, action: &NodeAction, has_succeeded: bool) {
        let (step, nodes) = match action {
            NodeAction::ScaleUp { .. } | NodeAction::Evict { .. } => return,
            _ if !has_succeeded => ("failed", 1),
            NodeAction::BeginRemoval { .. } => ("begun", 1),
            NodeAction::ScaleDown { nodes, .. } => ("finished", nodes.len()),
            NodeAction::AbortRemoval { .. } => ("undone", 1),
        };
        (self.removals.get_or_create(&[("step", step)])).inc_by(nodes as u64);
    }

    pub(super) fn count_eviction(&self) {
        self.evictions.inc();
    }

    pub(super) fn observe_plan_duration(&self, planning: Duration) {
        self.planning.observe(planning.as_secs_f64());
    }
}
