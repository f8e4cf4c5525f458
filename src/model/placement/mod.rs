//! The objects, other than nodes and pods, that the scheduler's filters read.

mod device;
mod device_selector;
mod devices;
mod index;
mod storage;

use std::sync::Arc;

use foldhash::HashMap;

pub use self::{
    device::{AttributeValue, Device, DeviceId},
    device_selector::DeviceSelector,
    devices::{
        ClaimAllocation, DeviceClass, DeviceObjects, DeviceRequest, DeviceTaintRule,
        DeviceTaintSelector, ResourceClaim, ResourceSlice,
    },
    storage::{
        AccessModes, AttachLimit, ClaimBinding, CsiDriver, CsiNode, PersistentVolume,
        PersistentVolumeClaim, StorageCapacity, StorageClass, StorageLists, StorageObjects,
        VolumeAttachment,
    },
};
use super::{Labels, Name};

/// Each part is either known, or holds the reason why it is not. A pod that depends on an unknown
/// part fits nowhere, so it neither gets a node nor is moved.
pub struct PlacementObjects {
    pub namespaces: Result<HashMap<Name, Labels>, Arc<str>>,
    pub storage: Result<StorageObjects, Arc<str>>,
    pub devices: Result<DeviceObjects, Arc<str>>,
}

impl Default for PlacementObjects {
    fn default() -> Self {
        Self {
            namespaces: Ok(HashMap::default()),
            storage: Ok(StorageObjects::default()),
            devices: Ok(DeviceObjects::default()),
        }
    }
}

/// What the CSI and DRA drivers report for one node.
#[derive(Clone, Debug, Default)]
pub struct NodeDrivers {
    /// `None` if it is not known which are there, as for a group that has never had a node.
    pub csi_drivers: Option<Vec<Name>>,
    pub attach_limits: Vec<AttachLimit>,
    pub devices: Vec<Arc<Device>>,
}

impl PlacementObjects {
    pub fn namespace_labels(&self, namespace: &str) -> Option<&Labels> {
        self.namespaces.as_ref().ok()?.get(namespace)
    }

    pub fn drivers_of(&self, node: &str) -> NodeDrivers {
        let (storage, devices) = (self.storage.as_ref(), self.devices.as_ref());
        NodeDrivers {
            csi_drivers: storage.ok().map(|it| it.drivers_on(node).to_vec()),
            attach_limits: storage.map_or(&[][..], |it| it.attach_limits(node)).into(),
            devices: devices.map_or(&[][..], |it| it.on_node(node)).into(),
        }
    }
}
