//! The cached fields of the objects of Dynamic Resource Allocation.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::{Device, DeviceId, DeviceSelector, index::index_by};
use crate::model::{Name, RequiredNodeAffinity, Uid, UnmodelledConstraint, WallTime};

/// Followed by a class's name, this is an extended resource that every class backs.
const IMPLICIT_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceClaim {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub is_deleting: bool,
    /// Each lists its alternatives, the preferred first. Only `firstAvailable` has more than one.
    pub requests: Vec<Vec<DeviceRequest>>,
    /// Whether the spec has more than `requests` can hold.
    pub has_unmodelled_option: bool,
    pub allocation: Option<ClaimAllocation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceRequest {
    pub class: Name,
    pub selector: DeviceSelector,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimAllocation {
    pub devices: Vec<DeviceId>,
    pub nodes: RequiredNodeAffinity,
    pub reserved_for: Vec<Uid>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceClass {
    pub name: Name,
    pub created: WallTime,
    pub selector: DeviceSelector,
    pub extended_resource: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceSlice {
    pub name: Name,
    /// `None` when its devices are not local to one node.
    pub node: Option<Name>,
    pub driver: Name,
    pub pool: Name,
    pub generation: i64,
    pub devices: Vec<Arc<Device>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceTaintRule {
    pub name: Name,
    /// `None` for a rule that keeps pods off no device.
    pub selector: Option<DeviceTaintSelector>,
}

/// A part that is `None` matches every device.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct DeviceTaintSelector {
    driver: Option<Name>,
    pool: Option<Name>,
    device: Option<Name>,
}

impl DeviceTaintRule {
    fn taints(&self, id: &DeviceId) -> bool {
        self.selector.as_ref().is_some_and(|selector| {
            (selector.driver.as_ref()).is_none_or(|it| *it == id.driver)
                && (selector.pool.as_ref()).is_none_or(|it| *it == id.pool)
                && (selector.device.as_ref()).is_none_or(|it| *it == id.name)
        })
    }
}

/// The claims, classes and slices, indexed.
#[derive(Default)]
pub struct DeviceObjects {
    claims: HashMap<(Name, Name), Arc<ResourceClaim>>,
    classes: HashMap<Name, Arc<DeviceClass>>,
    classes_by_resource: HashMap<Name, Arc<DeviceClass>>,
    by_node: HashMap<Name, Vec<Arc<Device>>>,
    unmodelled: Vec<Arc<Device>>,
    remote: Vec<Arc<Device>>,
    allocated: HashSet<DeviceId>,
}

impl DeviceObjects {
    pub fn new(
        claims: Vec<Arc<ResourceClaim>>,
        mut classes: Vec<Arc<DeviceClass>>,
        slices: &[Arc<ResourceSlice>],
        taint_rules: &[Arc<DeviceTaintRule>],
    ) -> Self {
        let mut objects = Self::default();
        for slice in newest_generation(slices) {
            let is_unmodelled = |it: &&Arc<Device>| {
                it.is_shared_or_tainted
                    || slice.node.is_none()
                    || taint_rules.iter().any(|rule| rule.taints(&it.id))
            };
            (objects.unmodelled).extend(slice.devices.iter().filter(is_unmodelled).cloned());
            if let Some(node) = &slice.node {
                let devices = objects.by_node.entry(node.clone()).or_default();
                devices.extend_from_slice(&slice.devices);
            } else {
                objects.remote.extend_from_slice(&slice.devices);
            }
        }
        // Of the classes that name one resource, the newest backs it, and of those the first by name.
        classes.sort_by(|a, b| (a.created, &b.name).cmp(&(b.created, &a.name)));
        let backed = |it: &Arc<DeviceClass>| Some((it.extended_resource.clone()?, it.clone()));
        let allocations = claims.iter().filter_map(|it| it.allocation.as_ref());
        Self {
            allocated: allocations.flat_map(|it| &it.devices).cloned().collect(),
            classes_by_resource: classes.iter().filter_map(backed).collect(),
            classes: index_by(classes, |it| it.name.clone()),
            claims: index_by(claims, |it| (it.namespace.clone(), it.name.clone())),
            ..objects
        }
    }

    pub fn claim(&self, namespace: &Name, name: &Name) -> Option<&ResourceClaim> {
        Some(self.claims.get(&(namespace.clone(), name.clone()))?)
    }

    pub fn has_classes(&self) -> bool {
        !self.classes.is_empty()
    }

    pub fn class(&self, name: &str) -> Option<&DeviceClass> {
        Some(self.classes.get(name)?)
    }

    pub fn class_backing(&self, resource: &str) -> Option<&DeviceClass> {
        match resource.strip_prefix(IMPLICIT_RESOURCE_PREFIX) {
            Some(name) => self.class(name),
            None => Some(self.classes_by_resource.get(resource)?),
        }
    }

    pub fn on_node(&self, node: &str) -> &[Arc<Device>] {
        self.by_node.get(node).map_or(&[], |it| it)
    }

    pub fn is_allocated(&self, device: &DeviceId) -> bool {
        self.allocated.contains(device)
    }

    /// Whether a device that no node owns, such as one on the network, passes these selectors.
    pub fn has_remote_match(&self, selectors: &[&DeviceSelector]) -> bool {
        (self.remote.iter()).any(|device| selectors.iter().all(|it| it.matches(device)))
    }

    /// What the simulation leaves out for a request with these selectors.
    pub fn find_unmodelled(&self, selectors: &[&DeviceSelector]) -> Option<UnmodelledConstraint> {
        let is_selected = |device: &Arc<Device>| selectors.iter().all(|it| it.matches(device));
        if selectors.iter().any(|it| !it.is_complete()) {
            Some(UnmodelledConstraint::DeviceSelector)
        } else {
            (self.unmodelled.iter().any(is_selected)).then_some(UnmodelledConstraint::SharedDevice)
        }
    }
}

/// A driver replaces a pool's slices one by one, and only those of the newest generation count.
fn newest_generation(slices: &[Arc<ResourceSlice>]) -> impl Iterator<Item = &Arc<ResourceSlice>> {
    let mut newest: HashMap<_, i64> = HashMap::default();
    for slice in slices {
        let generation = newest.entry((&slice.driver, &slice.pool)).or_default();
        *generation = slice.generation.max(*generation);
    }
    (slices.iter()).filter(move |it| newest.get(&(&it.driver, &it.pool)) == Some(&it.generation))
}
