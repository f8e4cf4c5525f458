//! Adds up the cluster's capacity and its namespaces' quotas, and decides claims against them.

use std::{borrow::Borrow, collections::HashMap};

use super::decision::{ClaimBlocker, ClaimDecision};
use crate::model::{
    Name, Node, Pod, WallTime,
    quota::{
        Amount, Amounts, ClaimSpec, ClaimSpecError, Namespace, OptionalAmounts, PerResource, Quota,
        QuotaConfig, RESOURCES,
    },
    scaling::ResourceName,
};

const CONTROL_PLANE_LABELS: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuotaCapacity {
    pub workers: usize,
    /// The sum over the workers, unless the configuration overrides it.
    pub allocatable: Amounts,
    /// What all quotas may add up to.
    pub total_limit: Amounts,
    /// What one namespace may have.
    pub namespace_limit: Amounts,
}

impl QuotaCapacity {
    pub fn from_nodes(config: &QuotaConfig, nodes: impl IntoIterator<Item: Borrow<Node>>) -> Self {
        let workers = nodes
            .into_iter()
            .filter(|it| is_schedulable_worker(it.borrow()));
        let (workers, measured) = workers.fold((0, Amounts::default()), |(count, sum), node| {
            (count + 1, sum + Amounts::from(&node.borrow().allocatable))
        });
        let allocatable = config.capacity.unwrap_or(measured);
        Self {
            workers,
            allocatable,
            total_limit: PerResource::from_fn(|it| {
                config.over_commit[it].multiply(allocatable[it])
            }),
            namespace_limit: PerResource::from_fn(|it| {
                config.max_allocation[it].multiply(allocatable[it])
            }),
        }
    }
}

fn is_schedulable_worker(node: &Node) -> bool {
    let is_control_plane = (CONTROL_PLANE_LABELS.iter()).any(|it| node.labels.get(it).is_some());
    node.is_schedulable() && !node.is_deleting && !is_control_plane
}

/// Counts the pods as a `ResourceQuota` does.
pub fn sum_pod_requests(pods: impl IntoIterator<Item: Borrow<Pod>>, now: WallTime) -> Amounts {
    let charged = pods
        .into_iter()
        .filter(|it| it.borrow().counts_toward_quota(now));
    charged
        .map(|it| Amounts::from(&it.borrow().constraints.requests))
        .sum()
}

#[derive(Clone, Debug)]
pub struct QuotaAccounting {
    pub config: QuotaConfig,
    pub capacity: QuotaCapacity,
    namespaces: HashMap<Name, NamespaceQuotas>,
    reserved: Amounts,
}

#[derive(Clone, Copy, Debug, Default)]
struct NamespaceQuotas {
    managed: OptionalAmounts,
    is_provisional: bool,
    /// The lowest limits of the other unscoped quotas.
    other: OptionalAmounts,
    /// What the managed quota becomes if a write that is in flight succeeds.
    in_flight: OptionalAmounts,
}

impl NamespaceQuotas {
    fn effective_limit(&self) -> OptionalAmounts {
        self.managed.min_limits(self.other)
    }

    /// A provisional quota limits the pods, but does not entitle the namespace to that capacity.
    fn granted(&self) -> OptionalAmounts {
        if self.is_provisional {
            OptionalAmounts::default()
        } else {
            self.managed
        }
    }

    /// A grant counts in full even beside a lower quota, since that can be deleted at any time.
    fn reserved(&self) -> Amounts {
        PerResource::from_fn(|it| {
            let held = self.granted()[it].or(self.other[it].max(self.managed[it]));
            held.max(self.in_flight[it]).unwrap_or_default()
        })
    }

    fn would_lower_limit(&self, resource: ResourceName, wanted: Amount) -> bool {
        self.granted()[resource].is_none_or(|now| wanted < now)
    }

    /// A claim up to this amount takes nothing more from the cluster.
    fn quota_already_held(&self, resource: ResourceName) -> Amount {
        (self.granted()[resource].or(self.other[resource])).unwrap_or_default()
    }
}

impl QuotaAccounting {
    pub fn new(
        config: &QuotaConfig,
        nodes: impl IntoIterator<Item: Borrow<Node>>,
        quotas: impl IntoIterator<Item: Borrow<Quota>>,
    ) -> Self {
        let mut accounting = Self {
            config: *config,
            capacity: QuotaCapacity::from_nodes(config, nodes),
            namespaces: HashMap::new(),
            reserved: Amounts::default(),
        };
        for quota in quotas {
            let quota: &Quota = quota.borrow();
            accounting.update_namespace(&quota.namespace, |entry| {
                if quota.is_managed() {
                    entry.managed = quota.hard;
                    entry.is_provisional = quota.is_provisional;
                } else if !quota.is_scoped {
                    entry.other = entry.other.min_limits(quota.hard);
                }
            });
        }
        accounting
    }

    /// The total over all namespaces.
    pub fn reserved(&self) -> Amounts {
        self.reserved
    }

    pub fn claimable(&self) -> Amounts {
        self.capacity.total_limit.saturating_sub(self.reserved)
    }

    /// The limits in the namespace's `managed-quota`.
    pub fn managed_limits(&self, namespace: &str) -> OptionalAmounts {
        self.quotas_of(namespace).managed
    }

    /// The same, but empty if the quota is provisional.
    pub fn granted_limits(&self, namespace: &str) -> OptionalAmounts {
        self.quotas_of(namespace).granted()
    }

