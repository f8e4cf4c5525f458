//! From the API's Node to the slim one.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{
        Record,
        decode::{
            condition::{Condition, readiness},
            interner::Pools,
            partial::{Decode, Partial},
        },
    },
    model::{DrainMarks, Effect, Fence, Name, Nanocores, Node, Resources, Taint, bare, marks},
};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    addresses: Vec<core::NodeAddress>,
    daemon_endpoints: core::NodeDaemonEndpoints,
    capacity: Capacity,
    allocatable: BTreeMap<String, String>,
    conditions: Vec<Condition>,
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
            effect: Effect::NoSchedule.name().into(),
            time_added: None,
        }
    }

    /// Whether it is the taint that a drain puts up.
    pub fn is_fence(&self) -> bool {
        self.key == marks::TERMINATING && self.effect == Effect::NoSchedule.name()
    }

    pub fn slim(&self, pools: &mut Pools) -> Option<Taint> {
        Some(Taint {
            key: pools.name(&self.key),
            value: pools.name(&self.value),
            effect: self.effect.parse().ok()?,
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Capacity {
    cpu: String,
}

impl Partial<Node> {
    pub fn has_fence(&self, fence: Fence) -> bool {
        match fence {
            Fence::Taint => self.spec.taints.iter().any(WireTaint::is_fence),
            Fence::Cordon => self.spec.unschedulable,
            Fence::Label => (self.metadata.labels.as_ref())
                .is_some_and(|it| it.contains_key(marks::NO_LOAD_BALANCERS)),
        }
    }

    pub fn drain_marks(&self) -> Option<DrainMarks> {
        DrainMarks::read(|key| self.annotation(key), |fence| self.has_fence(fence))
    }
}

impl Record for Node {
    fn name(&self) -> &Name {
        &self.name
    }
}

impl Decode for Node {
    type Kind = core::Node;
    type Spec = Spec;
    type Status = Status;
    type Record = Self;

    fn decode(node: Partial<Self>, pools: &mut Pools) -> Self {
        let status = &node.status;
        let address = |entry: &core::NodeAddress| {
            Some((entry.type_.parse().ok()?, pools.name(&entry.address)))
        };
        let endpoint = status.daemon_endpoints.kubelet_endpoint.as_ref();
        let cpu = status
            .capacity
            .cpu
            .parse()
            .ok()
            .and_then(Nanocores::from_quantity);
        Self {
            drain: node.drain_marks().map(Box::new),
            addresses: status.addresses.iter().filter_map(address).collect(),
            name: pools.name(node.name()),
            uid: node.uid().into(),
            labels: pools.labels(node.metadata.labels.as_ref()),
            kubelet_port: endpoint
                .and_then(|at| at.port.try_into().ok())
                .filter(|port| *port > 0),
            metrics_path: node
                .annotation("metrics.k8s.io/resource-metrics-path")
                .map(str::trim)
                .filter(|path| !path.is_empty())
                .map(|path| pools.name(&format!("/{}", path.trim_start_matches('/')))),
            allocatable: Resources::from_list(status.allocatable.iter().map(|(k, v)| (&**k, &**v))),
            taints: (node.spec.taints.iter())
                .filter_map(|taint| taint.slim(pools))
                .collect(),
            readiness: readiness(&status.conditions),
            provider_id: node.spec.provider_id.clone(),
            is_kept: (node.annotation(SCALE_DOWN_DISABLED))
                .is_some_and(|it| !bare(it).eq_ignore_ascii_case("false")),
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
