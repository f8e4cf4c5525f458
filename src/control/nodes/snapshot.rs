//! Takes the snapshot of the cluster that a plan is made from.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use tracing::warn;

use super::context::NodeScalingController;
use crate::{
    model::{
        Node, WallTime,
        node_group::{MachineTemplateRef, MachineTemplateStatus},
        scaling::Replicas,
    },
    policy::nodes::{NodeScalingInput, NodeUsage, NodeWithPods},
    runner::now,
};

/// A provider fills in a template's status some time after the template is made.
const TEMPLATE_REFRESH: Duration = Duration::from_mins(1);
const READS_AT_ONCE: usize = 8;

pub fn take_snapshot(
    controller: &NodeScalingController,
    statuses: HashMap<MachineTemplateRef, MachineTemplateStatus>,
) -> NodeScalingInput {
    let (api, filters, now) = (&controller.node_groups, &controller.settings.filters, now());
    // One scan, so that a pod that is being bound is seen once: with its node or without.
    let mut pods: foldhash::HashMap<_, Vec<_>> = <_>::default();
    for pod in controller.pods.scan(None, |pod| !pod.is_finished()) {
        pods.entry(pod.node.clone()).or_default().push(pod);
    }
    let unbound = pods.remove(&None).unwrap_or_default();
    let node_info = |node: Arc<Node>| NodeWithPods {
        pods: pods.remove(&Some(node.name.clone())).unwrap_or_default(),
        usage: (controller.store.node_usage(&node.name, now)).map(|it| NodeUsage {
            cpu: it.cpu.into(),
            memory: it.memory,
        }),
        node,
    };
    NodeScalingInput {
        time: WallTime::now(),
        now,
        groups: api.groups.scan(None, |it| filters.matches(it)).collect(),
        machine_sets: api.sets.list(),
        machines: api.machines.list(),
        machine_templates: statuses,
        node_infos: controller
            .nodes
            .scan(None, |_| true)
            .map(node_info)
            .collect(),
        unscheduled_pods: unbound,
        daemon_sets: controller.daemon_sets.list(),
        budgets: controller.budgets.list(),
    }
}

/// What providers' templates say. They are of any kind, and so are read, not watched.
#[derive(Default)]
pub struct MachineTemplateCache(HashMap<MachineTemplateRef, TemplateLookup>);

struct TemplateLookup {
    at: Instant,
    /// The last that could be read.
    status: Option<MachineTemplateStatus>,
}

impl TemplateLookup {
    fn is_stale(&self, replicas: Replicas, now: Instant) -> bool {
        (replicas == 0 || self.status.is_none()) && now >= self.at + TEMPLATE_REFRESH
    }
}

impl MachineTemplateCache {
    pub async fn refresh(
        &mut self,
        controller: &NodeScalingController,
    ) -> HashMap<MachineTemplateRef, MachineTemplateStatus> {
        let (api, filters) = (&controller.node_groups, &controller.settings.filters);
        let (mut known, mut due) = (std::mem::take(&mut self.0), HashSet::new());
        for group in (api.groups).scan(None, |it| it.options().is_some() && filters.matches(it)) {
            let Some(template) = &group.infrastructure else {
                continue;
            };
            self.0.extend(known.remove_entry(template));
            let is_stale = |it: &TemplateLookup| it.is_stale(group.replicas, now());
            if self.0.get(template).is_none_or(is_stale) {
                due.insert(template.clone());
            }
        }
        let read = |template| async move {
            (
                controller.group_client.get_template_status(&template).await,
                template,
            )
        };
        let mut reads = stream::iter(due).map(read).buffer_unordered(READS_AT_ONCE);
        while let Some((status, template)) = reads.next().await {
            let earlier = self.0.remove(&template);
            if let (Err(error), None) = (&status, &earlier) {
                let (error, MachineTemplateRef { kind, name, .. }) = (error.to_string(), &template);
                warn!(error, "doing without the capacity of the {kind} {name}");
            }
            let lookup = TemplateLookup {
                at: now(),
                status: status.ok().or(earlier.and_then(|it| it.status)),
            };
            self.0.insert(template, lookup);
        }
        let statuses = self.0.iter();
        (statuses.filter_map(|(template, it)| Some((template.clone(), it.status.clone()?))))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_that_could_not_be_read_is_read_again_at_any_size() {
        let (at, status) = (now(), None);
        let failed = TemplateLookup { at, status };
        assert!(!failed.is_stale(3, at));
        assert!(failed.is_stale(3, at + TEMPLATE_REFRESH));
    }
}