    pub fn has_provisional_limit(&self, namespace: &str) -> bool {
        self.quotas_of(namespace).is_provisional
    }

    pub fn decide_default_claim(&self, namespace: &str, requests: Amounts) -> ClaimDecision {
        let spec = ClaimSpec(self.config.default_claim.to_optional());
        self.decide_claim(namespace, &Ok(spec), requests)
    }

    /// The lowest limits that apply to all the namespace's pods.
    pub fn effective_limit(&self, namespace: &str) -> OptionalAmounts {
        self.quotas_of(namespace).effective_limit()
    }

    /// `requests` are those of the namespace's pods.
    pub fn decide_claim(
        &self,
        namespace: &str,
        claim: &Result<ClaimSpec, ClaimSpecError>,
        requests: Amounts,
    ) -> ClaimDecision {
        let quotas = self.quotas_of(namespace);
        let named = match claim {
            Ok(spec) => spec.0,
            Err(error) => return ClaimDecision::Invalid(error.clone()),
        };
        // A provisional limit can be above the default.
        let default = PerResource::from_fn(|it| {
            self.config.default_claim[it].max(quotas.managed[it].unwrap_or_default())
        });
        let wanted = named.unwrap_or(quotas.granted().unwrap_or(quotas.other.unwrap_or(default)));
        let (limit, free) = (self.capacity.namespace_limit, self.available_to(&quotas));
        let exceeds = |it| wanted[it] > quotas.quota_already_held(it);
        // A quota that lacks one resource gets the default for it, which must not block a reduction.
        let is_shrink = !quotas.granted().is_empty()
            && !RESOURCES
                .into_iter()
                .any(|it| named[it].is_some() && exceeds(it));
        let grows = |it| exceeds(it) && !is_shrink;
        let first = |obstacle, bounds: Amounts, applies: &dyn Fn(ResourceName) -> bool| {
            let resource = RESOURCES.into_iter().find(|&it| applies(it))?;
            Some(ClaimDecision::Blocked {
                obstacle,
                resource,
                claimed: wanted[resource],
                bound: bounds[resource],
            })
        };
        let over = |obstacle, bounds: Amounts| {
            first(obstacle, bounds, &|it| grows(it) && wanted[it] > bounds[it])
        };
        let is_in_use = |it| quotas.would_lower_limit(it, wanted[it]) && requests[it] > wanted[it];
        let is_unknown = |it| grows(it) && self.capacity.allocatable[it] == Amount(0);
        first(ClaimBlocker::PodRequests, requests, &is_in_use)
            .or_else(|| first(ClaimBlocker::NoWorkers, limit, &is_unknown))
            .or_else(|| over(ClaimBlocker::NamespaceLimit, limit))
            .or_else(|| over(ClaimBlocker::ClusterCapacity, free))
            .unwrap_or(ClaimDecision::Accepted(wanted))
    }

    /// If so, a grant of `amounts` must be checked against the pods' requests.
    pub fn would_lower_limit(&self, namespace: &str, amounts: Amounts) -> bool {
        let quotas = self.quotas_of(namespace);
        (RESOURCES.into_iter()).any(|it| quotas.would_lower_limit(it, amounts[it]))
    }

    /// A resource is `None` if the pods already request more than could be granted.
    pub fn largest_acceptable_claim(
        &self,
        namespace: &Namespace,
        requests: Amounts,
    ) -> OptionalAmounts {
        if namespace.is_terminating {
            return OptionalAmounts::default();
        }
        let quotas = self.quotas_of(&namespace.name);
        let (limit, free) = (self.capacity.namespace_limit, self.available_to(&quotas));
        PerResource::from_fn(|it| {
            let most = limit[it].min(free[it]).max(quotas.quota_already_held(it));
            (quotas.granted()[it].is_some() || requests[it] <= most).then_some(most)
        })
    }

    /// Records that the namespace's `managed-quota` has been written.
    pub fn record_grant(&mut self, namespace: &Name, amounts: Amounts) {
        self.update_namespace(namespace, |quotas| {
            quotas.managed = amounts.to_optional();
            quotas.is_provisional = false;
            quotas.in_flight = OptionalAmounts::default();
        });
    }

    pub fn record_provisional_limit(&mut self, namespace: &Name, amounts: Amounts) {
        self.update_namespace(namespace, |quotas| {
            quotas.managed = amounts.to_optional();
            quotas.is_provisional = true;
        });
    }

    /// Records a write of the namespace's `managed-quota` that may still succeed.
    pub fn record_in_flight(&mut self, namespace: &Name, amounts: Amounts) {
        self.update_namespace(namespace, |quotas| quotas.in_flight = amounts.to_optional());
    }

    fn quotas_of(&self, namespace: &str) -> NamespaceQuotas {
        self.namespaces.get(namespace).copied().unwrap_or_default()
    }

    /// The capacity that the other namespaces leave.
    fn available_to(&self, quotas: &NamespaceQuotas) -> Amounts {
        let others = self.reserved.saturating_sub(quotas.reserved());
        self.capacity.total_limit.saturating_sub(others)
    }

    fn update_namespace(&mut self, namespace: &Name, change: impl FnOnce(&mut NamespaceQuotas)) {
        let quotas = self.namespaces.entry(namespace.clone()).or_default();
        let others = self.reserved.saturating_sub(quotas.reserved());
        change(quotas);
        self.reserved = others + quotas.reserved();
    }
}
