//! Decodes a Node for the cache.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{
        CachedObject,
        decode::{
            condition::{Condition, parse_readiness},
            interner::InternPools,
            partial::{Decode, PartialObject},
        },
    },
    model::{
        Name, Nanocores, Node, NodeDrainState, NodeIsolationSetting, Resources, Taint, TaintEffect,
        keys, trim_quotes,
    },
};

const DELAY_DELETION_PREFIX: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    addresses: Vec<core::NodeAddress>,
    daemon_endpoints: core::NodeDaemonEndpoints,
    capacity: NodeCapacity,
    allocatable: BTreeMap<String, String>,
    conditions: Vec<Condition>,
    declared_features: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    unschedulable: bool,
    pub taints: Vec<WireTaint>,
    #[serde(rename = "providerID")]
    provider_id: Option<Name>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireTaint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    value: String,
    effect: String,
    /// As text, since it need not be a time that can be parsed.
    #[serde(skip_serializing_if = "Option::is_none")]
    time_added: Option<String>,
}

impl WireTaint {
    pub fn no_schedule(key: &str, value: &str) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            effect: TaintEffect::NoSchedule.name().into(),
            time_added: None,
        }
    }

    pub fn is_drain_taint(&self) -> bool {
        self.key == keys::TERMINATING_TAINT && self.effect == TaintEffect::NoSchedule.name()
    }

    pub fn to_taint(&self, pools: &mut InternPools) -> Option<Taint> {
        Some(Taint {
            key: pools.intern(&self.key),
            value: pools.intern(&self.value),
            effect: self.effect.parse().ok()?,
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NodeCapacity {
    cpu: String,
}

impl PartialObject<Node> {
    pub fn has_isolation_setting(&self, setting: NodeIsolationSetting) -> bool {
        match setting {
            NodeIsolationSetting::Taint => self.spec.taints.iter().any(WireTaint::is_drain_taint),
            NodeIsolationSetting::Cordon => self.spec.unschedulable,
            NodeIsolationSetting::Label => (self.metadata.labels.as_ref())
                .is_some_and(|it| it.contains_key(keys::EXCLUDE_FROM_LOAD_BALANCERS)),
        }
    }

    pub fn drain_state(&self) -> Option<NodeDrainState> {
        NodeDrainState::from_annotations(
            |key| self.annotation(key),
            |setting| self.has_isolation_setting(setting),
        )
    }
}

impl CachedObject for Node {
    fn name(&self) -> &Name {
        &self.name
    }
}

impl Decode for Node {
    type Kind = core::Node;
    type Spec = Spec;
    type Status = Status;
    type Record = Self;

    fn decode(node: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let status = &node.status;
        let address = |entry: &core::NodeAddress| {
            Some((entry.type_.parse().ok()?, pools.intern(&entry.address)))
        };
        let endpoint = status.daemon_endpoints.kubelet_endpoint.as_ref();
        let cpu = status
            .capacity
            .cpu
            .parse()
            .ok()
            .and_then(Nanocores::from_quantity);
        Self {
            drain: node.drain_state().map(Box::new),
            addresses: status.addresses.iter().filter_map(address).collect(),
            name: pools.intern(node.name()),
            uid: node.uid().into(),
            labels: pools.intern_labels(node.metadata.labels.as_ref()),
            kubelet_port: endpoint
                .and_then(|at| at.port.try_into().ok())
                .filter(|port| *port > 0),
            metrics_path: node
                .annotation("metrics.k8s.io/resource-metrics-path")
                .map(str::trim)
                .filter(|path| !path.is_empty())
                .map(|path| pools.intern(&format!("/{}", path.trim_start_matches('/')))),
            allocatable: Resources::from_list(status.allocatable.iter().map(|(k, v)| (&**k, &**v))),
            taints: (node.spec.taints.iter())
                .filter_map(|taint| taint.to_taint(pools))
                .collect(),
            declared_features: Some(
                status
                    .declared_features
                    .iter()
                    .map(|it| pools.intern(it))
                    .collect(),
            ),
            readiness: parse_readiness(&status.conditions),
            provider_id: node.spec.provider_id.clone(),
            is_scale_down_disabled: (node.annotation(SCALE_DOWN_DISABLED))
                .is_some_and(|it| !trim_quotes(it).eq_ignore_ascii_case("false")),
            delays_deletion: (node.metadata.annotations.iter().flatten())
                .any(|(key, _)| key.starts_with(DELAY_DELETION_PREFIX)),
            is_cordoned: node.spec.unschedulable,
            is_deleting: node.metadata.deletion_timestamp.is_some(),
            cpu_capacity: cpu.filter(|cpu| cpu.0 > 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{cluster::decode::partial::from_json, model::AddressType};

    #[test]
    fn unknown_and_unset_values_are_left_out() {
        let node: Node = from_json(json!({
            "metadata": {"name": "n", "annotations": {"metrics.k8s.io/resource-metrics-path": " x/y"}},
            "status": {
                "addresses": [{"type": "Odd", "address": "a"}, {"type": "InternalIP", "address": "::1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": 0}},
                "capacity": {"cpu": "0"},
            },
        }));
        assert_eq!(*node.addresses, [(AddressType::InternalIp, "::1".into())]);
        assert_eq!((node.kubelet_port, node.cpu_capacity), (None, None));
        assert_eq!(node.metrics_path.as_deref(), Some("/x/y"));
    }
}
