//! The cached fields of a Node.

use std::str::FromStr;

use crate::model::{
    Labels, Name, Nanocores, NodeDrainState, ReadyCondition, Resources, Taint, Uid, WallTime,
    keys::HOSTNAME_LABEL,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a field or an annotation of its own"
)]
pub struct Node {
    pub name: Name,
    pub uid: Uid,
    pub labels: Labels,
    pub addresses: Box<[(AddressType, Name)]>,
    pub kubelet_port: Option<u16>,
    /// From the annotation `metrics.k8s.io/resource-metrics-path`.
    pub metrics_path: Option<Name>,
    pub cpu_capacity: Option<Nanocores>,
    pub allocatable: Resources,
    pub taints: Box<[Taint]>,
    /// `None` for a node that is known only from its group's description.
    pub declared_features: Option<Box<[Name]>>,
    pub readiness: Option<ReadyCondition>,
    pub is_cordoned: bool,
    pub is_deleting: bool,
    pub drain: Option<Box<NodeDrainState>>,
    pub provider_id: Option<Name>,
    /// From the annotation `cluster-autoscaler.kubernetes.io/scale-down-disabled`.
    pub is_scale_down_disabled: bool,
    /// Whether it has an annotation under `delay-deletion.cluster-autoscaler.kubernetes.io/`.
    pub delays_deletion: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressType {
    Hostname,
    InternalDns,
    InternalIp,
    ExternalDns,
    ExternalIp,
}

#[derive(Debug, thiserror::Error)]
#[error("expected Hostname, InternalDNS, InternalIP, ExternalDNS or ExternalIP")]
pub struct UnknownAddressType;

impl FromStr for AddressType {
    type Err = UnknownAddressType;

    fn from_str(text: &str) -> Result<Self, UnknownAddressType> {
        match text.trim().to_ascii_lowercase().as_str() {
            "hostname" => Ok(Self::Hostname),
            "internaldns" => Ok(Self::InternalDns),
            "internalip" => Ok(Self::InternalIp),
            "externaldns" => Ok(Self::ExternalDns),
            "externalip" => Ok(Self::ExternalIp),
            _ => Err(UnknownAddressType),
        }
    }
}

impl Node {
    /// Empty for a node that has no drain annotations.
    pub fn drain_state(&self) -> &NodeDrainState {
        self.drain.as_deref().unwrap_or(NodeDrainState::NONE)
    }

    /// When the machine is terminated, if the node has a valid deadline annotation.
    pub fn terminates_at(&self) -> Option<WallTime> {
        self.drain.as_ref()?.deadline()
    }

    /// A node with the same labels, resources, taints and features. A label that holds this node's name
    /// or hostname, as the topology label of a local volume's driver does, holds the new name.
    pub fn renamed(&self, name: &str) -> Self {
        let (name, hostname) = (Name::from(name), self.labels.get(HOSTNAME_LABEL));
        let rename = |(key, value): &(Name, Name)| {
            let is_own = *value == self.name || Some(&**value) == hostname;
            (key.clone(), if is_own { &name } else { value }.clone())
        };
        Self {
            labels: Labels::from_sorted(self.labels.pairs().iter().map(rename).collect()),
            allocatable: self.allocatable.clone(),
            taints: self.taints.clone(),
            declared_features: self.declared_features.clone(),
            name,
            ..Self::default()
        }
    }

    /// The value that a node selector's `matchFields` sees.
    pub fn field(&self, key: &str) -> &str {
        if key == "metadata.name" {
            &self.name
        } else {
            ""
        }
    }

    pub fn is_ready(&self) -> bool {
        self.readiness.is_some_and(|it| it.is_ready == Some(true))
    }

    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|it| *it.key == *key)
    }

    /// Unknown features count as present, or an empty group could never grow for a pod that needs one.
    pub fn lacks_feature(&self, feature: &str) -> bool {
        (self.declared_features.as_ref()).is_some_and(|all| all.iter().all(|it| **it != *feature))
    }

    pub fn is_schedulable(&self) -> bool {
        self.is_ready() && !self.is_cordoned
    }

    /// The addresses of the given types, best first, each once.
    pub fn addresses_by_preference(&self, types: &[AddressType]) -> Vec<&Name> {
        let mut found = Vec::new();
        for wanted in types {
            for (kind, address) in &self.addresses {
                if kind == wanted && !found.contains(&address) {
                    found.push(address);
                }
            }
        }
        found
    }
}
