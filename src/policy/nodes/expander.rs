//! Ranks the groups that could take some pods, as cluster-autoscaler's expanders do.

use std::{cmp::Ordering, collections::BTreeSet, str::FromStr};

use crate::{
    model::{
        Pod, Resources, keys::HOSTNAME_LABEL, node_group::Fraction, scaling::Replicas, trim_quotes,
    },
    policy::placement::NodeInfo,
};

/// An estimate tries this many of the fullest nodes for each pod, so that its cost stays linear.
const NODES_TRIED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expander {
    LeastWaste,
    MostPods,
    LeastNodes,
    Priority,
    /// This prefers no group, which leaves the choice to the rules that break every tie.
    Random,
}

impl FromStr for Expander {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        match &*trim_quotes(text)
            .trim_matches(['"', '\''])
            .to_ascii_lowercase()
        {
            "least-waste" => Ok(Self::LeastWaste),
            "most-pods" => Ok(Self::MostPods),
            "least-nodes" => Ok(Self::LeastNodes),
            "priority" => Ok(Self::Priority),
            "random" => Ok(Self::Random),
            _ => Err("expected least-waste, most-pods, least-nodes, priority or random"),
        }
    }
}

/// Equivalent pods that need a node.
pub struct PodDemand<'a> {
    pub pod: &'a Pod,
    pub count: usize,
    pub needs_devices: bool,
}

/// What one group would do for some pods, if nothing but its own nodes' room decided.
pub struct GroupEstimate {
    pub priority: Option<i64>,
    pub pods: usize,
    nodes: usize,
    /// The sum of the unused fractions of CPU, memory and each kind of device.
    waste: Fraction,
}

impl GroupEstimate {
    /// Each of the pods must fit an empty node.
    pub fn new(template: &NodeInfo, limit: Replicas, demands: &[PodDemand<'_>]) -> Self {
        let mut nodes = EstimatedNodes::new(template.free(), limit, demands);
        let pods = demands.iter().map(|it| nodes.place_replicas(it)).sum();
        let free: Resources = nodes.free.iter().sum();
        let allocatable = &template.node().allocatable;
        let all: Resources = std::iter::repeat_n(allocatable, nodes.free.len()).sum();
        let extended =
            (all.extended_names()).map(|it| Fraction::from_milli(free.scalar(it), all.scalar(it)));
        let has_idle_devices = (template.expected_drivers())
            .is_some_and(|it| !it.devices.is_empty())
            && demands.iter().all(|it| !it.needs_devices);
        let waste = [
            Fraction::from_milli(free.cpu, all.cpu),
            Fraction::from_bytes(free.memory, all.memory),
        ];
        Self {
            priority: None,
            pods,
            nodes: nodes.free.len(),
            waste: (extended
                .chain(waste)
                .chain(has_idle_devices.then_some(Fraction::WHOLE)))
            .sum(),
        }
    }

    /// The better one is less. A tie goes to the least waste, and then to the fewest nodes.
    pub fn compare(&self, other: &Self, expanders: &[Expander]) -> Ordering {
        let by = |expander: &Expander| match expander {
            Expander::LeastWaste => self.waste.cmp(&other.waste),
            Expander::MostPods => other.pods.cmp(&self.pods),
            Expander::LeastNodes => self.nodes.cmp(&other.nodes),
            Expander::Priority => other.priority.cmp(&self.priority),
            Expander::Random => Ordering::Equal,
        };
        let all = expanders
            .iter()
            .chain(&[Expander::LeastWaste, Expander::LeastNodes]);
        all.map(by).fold(Ordering::Equal, Ordering::then)
    }
}

/// New nodes of one group, as nothing but their free resources.
struct EstimatedNodes<'a> {
    empty: &'a Resources,
    limit: Replicas,
    is_memory_scarcer: bool,
    /// There is one for each node.
    free: Vec<Resources>,
    /// Each node's free amount of the scarcer resource, with its place in `free`.
    fullest_first: BTreeSet<(u64, usize)>,
}

impl<'a> EstimatedNodes<'a> {
    fn new(empty: &'a Resources, limit: Replicas, demands: &[PodDemand<'_>]) -> Self {
        let pods = demands
            .iter()
            .flat_map(|it| std::iter::repeat_n(it.pod, it.count));
        let total: Resources = pods.map(|it| &it.constraints.requests).sum();
        Self {
            is_memory_scarcer: Fraction::from_bytes(total.memory, empty.memory)
                > Fraction::from_milli(total.cpu, empty.cpu),
            empty,
            limit,
            free: Vec::new(),
            fullest_first: BTreeSet::new(),
        }
    }

    /// Returns how many were placed.
    fn place_replicas(&mut self, &PodDemand { pod, count, .. }: &PodDemand<'_>) -> usize {
        let (requests, empty) = (&pod.constraints.requests, self.empty);
        // The pod fits an empty node, so devices provide whatever that has none of.
        let fits = |free: &Resources| {
            (requests.first_insufficient(free, |it| empty.scalar(it).0 == 0)).is_none()
        };
        let per_node = if needs_a_node_for_each_replica(pod) {
            1
        } else {
            count
        };
        let (mut left, mut used) = (count, Vec::new());
        while left > 0
            && let Some(node) = self.take_node(requests, fits)
        {
            for _ in 0..per_node.min(left) {
                if !fits(&self.free[node]) {
                    break;
                }
                self.free[node].subtract(requests);
                left -= 1;
            }
            used.push((self.scarcer(&self.free[node]), node));
        }
        self.fullest_first.extend(used);
        count - left
    }

    /// The fullest node that fits, or else a new one.
    fn take_node(
        &mut self,
        requests: &Resources,
        fits: impl Fn(&Resources) -> bool,
    ) -> Option<usize> {
        let large_enough = self.fullest_first.range((self.scarcer(requests), 0)..);
        let emptiest = self.fullest_first.last();
        let mut tried = large_enough.take(NODES_TRIED).chain(emptiest).copied();
        if let Some(found) = tried.find(|(_, node)| fits(&self.free[*node])) {
            self.fullest_first.remove(&found);
            return Some(found.1);
        }
        (self.free.len() < self.limit as usize).then(|| {
            self.free.push(self.empty.clone());
            self.free.len() - 1
        })
    }

    fn scarcer(&self, resources: &Resources) -> u64 {
        if self.is_memory_scarcer {
            resources.memory.0
        } else {
            resources.cpu.0.unsigned_abs()
        }
    }
}

fn needs_a_node_for_each_replica(pod: &Pod) -> bool {
    let constraints = &pod.constraints;
    let apart = (constraints.anti_affinity.iter()).map(|it| (&it.topology_key, &it.pods));
    let spread = (constraints.spread.iter().filter(|it| it.max_skew == 1))
        .map(|it| (&it.topology_key, &it.pods));
    !constraints.host_ports.is_empty()
        || apart.chain(spread).any(|(key, pods)| {
            **key == *HOSTNAME_LABEL && pods.matches(&pod.namespace, None, &pod.labels)
        })
}
