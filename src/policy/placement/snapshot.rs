//! The nodes and pods of a cluster, to which a simulation adds others and takes them back.

use std::sync::{Arc, LazyLock};

use super::{
    FitError, NodeId, NodeInfo, PreFilterError, check_taints_and_affinity,
    devices::{DeviceUsage, DeviceUse, PodDevices},
    ids::{DomainId, KeyId},
    pod_index::LabelSetId,
    topology::{CountedPod, PodTopology, Topology},
    volumes::{ResolvedClaim, VolumeUsage, VolumeUse, resolve_claims},
};
use crate::model::{
    Pod, Resources, UnmodelledConstraint,
    placement::{DeviceObjects, PlacementObjects, StorageObjects},
};

/// These stand in for objects that are not known. A pod that needs the real ones fails `pre_filter`.
static NO_STORAGE: LazyLock<StorageObjects> = LazyLock::new(StorageObjects::default);
static NO_DEVICES: LazyLock<DeviceObjects> = LazyLock::new(DeviceObjects::default);

pub struct ClusterSnapshot<'a> {
    objects: &'a PlacementObjects,
    /// By `NodeId`.
    nodes: Vec<SnapshotNode<'a>>,
    topology: Topology<'a>,
    volumes: VolumeUsage<'a>,
    devices: DeviceUsage<'a>,
    undo_log: Vec<UndoEntry>,
    first_of_run: Option<FilteredPod>,
    run: RunId,
}

struct SnapshotNode<'a> {
    info: NodeInfo,
    /// There is one for each of `info`'s pods.
    usage: Vec<PodUsage<'a>>,
}

/// What a pod takes beyond its own node's resources and ports.
struct PodUsage<'a> {
    counted: CountedPod,
    /// Most pods have no claim.
    claims: Option<Box<ClaimUsage<'a>>>,
}

struct ClaimUsage<'a> {
    volumes: Vec<VolumeUse<'a>>,
    devices: DeviceUse<'a>,
}

enum UndoEntry {
    AddedNode,
    RemovedNode(NodeId),
    PlacedPod {
        node: NodeId,
        free_before: Resources,
    },
}

/// Names an unbroken series of searches and placements for pods that the filters treat alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RunId(u64);

/// Enough of a `PreFilterState` to compare it with a later one.
struct FilteredPod {
    pod: Arc<Pod>,
    labels: LabelSetId,
}

/// A state that the snapshot can be rolled back to.
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

/// What was worked out once for a pod. It stays valid while the snapshot changes, and serves for
/// equivalent pods too.
pub struct PreFilterState<'a> {
    pod: Arc<Pod>,
    topology: PodTopology,
    volumes: Vec<ResolvedClaim<'a>>,
    devices: PodDevices<'a>,
}

impl PreFilterState<'_> {
    pub fn pod(&self) -> &Arc<Pod> {
        &self.pod
    }

    /// With such a constraint, the scheduler may refuse a node that passes here.
    pub fn unmodelled(&self) -> Option<UnmodelledConstraint> {
        self.pod.constraints.unmodelled.or(self.devices.unmodelled)
    }

    pub fn needs_devices(&self) -> bool {
        !self.devices.is_empty()
    }
}

impl<'a> ClusterSnapshot<'a> {
    pub fn new(objects: &'a PlacementObjects) -> Self {
        Self {
            objects,
            nodes: Vec::new(),
            topology: Topology::new(objects),
            volumes: VolumeUsage::new(objects.storage.as_ref().unwrap_or(&NO_STORAGE)),
            devices: DeviceUsage::new(objects.devices.as_ref().unwrap_or(&NO_DEVICES)),
            undo_log: Vec::new(),
            first_of_run: None,
            run: RunId(0),
        }
    }

    pub fn node(&self, id: NodeId) -> &NodeInfo {
        &self.nodes[id.0].info
    }

