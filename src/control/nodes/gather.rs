//! Collects the facts for a plan.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use tracing::warn;

use crate::{
    cluster::{ClusterApi, Mirror, Record},
    control::Context,
    model::{
        Node, WallTime,
        node_group::{GroupFilters, MachineShape, TemplateRef},
        scaling::Replicas,
    },
    policy::nodes::{Facts, Host, Load},
};

/// A provider fills in a template's status some time after the template is made.
const SHAPE_REFRESH: Duration = Duration::from_mins(1);
const READS_AT_ONCE: usize = 8;

pub fn facts(
    context: &Context,
    api: &ClusterApi,
    filters: &GroupFilters,
    shapes: HashMap<TemplateRef, MachineShape>,
) -> Facts {
    fn all<T: Record>(mirror: &Arc<Mirror<T>>) -> Vec<Arc<T>> {
        mirror.scan(None, |_| true).collect()
    }

    let (index, now) = (&context.index, Instant::now());
    // One scan, so that a pod that is being bound is seen once: with its node or without.
    let mut pods: foldhash::HashMap<_, Vec<_>> = <_>::default();
    for pod in index.pods.scan(None, |pod| !pod.has_ended()) {
        pods.entry(pod.node.clone()).or_default().push(pod);
    }
    let unbound = pods.remove(&None).unwrap_or_default();
    let host = |node: Arc<Node>| Host {
        pods: pods.remove(&Some(node.name.clone())).unwrap_or_default(),
        usage: (context.store.node_usage(&node.name, now)).map(|it| Load {
            cpu: it.cpu.into(),
            memory: it.memory,
        }),
        node,
    };
    Facts {
        time: WallTime::now(),
        now,
        groups: api.groups.scan(None, |it| filters.admit(it)).collect(),
        sets: all(&api.sets),
        machines: all(&api.machines),
        shapes,
        hosts: index.nodes.scan(None, |_| true).map(host).collect(),
        unbound,
        daemon_sets: all(&index.daemon_sets),
        budgets: all(&index.budgets),
    }
}

/// What providers' templates say. They are of any kind, and so are read, not watched.
#[derive(Default)]
pub struct Shapes(HashMap<TemplateRef, Lookup>);

struct Lookup {
    at: Instant,
    /// The last that could be read.
    shape: Option<MachineShape>,
}

impl Lookup {
    fn is_stale(&self, replicas: Replicas, now: Instant) -> bool {
        (replicas == 0 || self.shape.is_none()) && now >= self.at + SHAPE_REFRESH
    }
}

impl Shapes {
    pub async fn refresh(
        &mut self,
        api: &ClusterApi,
        filters: &GroupFilters,
    ) -> HashMap<TemplateRef, MachineShape> {
        let (mut known, mut due) = (std::mem::take(&mut self.0), HashSet::new());
        for group in (api.groups).scan(None, |it| it.terms().is_some() && filters.admit(it)) {
            let Some(template) = &group.infrastructure else {
                continue;
            };
            self.0.extend(known.remove_entry(template));
            let is_stale = |it: &Lookup| it.is_stale(group.replicas, Instant::now());
            if self.0.get(template).is_none_or(is_stale) {
                due.insert(template.clone());
            }
        }
        let read = |template| async move { (api.shape(&template).await, template) };
        let mut reads = stream::iter(due).map(read).buffer_unordered(READS_AT_ONCE);
        while let Some((shape, template)) = reads.next().await {
            let earlier = self.0.remove(&template);
            if let (Err(error), None) = (&shape, &earlier) {
                let (error, TemplateRef { kind, name, .. }) = (error.to_string(), &template);
                warn!(error, "doing without the capacity of the {kind} {name}");
            }
            let lookup = Lookup {
                at: Instant::now(),
                shape: shape.ok().or(earlier.and_then(|it| it.shape)),
            };
            self.0.insert(template, lookup);
        }
        let shapes = self.0.iter();
        (shapes.filter_map(|(template, it)| Some((template.clone(), it.shape.clone()?)))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_that_could_not_be_read_is_read_again_at_any_size() {
        let (at, shape) = (Instant::now(), None);
        let failed = Lookup { at, shape };
        assert!(!failed.is_stale(3, at));
        assert!(failed.is_stale(3, at + SHAPE_REFRESH));
    }
}
