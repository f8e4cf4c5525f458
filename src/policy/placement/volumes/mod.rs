//! The filters for volumes: their topology, binding, `ReadWriteOncePod`, drivers and attach limits.

mod claims;

use foldhash::{HashMap, HashSet};

use self::claims::VolumeSource;
pub use self::claims::{ResolvedClaim, resolve_claims};
use super::{FitError, NodeId, NodeInfo};
use crate::model::{
    Name, Node, Pod, Uid,
    placement::{
        AttachLimit, ClaimBinding, PersistentVolume, PersistentVolumeClaim, StorageClass,
        StorageObjects,
    },
};

/// Each label that limits a volume to zones or regions, with the label that has replaced it.
const ZONE_LABELS: [(&str, &str); 4] = [
    ("topology.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    (
        "topology.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
    (
        "failure-domain.beta.kubernetes.io/zone",
        "topology.kubernetes.io/zone",
    ),
    (
        "failure-domain.beta.kubernetes.io/region",
        "topology.kubernetes.io/region",
    ),
];

/// One pod's use of one claim.
#[derive(Clone, Copy)]
pub struct VolumeUse<'a> {
    claim: &'a PersistentVolumeClaim,
    driver: Option<&'a Name>,
    /// Set when this use binds the claim in the simulation.
    binding: Option<AssumedBinding<'a>>,
}

#[derive(Clone, Copy)]
struct AssumedBinding<'a> {
    node: NodeId,
    /// `None` for a volume that is yet to be provisioned.
    volume: Option<&'a PersistentVolume>,
}

/// The claims and volumes that the snapshot's pods use.
pub struct VolumeUsage<'a> {
    storage: &'a StorageObjects,
    users: HashMap<&'a Uid, u32>,
    assumed: HashMap<&'a Uid, AssumedBinding<'a>>,
    assumed_volumes: HashSet<&'a Name>,
    by_node: HashMap<NodeId, Vec<VolumeUse<'a>>>,
}

impl<'a> VolumeUsage<'a> {
    pub fn new(storage: &'a StorageObjects) -> Self {
        Self {
            storage,
            users: HashMap::default(),
            assumed: HashMap::default(),
            assumed_volumes: HashSet::default(),
            by_node: HashMap::default(),
        }
    }

