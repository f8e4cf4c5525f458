//! What the cluster has, what its namespaces hold, and what follows for a claim.

use std::{borrow::Borrow, collections::HashMap};

use super::verdict::{Obstacle, Verdict};
use crate::model::{
    Name, Node, Pod, WallTime,
    quota::{
        Amount, Amounts, Both, ClaimError, ClaimSpec, Config, Namespace, Quota, RESOURCES,
        SomeAmounts,
    },
    scaling::Resource,
};

const CONTROL_PLANE_LABELS: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub workers: usize,
    /// What the workers have, unless the configuration fixes it.
    pub allocatable: Amounts,
    /// What all quotas may add up to.
    pub committed: Amounts,
    /// What one namespace may have.
    pub namespace_limit: Amounts,
}

impl Capacity {
    pub fn of(config: &Config, nodes: impl IntoIterator<Item: Borrow<Node>>) -> Self {
        let workers = nodes.into_iter().filter(|it| is_worker(it.borrow()));
        let (workers, measured) = workers.fold((0, Amounts::default()), |(count, sum), node| {
            (count + 1, sum + Amounts::from(&node.borrow().allocatable))
        });
        let allocatable = config.capacity.or(measured);
        Self {
            workers,
            allocatable,
            committed: Both::from_fn(|it| config.over_commit[it].of(allocatable[it])),
            namespace_limit: Both::from_fn(|it| config.max_allocation[it].of(allocatable[it])),
        }
    }
}

fn is_worker(node: &Node) -> bool {
    let is_control_plane = (CONTROL_PLANE_LABELS.iter()).any(|it| node.labels.get(it).is_some());
    node.is_schedulable() && !node.is_deleting && !is_control_plane
}

/// What a quota charges for these pods.
pub fn requests(pods: impl IntoIterator<Item: Borrow<Pod>>, now: WallTime) -> Amounts {
    let charged = pods.into_iter().filter(|it| it.borrow().is_charged(now));
    charged
        .map(|it| Amounts::from(&it.borrow().needs.requests))
        .sum()
}

#[derive(Clone, Debug)]
pub struct Book {
    pub config: Config,
    pub capacity: Capacity,
    holdings: HashMap<Name, Holding>,
    reserved: Amounts,
}

/// The quotas of one namespace.
#[derive(Clone, Copy, Debug, Default)]
struct Holding {
    managed: SomeAmounts,
    is_provisional: bool,
    /// The tightest of the other unscoped quotas.
    other: SomeAmounts,
    /// What the managed quota may yet become, by a write that is under way.
    promised: SomeAmounts,
}

impl Holding {
    fn limit(&self) -> SomeAmounts {
        self.managed.tightest(self.other)
    }

    /// A provisional quota limits the pods, but gives the namespace no right to its room.
    fn granted(&self) -> SomeAmounts {
        if self.is_provisional {
            SomeAmounts::default()
        } else {
            self.managed
        }
    }

    /// A grant counts in full beside a tighter quota, which can be deleted at any time.
    fn reserved(&self) -> Amounts {
        Both::from_fn(|it| {
            let held = self.granted()[it].or(self.other[it].max(self.managed[it]));
            held.max(self.promised[it]).unwrap_or_default()
        })
    }

    fn tightens(&self, resource: Resource, wanted: Amount) -> bool {
        self.granted()[resource].is_none_or(|now| wanted < now)
    }

    /// A claim up to this takes nothing more from the cluster.
    fn baseline(&self, resource: Resource) -> Amount {
        (self.granted()[resource].or(self.other[resource])).unwrap_or_default()
    }
}

impl Book {
    pub fn new(
        config: &Config,
        nodes: impl IntoIterator<Item: Borrow<Node>>,
        quotas: impl IntoIterator<Item: Borrow<Quota>>,
    ) -> Self {
        let mut book = Self {
            config: *config,
            capacity: Capacity::of(config, nodes),
            holdings: HashMap::new(),
            reserved: Amounts::default(),
        };
        for quota in quotas {
            let quota: &Quota = quota.borrow();
            book.edit(&quota.namespace, |holding| {
                if quota.is_managed() {
                    holding.managed = quota.hard;
                    holding.is_provisional = quota.is_provisional;
                } else if !quota.is_scoped {
                    holding.other = holding.other.tightest(quota.hard);
                }
            });
        }
        book
    }

    /// What all namespaces hold together.
    pub fn reserved(&self) -> Amounts {
        self.reserved
    }

    pub fn claimable(&self) -> Amounts {
        self.capacity.committed.saturating_sub(self.reserved)
    }

    /// The limits in the namespace's `managed-quota`.
    pub fn managed(&self, namespace: &str) -> SomeAmounts {
        self.holding(namespace).managed
    }

    /// The same, unless the quota is provisional.
    pub fn granted(&self, namespace: &str) -> SomeAmounts {
        self.holding(namespace).granted()
    }

