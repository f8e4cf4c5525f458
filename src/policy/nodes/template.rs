//! Predicts what a group's next node will be like.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    NodeScalingInput, NodeWithPods, TaintConfig,
    taints::{FirstSeenTaints, declared_taints},
};
use crate::{
    model::{
        DaemonSet, Name, Node, Pod, Quantity, Resources, Taint, TaintEffect,
        keys::HOSTNAME_LABEL,
        node_group::{NodeGroup, NodeGroupOptions},
        placement::{AttachLimit, Device, DeviceId, NodeDrivers, PlacementObjects},
    },
    policy::placement::{NodeInfo, check_taints_and_affinity},
};

/// No real node can have this name, so it matches no pod that selects a node by name.
const TEMPLATE_NODE_NAME: &str = "(a new node)";
const DEFAULT_MAX_PODS: u32 = 110;
const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
/// A disk of unknown size is taken to be large enough, until the first node shows its size.
const UNKNOWN_DISK_BYTES: u64 = 1 << 50;
/// This is far above any node's devices, and bounds the memory that an annotation can take.
const MAX_DECLARED_DEVICES: usize = 1024;

/// A copy of one of a group's nodes, which is kept for when the group has scaled to zero.
pub struct TemplateSourceNode {
    group: Arc<NodeGroup>,
    node: Arc<Node>,
    pods: Vec<Arc<Pod>>,
    drivers: NodeDrivers,
    /// Whether a node was seen to join the group with the copy's taints.
    are_taints_confirmed: bool,
}

impl TemplateSourceNode {
    /// Copies the first of `members`, with only the taints that all of them have had from the start.
    pub(super) fn from_group_nodes(
        group: &Arc<NodeGroup>,
        members: &[&NodeWithPods],
        first_seen: &FirstSeenTaints,
        config: &TaintConfig,
        objects: &PlacementObjects,
    ) -> Option<Self> {
        let NodeWithPods { node, pods, .. } = members.first()?;
        let declared = declared_taints(group);
        let is_common = |taint: &&Taint| {
            let all_have = || members.iter().all(|it| it.node.taints.contains(taint));
            !config.is_transient(taint)
                && (declared.contains(taint) || (first_seen.all_had(taint) && all_have()))
        };
        let copy = node.renamed(TEMPLATE_NODE_NAME);
        let labels = (copy.labels.pairs().iter()).map(|(key, value)| (&**key, &**value));
        let labels = labels.filter(|(key, _)| *key != HOSTNAME_LABEL);
        let copy = Node {
            labels: labels
                .chain([(HOSTNAME_LABEL, TEMPLATE_NODE_NAME)])
                .collect(),
            taints: node.taints.iter().filter(is_common).cloned().collect(),
            ..copy
        };
        // A driver reports some time after the newest node has turned Ready.
        let drivers = || members.iter().map(|it| objects.drivers_of(&it.node.name));
        let is_node_pod = |pod: &&Arc<Pod>| pod.is_daemon_or_mirror() && !pod.is_terminating();
        Some(Self {
            group: group.clone(),
            node: copy.into(),
            pods: pods.iter().filter(is_node_pod).cloned().collect(),
            drivers: NodeDrivers {
                csi_drivers: (drivers().filter_map(|it| it.csi_drivers)).max_by_key(Vec::len),
                attach_limits: (drivers()
                    .map(|it| it.attach_limits)
                    .find(|it| !it.is_empty()))
                .unwrap_or_default(),
                devices: (drivers().map(|it| it.devices).find(|it| !it.is_empty()))
                    .unwrap_or_default(),
            },
            are_taints_confirmed: first_seen.has_seen_a_node_join(),
        })
    }

    /// For a group that has no Ready node left. A taint that may have been added by hand is dropped,
    /// since it would keep the group from ever growing again.
    pub fn without_unconfirmed_taints(mut self) -> Self {
        if !self.are_taints_confirmed {
            let declared = declared_taints(&self.group);
            let kept = self.node.taints.iter().filter(|it| declared.contains(it));
            let kept = kept.cloned().collect();
            Arc::make_mut(&mut self.node).taints = kept;
        }
        self
    }

    pub fn is_current_for(&self, group: &NodeGroup) -> bool {
        let (was, is) = (&*self.group, group);
        let declared = |it: &NodeGroupOptions| (it.capacity.clone(), it.labels.clone());
        (&was.template.id, &was.template.labels) == (&is.template.id, &is.template.labels)
            && was.options().map(declared) == is.options().map(declared)
            && declared_taints(was) == declared_taints(is)
    }
}

