//! The cached fields of claims, volumes and the objects of CSI drivers.

use std::sync::Arc;

use foldhash::HashMap;

use super::index::{group_by, index_by};
use crate::model::{Labels, Name, Quantity, RequiredNodeAffinity, Selector, Uid};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PersistentVolumeClaim {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub controller: Option<Uid>,
    pub binding: ClaimBinding,
    pub is_deleting: bool,
    /// Empty for a claim without a class.
    pub class: Name,
    pub size: Quantity,
    pub access_modes: AccessModes,
    pub is_block: bool,
    pub volume_selector: Selector,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimBinding {
    Unbound,
    /// The scheduler has chosen this node, and the volume is being provisioned for it.
    SelectedNode(Name),
    /// It names a volume, but the binding is not complete.
    InProgress,
    Bound(Name),
    Lost,
}

/// A set of access modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessModes(u8);

impl AccessModes {
    const NAMES: [&str; 4] = [
        "ReadWriteOncePod",
        "ReadWriteOnce",
        "ReadOnlyMany",
        "ReadWriteMany",
    ];

    pub fn from_names(names: &[String]) -> Self {
        let place = |name: &String| Self::NAMES.iter().position(|it| it == name);
        Self((names.iter().filter_map(place)).fold(0, |bits, at| bits | 1 << at))
    }

    pub fn has_read_write_once_pod(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PersistentVolume {
    pub name: Name,
    pub labels: Labels,
    pub class: Name,
    pub size: Quantity,
    pub access_modes: AccessModes,
    pub is_block: bool,
    /// Whether its phase is `Available`, and it is not being deleted.
    pub is_available: bool,
    /// The namespace and name of the claim that it is bound to, or reserved for.
    pub claim: Option<(Name, Name)>,
    pub node_affinity: RequiredNodeAffinity,
    /// The CSI driver that attaches it, which for an in-tree volume is the one it was migrated to.
    pub driver: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageClass {
    pub name: Name,
    /// `None` for `kubernetes.io/no-provisioner`.
    pub provisioner: Option<Name>,
    pub waits_for_first_consumer: bool,
    /// A node must match one of these, if there are any. `None` matches no node.
    pub allowed_topologies: Vec<Option<Selector>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CsiDriver {
    pub name: Name,
    pub reports_capacity: bool,
    /// From `preventPodSchedulingIfMissing`.
    pub is_required_on_node: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CsiNode {
    pub name: Name,
    pub drivers: Vec<Name>,
    pub attach_limits: Vec<AttachLimit>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttachLimit {
    pub driver: Name,
    pub volumes: u32,
}

/// A `CSIStorageCapacity`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageCapacity {
    pub namespace: Name,
    pub name: Name,
    pub class: Name,
    /// `None` selects no node.
    pub nodes: Option<Selector>,
    pub largest_volume: Option<Quantity>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeAttachment {
    pub name: Name,
    pub node: Name,
    pub driver: Name,
    pub volume: Option<Name>,
}

#[derive(Default)]
pub struct StorageLists {
    pub claims: Vec<Arc<PersistentVolumeClaim>>,
    pub volumes: Vec<Arc<PersistentVolume>>,
    pub classes: Vec<Arc<StorageClass>>,
    pub drivers: Vec<Arc<CsiDriver>>,
    pub nodes: Vec<Arc<CsiNode>>,
    pub capacities: Vec<Arc<StorageCapacity>>,
    pub attachments: Vec<Arc<VolumeAttachment>>,
}

/// The same objects, indexed.
#[derive(Default)]
pub struct StorageObjects {
    claims: HashMap<(Name, Name), Arc<PersistentVolumeClaim>>,
    volumes: HashMap<Name, Arc<PersistentVolume>>,
    available_by_class: HashMap<Name, Vec<Arc<PersistentVolume>>>,
    classes: HashMap<Name, Arc<StorageClass>>,
    drivers: HashMap<Name, Arc<CsiDriver>>,
    nodes: HashMap<Name, Arc<CsiNode>>,
    capacities_by_class: HashMap<Name, Vec<Arc<StorageCapacity>>>,
    attachments_by_node: HashMap<Name, Vec<Arc<VolumeAttachment>>>,
}

impl From<StorageLists> for StorageObjects {
    fn from(lists: StorageLists) -> Self {
        let available = lists.volumes.iter().filter(|it| it.is_available);
        let mut available: Vec<_> = available.cloned().collect();
        available.sort_by_key(|it| it.size);
        Self {
            claims: index_by(lists.claims, |it| (it.namespace.clone(), it.name.clone())),
            volumes: index_by(lists.volumes, |it| it.name.clone()),
            available_by_class: group_by(available, |it| it.class.clone()),
            classes: index_by(lists.classes, |it| it.name.clone()),
            drivers: index_by(lists.drivers, |it| it.name.clone()),
            nodes: index_by(lists.nodes, |it| it.name.clone()),
            capacities_by_class: group_by(lists.capacities, |it| it.class.clone()),
            attachments_by_node: group_by(lists.attachments, |it| it.node.clone()),
        }
    }
}

impl StorageObjects {
    pub fn claim(&self, namespace: &Name, name: &Name) -> Option<&PersistentVolumeClaim> {
        Some(self.claims.get(&(namespace.clone(), name.clone()))?)
    }

    pub fn volume(&self, name: &str) -> Option<&PersistentVolume> {
        Some(self.volumes.get(name)?)
    }

    pub fn class(&self, name: &str) -> Option<&StorageClass> {
        Some(self.classes.get(name)?)
    }

    /// The smallest come first.
    pub fn available_volumes(&self, class: &str) -> &[Arc<PersistentVolume>] {
        self.available_by_class.get(class).map_or(&[], |it| it)
    }

    /// `None` unless the class's driver reports its capacity.
    pub fn capacities(&self, class: &StorageClass) -> Option<&[Arc<StorageCapacity>]> {
        let driver = self.drivers.get(class.provisioner.as_ref()?)?;
        let reported = self.capacities_by_class.get(&class.name);
        (driver.reports_capacity).then(|| reported.map_or(&[][..], |it| it))
    }

    /// Whether a pod with a volume of this driver can run only where the driver has registered.
    pub fn is_required_on_node(&self, driver: &str) -> bool {
        (self.drivers.get(driver)).is_some_and(|it| it.is_required_on_node)
    }

    pub fn drivers_on(&self, node: &str) -> &[Name] {
        self.nodes.get(node).map_or(&[], |it| &it.drivers)
    }

    pub fn attach_limits(&self, node: &str) -> &[AttachLimit] {
        self.nodes.get(node).map_or(&[], |it| &it.attach_limits)
    }

    pub fn attachments(&self, node: &str) -> &[Arc<VolumeAttachment>] {
        self.attachments_by_node.get(node).map_or(&[], |it| it)
    }
}