    pub fn is_provisional(&self, namespace: &str) -> bool {
        self.holding(namespace).is_provisional
    }

    /// What would become of the default claim.
    pub fn decide_default(&self, namespace: &str, requests: Amounts) -> Verdict {
        let spec = ClaimSpec(self.config.default_claim.some());
        self.decide(namespace, &Ok(spec), requests)
    }

    /// The tightest limits that apply to all the namespace's pods.
    pub fn limit(&self, namespace: &str) -> SomeAmounts {
        self.holding(namespace).limit()
    }

    /// `requests` are those of the namespace's pods.
    pub fn decide(
        &self,
        namespace: &str,
        claim: &Result<ClaimSpec, ClaimError>,
        requests: Amounts,
    ) -> Verdict {
        let holding = self.holding(namespace);
        let named = match claim {
            Ok(spec) => spec.0,
            Err(error) => return Verdict::Invalid(error.clone()),
        };
        // A provisional limit can be above the default.
        let default = Both::from_fn(|it| {
            self.config.default_claim[it].max(holding.managed[it].unwrap_or_default())
        });
        let wanted = named.or(holding.granted().or(holding.other.or(default)));
        let (limit, free) = (self.capacity.namespace_limit, self.free(&holding));
        let exceeds = |it| wanted[it] > holding.baseline(it);
        // A quota that lacks one resource gets the default for it, which must not sink a shrink.
        let is_shrink = !holding.granted().is_empty()
            && !RESOURCES
                .into_iter()
                .any(|it| named[it].is_some() && exceeds(it));
        let grows = |it| exceeds(it) && !is_shrink;
        let first = |obstacle, bounds: Amounts, applies: &dyn Fn(Resource) -> bool| {
            let resource = RESOURCES.into_iter().find(|&it| applies(it))?;
            Some(Verdict::Blocked {
                obstacle,
                resource,
                claimed: wanted[resource],
                bound: bounds[resource],
            })
        };
        let over = |obstacle, bounds: Amounts| {
            first(obstacle, bounds, &|it| grows(it) && wanted[it] > bounds[it])
        };
        let is_in_use = |it| holding.tightens(it, wanted[it]) && requests[it] > wanted[it];
        let is_unknown = |it| grows(it) && self.capacity.allocatable[it] == Amount(0);
        first(Obstacle::Requests, requests, &is_in_use)
            .or_else(|| first(Obstacle::NoWorkers, limit, &is_unknown))
            .or_else(|| over(Obstacle::NamespaceLimit, limit))
            .or_else(|| over(Obstacle::Room, free))
            .unwrap_or(Verdict::Accepted(wanted))
    }

    /// Whether the pods' requests have a say on a grant of `amounts`.
    pub fn tightens(&self, namespace: &str, amounts: Amounts) -> bool {
        let holding = self.holding(namespace);
        (RESOURCES.into_iter()).any(|it| holding.tightens(it, amounts[it]))
    }

    /// For each resource, the most that would pass now. `None` where the pods request more.
    pub fn largest_claim(&self, namespace: &Namespace, requests: Amounts) -> SomeAmounts {
        if namespace.is_terminating {
            return SomeAmounts::default();
        }
        let holding = self.holding(&namespace.name);
        let (limit, free) = (self.capacity.namespace_limit, self.free(&holding));
        Both::from_fn(|it| {
            let most = limit[it].min(free[it]).max(holding.baseline(it));
            (holding.granted()[it].is_some() || requests[it] <= most).then_some(most)
        })
    }

    /// Records that the namespace's `managed-quota` has been written.
    pub fn grant(&mut self, namespace: &Name, amounts: Amounts) {
        self.edit(namespace, |holding| {
            holding.managed = amounts.some();
            holding.is_provisional = false;
            holding.promised = SomeAmounts::default();
        });
    }

    /// Records that it has been given provisional limits.
    pub fn limit_provisionally(&mut self, namespace: &Name, amounts: Amounts) {
        self.edit(namespace, |holding| {
            holding.managed = amounts.some();
            holding.is_provisional = true;
        });
    }

    /// Records that it may yet be written.
    pub fn promise(&mut self, namespace: &Name, amounts: Amounts) {
        self.edit(namespace, |holding| holding.promised = amounts.some());
    }

    fn holding(&self, namespace: &str) -> Holding {
        self.holdings.get(namespace).copied().unwrap_or_default()
    }

    /// What the other namespaces leave.
    fn free(&self, holding: &Holding) -> Amounts {
        let others = self.reserved.saturating_sub(holding.reserved());
        self.capacity.committed.saturating_sub(others)
    }

    fn edit(&mut self, namespace: &Name, change: impl FnOnce(&mut Holding)) {
        let holding = self.holdings.entry(namespace.clone()).or_default();
        let others = self.reserved.saturating_sub(holding.reserved());
        change(holding);
        self.reserved = others + holding.reserved();
    }
}