/// A new node that runs only DaemonSet and mirror pods. `None` when its capacity is unknown.
pub fn template_node_info(
    group: &NodeGroup,
    sample: Option<&TemplateSourceNode>,
    input: &NodeScalingInput,
    taints: &TaintConfig,
) -> Option<NodeInfo> {
    let (node, node_pods) = match sample {
        Some(sample) => (sample.node.clone(), &sample.pods[..]),
        None => (node_from_group_spec(group, taints)?.into(), &[][..]),
    };
    // A real pod is preferred to the template, since it includes what admission added.
    let pod_of = |set: &Arc<DaemonSet>| {
        let is_its = |pod: &&Arc<Pod>| {
            pod.namespace == set.namespace
                && pod.owner.as_ref().is_some_and(|it| it.name == set.name)
        };
        node_pods.iter().find(is_its).unwrap_or(&set.pod).clone()
    };
    let sets = input.daemon_sets.iter();
    let daemons = sets.filter(|it| check_taints_and_affinity(&node, &it.pod.constraints).is_ok());
    let mirrors = node_pods.iter().filter(|it| it.is_mirror).cloned();
    let drivers = sample.map(|it| it.drivers.clone()).unwrap_or_default();
    let info = NodeInfo::new(node.clone(), daemons.map(pod_of).chain(mirrors));
    Some(info.into_template(with_declared_drivers(drivers, group)))
}

/// The group's options fill in what its nodes have not shown.
fn with_declared_drivers(mut drivers: NodeDrivers, group: &NodeGroup) -> NodeDrivers {
    let Some(options) = group.options() else {
        return drivers;
    };
    if let Some(names) = &mut drivers.csi_drivers {
        names.extend(options.csi_drivers.iter().map(|(name, _)| name.clone()));
    }
    if drivers.attach_limits.is_empty() {
        let limit = |(driver, volumes): (Name, u32)| AttachLimit { driver, volumes };
        drivers.attach_limits = options.csi_drivers.iter().cloned().map(limit).collect();
    }
    if let (true, Some((driver, count))) = (drivers.devices.is_empty(), &options.dra_driver) {
        let device = Device {
            id: DeviceId {
                driver: driver.clone(),
                ..DeviceId::default()
            },
            ..Device::default()
        };
        let count = MAX_DECLARED_DEVICES.min(*count as usize);
        drivers.devices = std::iter::repeat_n(Arc::new(device), count).collect();
    }
    drivers
}

/// Whether a Ready node still differs from its group's others. `peer` is one of those.
pub fn is_node_initializing(
    node: &Node,
    group: &NodeGroup,
    peer: &Node,
    taints: &TaintConfig,
    objects: &PlacementObjects,
) -> bool {
    let declared = declared_taints(group);
    let is_unexpected = |taint: &Taint| {
        let is_of_its_kind = declared.contains(&taint) || peer.taints.contains(taint);
        taint.effect != TaintEffect::PreferNoSchedule
            && !taints.is_status(taint)
            && (taints.is_transient(taint) || !is_of_its_kind)
    };
    // A device plugin reports some time after the kubelet.
    let expected = group.options().map(|it| &it.capacity);
    let mut devices =
        (expected.into_iter().chain([&peer.allocatable])).flat_map(Resources::extended_names);
    // So does a DRA driver.
    let lacks_resource_slices = objects.devices.as_ref().is_ok_and(|it| {
        let is_declared = group.options().is_some_and(|it| it.dra_driver.is_some());
        (is_declared || !it.on_node(&peer.name).is_empty()) && it.on_node(&node.name).is_empty()
    });
    // And a CSI driver, which matters only if the scheduler waits for it.
    let lacks_csi_driver = objects.storage.as_ref().is_ok_and(|storage| {
        let listed = group.options().into_iter().flat_map(|it| &it.csi_drivers);
        let present = storage.drivers_on(&node.name);
        (listed.map(|(name, _)| name))
            .chain(storage.drivers_on(&peer.name))
            .any(|it| storage.is_required_on_node(it) && !present.contains(it))
    });
    node.is_cordoned
        || lacks_resource_slices
        || lacks_csi_driver
        || node.taints.iter().any(is_unexpected)
        || devices.any(|it| node.allocatable.scalar(it).0 == 0)
}

fn node_from_group_spec(group: &NodeGroup, config: &TaintConfig) -> Option<Node> {
    let (options, shape) = (group.options()?, &group.template);
    let mut allocatable = shape.capacity.overridden_by(&options.capacity);
    if allocatable.pods == 0 {
        allocatable.pods = DEFAULT_MAX_PODS;
    }
    if allocatable.scalar(EPHEMERAL_STORAGE).0 == 0 {
        allocatable.set(EPHEMERAL_STORAGE, Quantity::from_units(UNKNOWN_DISK_BYTES));
    }
    let mut labels = BTreeMap::from([
        (HOSTNAME_LABEL, TEMPLATE_NODE_NAME),
        ("kubernetes.io/os", shape.os.as_deref().unwrap_or("linux")),
        (
            "kubernetes.io/arch",
            shape.architecture.as_deref().unwrap_or("amd64"),
        ),
    ]);
    let declared = shape.labels.iter().chain(&options.labels);
    labels.extend(declared.map(|(key, value)| (&**key, &**value)));
    let taints = declared_taints(group).into_iter();
    (allocatable.cpu.0 > 0 && allocatable.memory.0 > 0).then(|| Node {
        name: TEMPLATE_NODE_NAME.into(),
        labels: labels.into_iter().collect(),
        allocatable,
        taints: taints
            .filter(|it| !config.is_transient(it))
            .cloned()
            .collect(),
        ..Node::default()
    })
}