    pub fn add_node(&mut self, info: NodeInfo) -> NodeId {
        let usage = info.pods.iter().map(|pod| PodUsage {
            counted: self.topology.counted_pod(pod),
            claims: pod.claims.is_some().then(|| {
                Box::new(ClaimUsage {
                    volumes: self.volumes.uses_of(pod),
                    devices: DeviceUse::default(),
                })
            }),
        });
        let (usage, id) = (usage.collect(), NodeId(self.nodes.len()));
        self.nodes.push(SnapshotNode { info, usage });
        self.register_node(id);
        self.undo_log.push(UndoEntry::AddedNode);
        id
    }

    /// Adds a copy of a template, under a name that no other node has or can have.
    pub fn add_node_from_template(&mut self, template: &NodeInfo) -> NodeId {
        self.add_node(template.renamed(&format!("(new node {})", self.nodes.len())))
    }

    /// Its id must not be used afterwards, unless the removal is rolled back.
    pub fn remove_node(&mut self, id: NodeId) {
        self.unregister_node(id);
        self.undo_log.push(UndoEntry::RemovedNode(id));
    }

    /// For a pod that has a node, this is about the pod that would replace it. The pod itself should
    /// then not be in the snapshot.
    pub fn pre_filter(&mut self, pod: &Arc<Pod>) -> Result<PreFilterState<'a>, PreFilterError> {
        let (objects, constraints) = (self.objects, &pod.constraints);
        let unknown = |cause: &Arc<str>| PreFilterError::Unknown(cause.clone());
        let mut terms = constraints
            .affinity
            .iter()
            .chain(&constraints.anti_affinity);
        if terms.any(|it| it.pods.needs_namespace_labels()) {
            objects.namespaces.as_ref().map_err(unknown)?;
        }
        let claims = pod.claims.as_deref();
        let volumes = match &objects.storage {
            Ok(storage) => resolve_claims(pod, storage)?,
            Err(_) if claims.is_none_or(|it| it.volumes.is_empty()) => Vec::new(),
            Err(cause) => return Err(unknown(cause)),
        };
        let devices = match &objects.devices {
            Ok(devices) => PodDevices::resolve(pod, devices)?,
            Err(_) if claims.is_none_or(|it| it.devices.is_empty()) => PodDevices::default(),
            Err(cause) => return Err(unknown(cause)),
        };
        Ok(PreFilterState {
            pod: pod.clone(),
            topology: self.topology.pre_filter(pod),
            volumes,
            devices,
        })
    }

    /// Like the scheduler, this does not ask whether the node is Ready: its taints say that.
    pub fn check_fit<'s>(
        &'s self,
        pod: &'s PreFilterState<'a>,
        id: NodeId,
    ) -> Result<(), FitError<'s>> {
        self.check_node_alone(pod, id)?;
        self.topology.check_fit(&pod.topology, id)
    }

    /// The same without the filters that look at other nodes' pods: spread and pod affinity.
    pub fn check_node_alone<'s>(
        &'s self,
        pod: &'s PreFilterState<'a>,
        id: NodeId,
    ) -> Result<(), FitError<'s>> {
        let (info, constraints) = (self.node(id), &*pod.pod.constraints);
        check_taints_and_affinity(info.node(), constraints)?;
        if let Some(feature) = (constraints.node_feature).filter(|it| info.node().lacks_feature(it))
        {
            return Err(FitError::MissingFeature(feature));
        }
        let is_from_devices = |resource: &str| pod.devices.provides(resource, info.node());
        if let Some(resource) =
            (constraints.requests).first_insufficient(info.free(), is_from_devices)
        {
            return Err(FitError::Insufficient(resource));
        }
        info.check_host_ports(&constraints.host_ports)?;
        if !pod.volumes.is_empty() {
            self.volumes.check_fit(&pod.volumes, id, info)?;
        }
        if !pod.devices.is_empty() {
            self.devices.check_fit(&pod.devices, id, info)?;
        }
        Ok(())
    }

    /// A pod that does not fit the node takes only its requests and ports.
    pub fn place_pod(&mut self, pod: &PreFilterState<'a>, id: NodeId) {
        self.join_or_begin_run(pod);
        let node = &mut self.nodes[id.0];
        let claims = || ClaimUsage {
            volumes: (self.volumes.check_fit(&pod.volumes, id, &node.info)).unwrap_or_default(),
            devices: (self.devices.check_fit(&pod.devices, id, &node.info)).unwrap_or_default(),
        };
        let has_claims = !(pod.volumes.is_empty() && pod.devices.is_empty());
        let usage = PodUsage {
            counted: pod.topology.counted.clone(),
            claims: has_claims.then(|| Box::new(claims())),
        };
        self.undo_log.push(UndoEntry::PlacedPod {
            node: id,
            free_before: node.info.free.clone(),
        });
        node.info.free.subtract(&pod.pod.constraints.requests);
        node.info.pods.push(pod.pod.clone());
        node.usage.push(usage);
        let last = node.usage.len() - 1;
        self.register_pod(id, last);
    }

    /// Whether the pod may go to any domain, because no pod that its affinity asks for exists.
    pub fn is_affinity_waived(&self, pod: &PreFilterState<'a>) -> bool {
        self.topology.is_affinity_waived(&pod.topology)
    }

    /// The pods of a `StatefulSet` or an indexed Job differ in labels that no constraint selects.
    fn are_filtered_alike(&self, one: &FilteredPod, other: &PreFilterState<'a>) -> bool {
        let (pod, others) = (&one.pod, &other.pod);
        Arc::ptr_eq(pod, others)
            || (pod.claims.is_none()
                && others.claims.is_none()
                && (&pod.namespace, &pod.constraints) == (&others.namespace, &others.constraints)
                && self
                    .topology
                    .are_selected_alike(one.labels, other.topology.counted.labels))
    }

    pub(super) fn join_or_begin_run(&mut self, pod: &PreFilterState<'a>) -> RunId {
        if !(self.first_of_run.as_ref()).is_some_and(|it| self.are_filtered_alike(it, pod)) {
            self.first_of_run = Some(FilteredPod {
                pod: pod.pod.clone(),
                labels: pod.topology.counted.labels,
            });
            self.run = RunId(self.run.0 + 1);
        }
        self.run
    }

    pub(super) fn global_minimums(&self, pod: &PreFilterState<'a>) -> impl Iterator<Item = u32> {
        self.topology.global_minimums(&pod.topology)
    }

    pub(super) fn domain_of(&self, key: KeyId, node: NodeId) -> Option<DomainId> {
        self.topology.domain_of(key, node)
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.undo_log.len())
    }

    pub fn roll_back(&mut self, to: Checkpoint) {
        while self.undo_log.len() > to.0
            && let Some(entry) = self.undo_log.pop()
        {
            match entry {
                UndoEntry::AddedNode => {
                    self.unregister_node(NodeId(self.nodes.len() - 1));
                    self.nodes.pop();
                }
                UndoEntry::RemovedNode(id) => self.register_node(id),
                UndoEntry::PlacedPod {
                    node: id,
                    free_before,
                } => {
                    self.unregister_pod(id, self.nodes[id.0].usage.len() - 1);
                    let node = &mut self.nodes[id.0];
                    node.usage.pop();
                    node.info.pods.pop();
                    node.info.free = free_before;
                }
            }
        }
    }

    fn register_node(&mut self, id: NodeId) {
        self.topology.add_node(id, self.nodes[id.0].info.node());
        for at in 0..self.nodes[id.0].usage.len() {
            self.register_pod(id, at);
        }
    }

    fn unregister_node(&mut self, id: NodeId) {
        for at in (0..self.nodes[id.0].usage.len()).rev() {
            self.unregister_pod(id, at);
        }
        self.topology.remove_node(id);
    }

    fn register_pod(&mut self, id: NodeId, at: usize) {
        let usage = &self.nodes[id.0].usage[at];
        self.topology.add_pod(&usage.counted, id);
        if let Some(claims) = &usage.claims {
            self.volumes.add(&claims.volumes, id);
            self.devices.add(&claims.devices, id);
        }
    }

    fn unregister_pod(&mut self, id: NodeId, at: usize) {
        let usage = &self.nodes[id.0].usage[at];
        self.topology.remove_pod(&usage.counted, id);
        if let Some(claims) = &usage.claims {
            self.volumes.remove(&claims.volumes, id);
            self.devices.remove(&claims.devices, id);
        }
    }
}