    /// For a pod that is on a node already.
    pub fn uses_of(&self, pod: &Pod) -> Vec<VolumeUse<'a>> {
        let storage = self.storage;
        let references = pod.claims.iter().flat_map(|it| &it.volumes);
        let to_use = |claim: &'a PersistentVolumeClaim| VolumeUse {
            claim,
            driver: match bound_volume(claim).and_then(|it| storage.volume(it)) {
                Some(volume) => volume.driver.as_ref(),
                None => (storage.class(&claim.class)).and_then(|it| it.provisioner.as_ref()),
            },
            binding: None,
        };
        (references.filter_map(|it| storage.claim(&pod.namespace, &it.name)))
            .map(to_use)
            .collect()
    }

    pub fn add(&mut self, uses: &[VolumeUse<'a>], node: NodeId) {
        for it in uses {
            *self.users.entry(&it.claim.uid).or_default() += 1;
            self.by_node.entry(node).or_default().push(*it);
            if let Some(binding) = it.binding {
                self.assumed.insert(&it.claim.uid, binding);
                (self.assumed_volumes).extend(binding.volume.map(|it| &it.name));
            }
        }
    }

    /// A node's uses must be removed in the opposite order to that in which they were added.
    pub fn remove(&mut self, uses: &[VolumeUse<'a>], node: NodeId) {
        for it in uses {
            self.users
                .entry(&it.claim.uid)
                .and_modify(|users| *users -= 1);
            self.by_node.entry(node).or_default().pop();
            if let Some(binding) = it.binding {
                self.assumed.remove(&it.claim.uid);
                if let Some(volume) = binding.volume {
                    self.assumed_volumes.remove(&volume.name);
                }
            }
        }
    }

    /// Returns the uses that placing the pod on the node would add.
    pub fn check_fit(
        &self,
        claims: &[ResolvedClaim<'a>],
        id: NodeId,
        info: &NodeInfo,
    ) -> Result<Vec<VolumeUse<'a>>, FitError<'a>> {
        let mut uses = Vec::new();
        for resolved @ ResolvedClaim { claim, .. } in claims {
            if claim.access_modes.has_read_write_once_pod()
                && self.users.get(&claim.uid).is_some_and(|it| *it > 0)
            {
                return Err(FitError::VolumeInUse(&claim.name));
            }
            uses.push(VolumeUse {
                binding: self.bind(resolved, id, info, &uses)?,
                claim,
                driver: resolved.driver(),
            });
        }
        self.check_drivers_are_present(&uses, info)?;
        self.check_attach_limits(&uses, id, info)?;
        Ok(uses)
    }

    /// `None` for a claim that is bound already, or is assumed to be.
    fn bind(
        &self,
        &ResolvedClaim { claim, ref source }: &ResolvedClaim<'a>,
        id: NodeId,
        info: &NodeInfo,
        earlier: &[VolumeUse<'a>],
    ) -> Result<Option<AssumedBinding<'a>>, FitError<'a>> {
        let node = info.node();
        let reachable_if = |it: bool| {
            it.then_some(None)
                .ok_or(FitError::VolumeTopology(&claim.name))
        };
        let (class, candidates, selected_node) = match source {
            VolumeSource::Bound(volume) => return reachable_if(can_reach(node, volume)),
            VolumeSource::Delayed {
                class,
                candidates,
                selected_node,
            } => (class, candidates, selected_node),
        };
        match self.assumed.get(&claim.uid) {
            Some(AssumedBinding {
                volume: Some(it), ..
            }) => return reachable_if(can_reach(node, it)),
            // The topology of a volume is known only once it has been provisioned.
            Some(binding) => return reachable_if(binding.node == id),
            None => reachable_if(selected_node.is_none_or(|it| *it == node.name))?,
        };
        let is_free = |volume: &PersistentVolume| {
            let mut taken = earlier.iter().filter_map(|it| it.binding?.volume);
            !self.assumed_volumes.contains(&volume.name) && taken.all(|it| it.name != volume.name)
        };
        let volume = (candidates.iter().copied())
            .find(|it| selected_node.is_none() && it.node_affinity.matches(node) && is_free(it));
        if volume.is_none() {
            self.check_provisioning(claim, class, info)?;
        }
        Ok(Some(AssumedBinding { node: id, volume }))
    }

    fn check_provisioning(
        &self,
        claim: &'a PersistentVolumeClaim,
        class: &StorageClass,
        info: &NodeInfo,
    ) -> Result<(), FitError<'a>> {
        let (labels, allowed) = (&info.node().labels, &class.allowed_topologies);
        if class.provisioner.is_none()
            || !(allowed.is_empty() || allowed.iter().flatten().any(|it| it.matches(labels)))
        {
            return Err(FitError::NoVolume(&claim.name));
        }
        let Some(capacities) = self.storage.capacities(class) else {
            return Ok(());
        };
        let mut reported = (capacities.iter())
            .filter(|it| it.nodes.as_ref().is_some_and(|it| it.matches(labels)))
            .peekable();
        // A driver reports the capacity of a node's own disks only once that node exists.
        let is_unreported = info.expected_drivers().is_some() && reported.peek().is_none();
        (is_unreported || reported.any(|it| it.largest_volume >= Some(claim.size)))
            .then_some(())
            .ok_or(FitError::StorageCapacity(&claim.name))
    }

    fn check_drivers_are_present(
        &self,
        new: &[VolumeUse<'a>],
        info: &NodeInfo,
    ) -> Result<(), FitError<'a>> {
        let is_present = |driver: &Name| match info.expected_drivers() {
            Some(expected) => (expected.csi_drivers.as_ref()).is_none_or(|it| it.contains(driver)),
            None => self.storage.drivers_on(&info.node().name).contains(driver),
        };
        for driver in new.iter().filter_map(|it| it.driver) {
            if self.storage.is_required_on_node(driver) && !is_present(driver) {
                return Err(FitError::MissingCsiDriver(driver));
            }
        }
        Ok(())
    }

    fn check_attach_limits(
        &self,
        new: &[VolumeUse<'a>],
        id: NodeId,
        info: &NodeInfo,
    ) -> Result<(), FitError<'a>> {
        let name = &info.node().name;
        let limits = (info.expected_drivers())
            .map_or_else(|| self.storage.attach_limits(name), |it| &it.attach_limits);
        let present = self.by_node.get(&id).map_or(&[][..], |it| it);
        for AttachLimit { driver, volumes } in limits {
            let is_own = |it: &&VolumeUse<'_>| it.driver == Some(driver);
            let Some(driver) = new.iter().find(is_own).and_then(|it| it.driver) else {
                continue;
            };
            let in_use: HashMap<_, _> = (present.iter().filter(is_own))
                .map(|it| (&it.claim.uid, bound_volume(it.claim)))
                .collect();
            let is_new = |it: &&VolumeUse<'_>| !in_use.contains_key(&it.claim.uid);
            let added = new.iter().filter(is_own).filter(is_new).count();
            let unused = (self.storage.attachments(name).iter())
                .filter(|it| it.driver == *driver && it.volume.is_some())
                .filter(|attached| !in_use.values().any(|it| *it == attached.volume.as_ref()));
            if added > 0 && in_use.len() + unused.count() + added > *volumes as usize {
                return Err(FitError::AttachLimit(driver));
            }
        }
        Ok(())
    }
}

fn bound_volume(claim: &PersistentVolumeClaim) -> Option<&Name> {
    match &claim.binding {
        ClaimBinding::Bound(volume) => Some(volume),
        _ => None,
    }
}

/// A volume's zone labels hold several values joined by `__`, and do not apply to a node without any.
fn can_reach(node: &Node, volume: &PersistentVolume) -> bool {
    let allows = |(key, successor): &(&str, &str)| {
        volume.labels.get(key).is_none_or(|zones| {
            let own = node.labels.get(key).or(node.labels.get(successor));
            zones.split("__").any(|it| Some(it.trim()) == own)
        })
    };
    volume.node_affinity.matches(node)
        && (ZONE_LABELS.iter().all(allows)
            || ZONE_LABELS
                .iter()
                .all(|(key, _)| node.labels.get(key).is_none()))
}
