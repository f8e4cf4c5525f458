//! Decodes the kinds of `resource.k8s.io/v1`, which is served from Kubernetes 1.34.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use serde::{Deserialize, de::IgnoredAny};

use super::{marker::custom_resource, pod::wire_scheduling::NodeSelector};
use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, IgnoredFields, PartialObject},
    },
    model::{
        Name, RequiredNodeAffinity,
        placement::{
            AttributeValue, ClaimAllocation, Device, DeviceClass, DeviceId, DeviceRequest,
            DeviceSelector, DeviceTaintRule, DeviceTaintSelector, ResourceClaim, ResourceSlice,
        },
    },
};

custom_resource!(ClaimKind: "resource.k8s.io" / "v1", "ResourceClaim", "resourceclaims", NamespaceResourceScope);
custom_resource!(ClassKind: "resource.k8s.io" / "v1", "DeviceClass", "deviceclasses", ClusterResourceScope);
custom_resource!(SliceKind: "resource.k8s.io" / "v1", "ResourceSlice", "resourceslices", ClusterResourceScope);
custom_resource!(TaintRuleKind: "resource.k8s.io" / "v1", "DeviceTaintRule", "devicetaintrules", ClusterResourceScope);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct WireSelector {
    cel: CelSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct CelSelector {
    expression: String,
}

fn to_selector(selectors: &[WireSelector]) -> DeviceSelector {
    DeviceSelector::from_expressions(selectors.iter().map(|it| &*it.cel.expression))
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassSpec {
    selectors: Vec<WireSelector>,
    extended_resource_name: Option<Name>,
}

impl Decode for DeviceClass {
    const IS_OPTIONAL: bool = true;
    type Kind = ClassKind;
    type Spec = ClassSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(class: PartialObject<Self>, _: &mut InternPools) -> Self {
        let created = class.metadata.creation_timestamp.as_ref();
        Self {
            name: class.name().into(),
            created: created.map(|it| it.0.into()).unwrap_or_default(),
            selector: to_selector(&class.spec.selectors),
            extended_resource: class.spec.extended_resource_name,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimSpec {
    devices: DeviceClaim,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct DeviceClaim {
    requests: Option<Vec<WireRequest>>,
    constraints: Vec<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireRequest {
    exactly: Option<ExactRequest>,
    first_available: Vec<ExactRequest>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ExactRequest {
    device_class_name: Name,
    selectors: Vec<WireSelector>,
    allocation_mode: String,
    count: Option<usize>,
    admin_access: bool,
    capacity: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimStatus {
    allocation: Option<WireAllocation>,
    reserved_for: Vec<Consumer>,
}

#[derive(Clone, Debug, Deserialize)]
struct Consumer {
    uid: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireAllocation {
    devices: AllocatedDevices,
    node_selector: Option<NodeSelector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct AllocatedDevices {
    results: Vec<AllocatedDevice>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AllocatedDevice {
    driver: String,
    pool: String,
    device: String,
    admin_access: Option<bool>,
}

impl Decode for ResourceClaim {
    const IS_OPTIONAL: bool = true;
    type Kind = ClaimKind;
    type Spec = ClaimSpec;
    type Status = ClaimStatus;
    type Record = Self;

    fn decode(claim: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let (devices, status) = (&claim.spec.devices, &claim.status);
        let requests = devices.requests.iter().flatten();
        let is_plain = |request: &WireRequest| {
            (request.exactly.as_ref()).is_some_and(|it| {
                it.allocation_mode != "All" && !it.admin_access && it.capacity.is_none()
            })
        };
        let to_request = |request: &WireRequest| {
            let to_alternative = |it: &ExactRequest| DeviceRequest {
                class: it.device_class_name.clone(),
                selector: to_selector(&it.selectors),
                count: it.count.unwrap_or(1),
            };
            (request.exactly.iter().chain(&request.first_available))
                .map(to_alternative)
                .collect()
        };
        let to_allocation = |allocation: &WireAllocation| ClaimAllocation {
            // Admin access does not take a device from others.
            devices: (allocation.devices.results.iter())
                .filter(|it| it.admin_access != Some(true))
                .map(|it| device_id(&it.driver, &it.pool, &it.device, pools))
                .collect(),
            nodes: RequiredNodeAffinity {
                terms: allocation
                    .node_selector
                    .as_ref()
                    .map(NodeSelector::to_terms),
                ..RequiredNodeAffinity::default()
            },
            reserved_for: status
                .reserved_for
                .iter()
                .map(|it| (*it.uid).into())
                .collect(),
        };
        Self {
            allocation: status.allocation.as_ref().map(to_allocation),
            namespace: pools.intern(claim.namespace()),
            name: claim.name().into(),
            uid: claim.uid().into(),
            is_deleting: claim.metadata.deletion_timestamp.is_some(),
            requests: requests.clone().map(to_request).collect(),
            has_unmodelled_option: !(devices.constraints.is_empty()
                && requests.clone().all(is_plain)),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SliceSpec {
    driver: String,
    pool: Pool,
    node_name: Option<String>,
    devices: Vec<WireDevice>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Pool {
    name: String,
    generation: i64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireDevice {
    name: String,
    attributes: BTreeMap<String, WireAttribute>,
    capacity: BTreeMap<String, WireCapacity>,
    consumes_counters: Vec<IgnoredAny>,
    taints: Vec<DeviceTaint>,
    allow_multiple_allocations: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct DeviceTaint {
    effect: String,
}

impl DeviceTaint {
    /// The effect `None` only informs, and the API asks that an unknown one be treated alike.
    fn affects_scheduling(&self) -> bool {
        matches!(&*self.effect, "NoSchedule" | "NoExecute")
    }
}

#[derive(Clone, Debug, Deserialize)]
struct WireAttribute {
    bool: Option<bool>,
    int: Option<i64>,
    string: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
struct WireCapacity {
    value: String,
}

impl Decode for ResourceSlice {
    const IS_OPTIONAL: bool = true;
    type Kind = SliceKind;
    type Spec = SliceSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(slice: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let spec = &slice.spec;
        let to_device = |device: &WireDevice| Device {
            id: device_id(&spec.driver, &spec.pool.name, &device.name, pools),
            attributes: Some(attributes_of(device, &spec.driver, pools)),
            is_shared_or_tainted: device.allow_multiple_allocations
                || !device.consumes_counters.is_empty()
                || device.taints.iter().any(DeviceTaint::affects_scheduling),
        };
        Self {
            devices: spec.devices.iter().map(to_device).map(Arc::new).collect(),
            name: slice.name().into(),
            node: spec.node_name.as_deref().map(|it| pools.intern(it)),
            driver: pools.intern(&spec.driver),
            pool: pools.intern(&spec.pool.name),
            generation: spec.pool.generation,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaintRuleSpec {
    device_selector: Option<DeviceTaintSelector>,
    taint: DeviceTaint,
}

/// This kind is served only from Kubernetes 1.37.
impl Decode for DeviceTaintRule {
    const IS_OPTIONAL: bool = true;
    type Kind = TaintRuleKind;
    type Spec = TaintRuleSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(rule: PartialObject<Self>, _: &mut InternPools) -> Self {
        let affects_scheduling = rule.spec.taint.affects_scheduling();
        Self {
            name: rule.name().into(),
            selector: rule.spec.device_selector.filter(|_| affects_scheduling),
        }
    }
}

fn device_id(driver: &str, pool: &str, name: &str, pools: &mut InternPools) -> DeviceId {
    let [driver, pool, name] = [driver, pool, name].map(|it| pools.intern(it));
    DeviceId { driver, pool, name }
}

/// A name without a domain is in the driver's.
fn attributes_of(
    device: &WireDevice,
    driver: &str,
    pools: &mut InternPools,
) -> Vec<(Name, AttributeValue)> {
    let attributes = device.attributes.iter().filter_map(|(name, it)| {
        let text = it
            .string
            .as_deref()
            .map(|it| AttributeValue::String(it.into()));
        let value = (it.bool.map(AttributeValue::Bool)).or(it.int.map(AttributeValue::Int));
        Some((name, value.or(text)?))
    });
    let capacities = (device.capacity.iter())
        .filter_map(|(name, it)| Some((name, AttributeValue::Capacity(it.value.parse().ok()?))));
    let qualify = |(name, value): (&String, AttributeValue)| {
        if name.contains('/') {
            (pools.intern(name), value)
        } else {
            (pools.intern(&format!("{driver}/{name}")), value)
        }
    };
    attributes.chain(capacities).map(qualify).collect()
}
