//! Decodes what CSI drivers report about themselves, their nodes and their capacity.

use k8s_openapi::api::storage::v1 as storage;
use serde::Deserialize;

use super::parse_size;
use crate::{
    cluster::{
        decode::{
            interner::InternPools,
            partial::{Decode, IgnoredFields, PartialObject},
        },
        kinds::pod::wire_scheduling::LabelSelector,
    },
    model::placement::{AttachLimit, CsiDriver, CsiNode, StorageCapacity, VolumeAttachment},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DriverSpec {
    storage_capacity: bool,
    prevent_pod_scheduling_if_missing: bool,
}

impl Decode for CsiDriver {
    type Kind = storage::CSIDriver;
    type Spec = DriverSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(driver: PartialObject<Self>, _: &mut InternPools) -> Self {
        Self {
            name: driver.name().into(),
            reports_capacity: driver.spec.storage_capacity,
            is_required_on_node: driver.spec.prevent_pod_scheduling_if_missing,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct NodeSpec {
    drivers: Option<Vec<NodeDriver>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NodeDriver {
    name: String,
    allocatable: VolumeCount,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct VolumeCount {
    count: Option<u32>,
}

impl Decode for CsiNode {
    type Kind = storage::CSINode;
    type Spec = NodeSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(node: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let drivers = node.spec.drivers.iter().flatten();
        let names = drivers.clone().map(|it| pools.intern(&it.name)).collect();
        let limit = |it: &NodeDriver| {
            Some(AttachLimit {
                driver: pools.intern(&it.name),
                volumes: it.allocatable.count?,
            })
        };
        Self {
            name: node.name().into(),
            drivers: names,
            attach_limits: drivers.filter_map(limit).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CapacityFields {
    storage_class_name: String,
    node_topology: Option<LabelSelector>,
    capacity: Option<String>,
    maximum_volume_size: Option<String>,
}

impl Decode for StorageCapacity {
    const HAS_SPEC: bool = false;
    type Kind = storage::CSIStorageCapacity;
    type Spec = CapacityFields;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(capacity: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let fields = &capacity.spec;
        let largest = fields.maximum_volume_size.as_deref();
        Self {
            namespace: pools.intern(capacity.namespace()),
            name: capacity.name().into(),
            class: pools.intern(&fields.storage_class_name),
            nodes: fields
                .node_topology
                .as_ref()
                .and_then(LabelSelector::to_selector),
            largest_volume: largest.or(fields.capacity.as_deref()).map(parse_size),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AttachmentSpec {
    attacher: String,
    node_name: String,
    source: AttachmentSource,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<String>,
}

impl Decode for VolumeAttachment {
    type Kind = storage::VolumeAttachment;
    type Spec = AttachmentSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(attachment: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let spec = &attachment.spec;
        Self {
            name: attachment.name().into(),
            node: pools.intern(&spec.node_name),
            driver: pools.intern(&spec.attacher),
            volume: spec
                .source
                .persistent_volume_name
                .as_deref()
                .map(Into::into),
        }
    }
}
