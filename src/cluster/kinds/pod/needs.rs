//! From a pod's spec to what it asks of a node.

use super::{
    requests,
    wire::{self, Spec, Status},
    wire_rules as rules,
};
use crate::{
    cluster::decode::interner::Pools,
    model::{
        HostPort, Needs, NodeRules, NodeTerm, PodGroup, Selector, Tolerated, Toleration, Unmodelled,
    },
};
use std::time::Duration;

const DEFAULT_GRACE_SECONDS: i64 = 30;
const ONE_NODE: &str = "kubernetes.io/hostname";

pub fn needs(namespace: &str, spec: &Spec, status: &Status, pools: &mut Pools) -> Needs {
    let tolerations = spec.tolerations.iter();
    let tolerations: Vec<_> = tolerations.filter_map(|it| toleration(it, pools)).collect();
    let ports = spec.long_lived().flat_map(|container| &container.ports);
    let anti_affinity = spec.affinity.against_pods.required.iter();
    Needs {
        requests: requests::effective(spec, status),
        node_rules: node_rules(spec),
        tolerations: pools.tolerations(&tolerations),
        host_ports: ports.filter_map(|it| host_port(it, pools)).collect(),
        repels: anti_affinity
            .filter(|term| is_modelled(term))
            .filter_map(|term| pod_group(namespace, term, pools))
            .collect(),
        unmodelled: unmodelled(spec),
        priority: spec.priority,
        grace: seconds(
            spec.termination_grace_period_seconds
                .unwrap_or(DEFAULT_GRACE_SECONDS),
        ),
        wants_surge: false,
        enforcement: None,
    }
}

fn node_rules(spec: &Spec) -> NodeRules {
    let term = |term: &rules::NodeTerm| {
        let [labels, fields] = [&term.match_expressions, &term.match_fields]
            .map(|it| it.iter().map(Into::into).collect::<Vec<_>>());
        if labels.is_empty() && fields.is_empty() {
            return None;
        }
        Some(NodeTerm {
            labels: Selector::from_node_labels(&labels)?,
            fields: Selector::from_node_fields(&fields)?,
        })
    };
    let required = spec.affinity.to_nodes.required.as_ref();
    NodeRules {
        selector: Selector::from_pairs(spec.node_selector.iter().map(|(k, v)| (&**k, &**v))),
        terms: required.map(|it| it.node_selector_terms.iter().map(term).collect()),
    }
}

/// `None` for one that tolerates nothing.
fn toleration(wire: &rules::Toleration, pools: &mut Pools) -> Option<Toleration> {
    let [key, operator, value, effect] = [&*wire.key, &wire.operator, &wire.value, &wire.effect];
    Some(Toleration {
        key: (!key.is_empty()).then(|| pools.name(key)),
        values: match operator {
            "" | "Equal" => Tolerated::Equal(pools.name(value)),
            "Exists" => Tolerated::Any,
            "Gt" => Tolerated::GreaterThan(value.parse().ok()?),
            "Lt" => Tolerated::LessThan(value.parse().ok()?),
            _ => return None,
        },
        effect: match effect {
            "" => None,
            effect => Some(effect.parse().ok()?),
        },
    })
}

fn host_port(wire: &wire::Port, pools: &mut Pools) -> Option<HostPort> {
    Some(HostPort {
        port: wire.on_host.try_into().ok().filter(|it| *it > 0)?,
        address: (wire.host_ip.parse().ok()).filter(|_| wire.host_ip != "0.0.0.0"),
        protocol: pools.name(wire.protocol()),
    })
}

/// Namespaces' labels are not known here.
fn is_modelled(term: &rules::PodTerm) -> bool {
    let is_all =
        |it: &rules::LabelSelector| Selector::from_object(&it.into()) == Some(Selector::default());
    term.topology_key == ONE_NODE && term.namespace_selector.as_ref().is_none_or(is_all)
}

/// `None` for a term that selects no pod.
fn pod_group(own: &str, term: &rules::PodTerm, pools: &mut Pools) -> Option<PodGroup> {
    let namespaces = match &term.namespaces[..] {
        _ if term.namespace_selector.is_some() => None,
        [] => Some(vec![pools.name(own)]),
        listed => Some(listed.iter().map(|it| pools.name(it)).collect()),
    };
    Some(PodGroup {
        namespaces,
        selector: Selector::from_object(&term.label_selector.as_ref()?.into())?,
    })
}

fn unmodelled(spec: &Spec) -> Option<Unmodelled> {
    let (mut spreads, mut volumes) = (spec.topology_spread_constraints.iter(), spec.volumes.iter());
    if !spec.affinity.to_pods.required.is_empty() {
        Some(Unmodelled::PodAffinity)
    } else if !spec.affinity.against_pods.required.iter().all(is_modelled) {
        Some(Unmodelled::WideAntiAffinity)
    } else if spreads.any(|it| it.when_unsatisfiable == "DoNotSchedule") {
        Some(Unmodelled::TopologySpread)
    } else if volumes.any(|it| {
        it.source
            .persistent_volume_claim
            .or(it.source.ephemeral)
            .is_some()
    }) {
        Some(Unmodelled::PersistentVolume)
    } else {
        (!spec.resource_claims.is_empty()).then_some(Unmodelled::ResourceClaim)
    }
}

pub fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or(0))
}
