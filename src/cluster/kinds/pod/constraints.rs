//! Reads a pod's scheduling constraints from its spec.

use super::{
    requests,
    wire::{self, PodSpec, PodStatus},
    wire_scheduling as rules,
};
use crate::{
    cluster::decode::interner::InternPools,
    model::{
        AntiAffinityTerm, HostPort, NodeAffinityTerm, RequiredNodeAffinity, SchedulingConstraints,
        Selector, ToleratedValues, Toleration, UnmodelledConstraint,
    },
};
use std::time::Duration;

const DEFAULT_GRACE_SECONDS: i64 = 30;
const HOSTNAME_TOPOLOGY_KEY: &str = "kubernetes.io/hostname";

pub fn from_pod_spec(
    namespace: &str,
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
    let anti_affinity = spec.affinity.against_pods.required.iter();
    SchedulingConstraints {
        requests: requests::effective_requests(spec, status),
        node_affinity: required_node_affinity(spec),
        tolerations: pools.intern_tolerations(&tolerations),
        host_ports: ports.filter_map(|it| decode_host_port(it, pools)).collect(),
        anti_affinity: anti_affinity
            .filter(|term| is_modelled_term(term))
            .filter_map(|term| decode_affinity_term(namespace, term, pools))
            .collect(),
        unmodelled: find_unmodelled(spec),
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
    let term = |term: &rules::NodeSelectorTerm| {
        let [labels, fields] = [&term.match_expressions, &term.match_fields]
            .map(|it| it.iter().map(Into::into).collect::<Vec<_>>());
        if labels.is_empty() && fields.is_empty() {
            return None;
        }
        Some(NodeAffinityTerm {
            labels: Selector::from_match_expressions(&labels)?,
            fields: Selector::from_match_fields(&fields)?,
        })
    };
    let required = spec.affinity.to_nodes.required.as_ref();
    RequiredNodeAffinity {
        selector: Selector::from_pairs(spec.node_selector.iter().map(|(k, v)| (&**k, &**v))),
        terms: required.map(|it| it.node_selector_terms.iter().map(term).collect()),
    }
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

/// Only per-node terms are modelled. Namespaces' labels are not known here.
fn is_modelled_term(term: &rules::PodAffinityTerm) -> bool {
    let is_all = |it: &rules::LabelSelector| {
        Selector::from_label_selector(&it.into()) == Some(Selector::default())
    };
    term.topology_key == HOSTNAME_TOPOLOGY_KEY
        && term.namespace_selector.as_ref().is_none_or(is_all)
}

/// `None` for a term that selects no pod.
fn decode_affinity_term(
    own: &str,
    term: &rules::PodAffinityTerm,
    pools: &mut InternPools,
) -> Option<AntiAffinityTerm> {
    let namespaces = match &term.namespaces[..] {
        _ if term.namespace_selector.is_some() => None,
        [] => Some(vec![pools.intern(own)]),
        listed => Some(listed.iter().map(|it| pools.intern(it)).collect()),
    };
    Some(AntiAffinityTerm {
        namespaces,
        selector: Selector::from_label_selector(&term.label_selector.as_ref()?.into())?,
    })
}

fn find_unmodelled(spec: &PodSpec) -> Option<UnmodelledConstraint> {
    let (mut spreads, mut volumes) = (spec.topology_spread_constraints.iter(), spec.volumes.iter());
    if !spec.affinity.to_pods.required.is_empty() {
        Some(UnmodelledConstraint::PodAffinity)
    } else if !spec
        .affinity
        .against_pods
        .required
        .iter()
        .all(is_modelled_term)
    {
        Some(UnmodelledConstraint::NonHostAntiAffinity)
    } else if spreads.any(|it| it.when_unsatisfiable == "DoNotSchedule") {
        Some(UnmodelledConstraint::TopologySpread)
    } else if volumes.any(|it| {
        it.source
            .persistent_volume_claim
            .or(it.source.ephemeral)
            .is_some()
    }) {
        Some(UnmodelledConstraint::PersistentVolume)
    } else {
        (!spec.resource_claims.is_empty()).then_some(UnmodelledConstraint::ResourceClaim)
    }
}

pub fn duration_from_seconds(count: i64) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or(0))
}
