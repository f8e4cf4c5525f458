//! Reads a pod's scheduling constraints from its spec.

use super::{
    requests,
    wire::{self, PodSpec, PodStatus},
    wire_scheduling as rules,
};
use crate::{
    cluster::decode::interner::InternPools,
    model::{
        HostPort, Labels, PodAffinityTerm, PodSelector, RequiredNodeAffinity,
        SchedulingConstraints, Selector, SpreadConstraint, ToleratedValues, Toleration,
        UnmodelledConstraint,
    },
};
use std::time::Duration;

const DEFAULT_GRACE_SECONDS: i64 = 30;
const RESTART_ALL_CONTAINERS_FEATURE: &str = "RestartAllContainersOnContainerExits";

pub fn from_pod_spec(
    namespace: &str,
    labels: &Labels,
    spec: &PodSpec,
    status: &PodStatus,
    pools: &mut InternPools,
) -> SchedulingConstraints {
    let tolerations = spec.tolerations.iter();
    let tolerations: Vec<_> = tolerations
        .filter_map(|it| decode_toleration(it, pools))
        .collect();
    let ports = spec
        .app_and_sidecars()
        .flat_map(|container| &container.ports);
    let spread = spec.topology_spread_constraints.iter();
    SchedulingConstraints {
        requests: requests::effective_requests(spec, status),
        node_affinity: required_node_affinity(spec),
        tolerations: pools.intern_tolerations(&tolerations),
        host_ports: ports.filter_map(|it| decode_host_port(it, pools)).collect(),
        affinity: decode_affinity_terms(namespace, &spec.affinity.to_pods, pools),
        anti_affinity: decode_affinity_terms(namespace, &spec.affinity.against_pods, pools),
        spread: (spread.filter(|it| it.when_unsatisfiable == "DoNotSchedule"))
            .take(SchedulingConstraints::MAX_TERMS)
            .map(|it| decode_spread(namespace, labels, it, pools))
            .collect(),
        node_feature: required_node_feature(spec),
        unmodelled: find_unmodelled(spec),
        scale_up_delay: None,
        priority: spec.priority,
        grace_period: duration_from_seconds(
            spec.termination_grace_period_seconds
                .unwrap_or(DEFAULT_GRACE_SECONDS),
        ),
        wants_surge: false,
        affinity_enforcement: None,
    }
}

fn required_node_affinity(spec: &PodSpec) -> RequiredNodeAffinity {
    let required = spec.affinity.to_nodes.required.as_ref();
    RequiredNodeAffinity {
        selector: Selector::from_pairs(spec.node_selector.iter().map(|(k, v)| (&**k, &**v))),
        terms: required.map(rules::NodeSelector::to_terms),
    }
}

/// The other features that the scheduler looks for belong to fields that are off by default.
fn required_node_feature(spec: &PodSpec) -> Option<&'static str> {
    (spec.containers.iter().chain(&spec.init_containers))
        .any(wire::Container::may_restart_all_containers)
        .then_some(RESTART_ALL_CONTAINERS_FEATURE)
}

/// Returns `None` for a toleration that matches no taint.
fn decode_toleration(wire: &rules::Toleration, pools: &mut InternPools) -> Option<Toleration> {
    let [key, operator, value, effect] = [&*wire.key, &wire.operator, &wire.value, &wire.effect];
    Some(Toleration {
        key: (!key.is_empty()).then(|| pools.intern(key)),
        values: match operator {
            "" | "Equal" => ToleratedValues::Equal(pools.intern(value)),
            "Exists" => ToleratedValues::Any,
            "Gt" => ToleratedValues::GreaterThan(value.parse().ok()?),
            "Lt" => ToleratedValues::LessThan(value.parse().ok()?),
            _ => return None,
        },
        effect: match effect {
            "" => None,
            effect => Some(effect.parse().ok()?),
        },
    })
}

fn decode_host_port(wire: &wire::ContainerPort, pools: &mut InternPools) -> Option<HostPort> {
    Some(HostPort {
        port: wire.on_host.try_into().ok().filter(|it| *it > 0)?,
        address: (wire.host_ip.parse().ok()).filter(|_| wire.host_ip != "0.0.0.0"),
        protocol: pools.intern(wire.protocol()),
    })
}

/// The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into the selectors.
fn decode_affinity_terms(
    own_namespace: &str,
    affinity: &rules::PodAffinity,
    pools: &mut InternPools,
) -> Box<[PodAffinityTerm]> {
    let decode = |term: &rules::PodAffinityTerm| PodAffinityTerm {
        pods: PodSelector {
            namespaces: match &term.namespaces[..] {
                [] if term.namespace_selector.is_none() => vec![pools.intern(own_namespace)],
                listed => listed.iter().map(|it| pools.intern(it)).collect(),
            },
            namespace_selector: to_selector(term.namespace_selector.as_ref()),
            labels: to_selector(term.label_selector.as_ref()),
        },
        topology_key: pools.intern(&term.topology_key),
    };
    affinity
        .required
        .iter()
        .take(SchedulingConstraints::MAX_TERMS)
        .map(decode)
        .collect()
}

/// The API server merges `matchLabelKeys` into the selector only from Kubernetes 1.34.
fn decode_spread(
    namespace: &str,
    labels: &Labels,
    wire: &rules::TopologySpreadConstraint,
    pools: &mut InternPools,
) -> SpreadConstraint {
    let keys = wire.match_label_keys.iter();
    let own_values = Selector::from_pairs(keys.filter_map(|key| Some((&**key, labels.get(key)?))));
    SpreadConstraint {
        pods: PodSelector {
            namespaces: vec![pools.intern(namespace)],
            namespace_selector: None,
            labels: to_selector(wire.label_selector.as_ref()).map(|it| it.and(own_values)),
        },
        topology_key: pools.intern(&wire.topology_key),
        max_skew: wire.max_skew,
        min_domains: wire.min_domains.unwrap_or(1),
        honors_node_affinity: wire.node_affinity_policy != "Ignore",
        honors_taints: wire.node_taints_policy == "Honor",
    }
}

fn find_unmodelled(spec: &PodSpec) -> Option<UnmodelledConstraint> {
    let lengths = [
        spec.affinity.to_pods.required.len(),
        spec.affinity.against_pods.required.len(),
        spec.topology_spread_constraints.len(),
    ];
    if lengths
        .iter()
        .any(|it| *it > SchedulingConstraints::MAX_TERMS)
    {
        return Some(UnmodelledConstraint::TooManyTerms);
    }
    (spec.volumes.iter().any(|it| it.source.is_inline_disk()))
        .then_some(UnmodelledConstraint::InlineDisk)
}

fn to_selector(wire: Option<&rules::LabelSelector>) -> Option<Selector> {
    wire?.to_selector()
}

pub fn duration_from_seconds(count: i64) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or(0))
}
