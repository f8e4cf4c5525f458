//! What a group's next node will be like.

use std::{collections::BTreeMap, sync::Arc};

use super::{Facts, Host};
use crate::{
    model::{
        DaemonSet, Effect, Node, Pod, Resources, Taint, marks,
        node_group::{MachineShape, NodeGroup, TO_BE_DELETED, Terms},
    },
    policy::placement::{Room, admits},
};

/// Matches no pod's choice of a node by name, since no node can be called that.
const NAME: &str = "(a new node)";
const HOSTNAME: &str = "kubernetes.io/hostname";
const DEFAULT_PODS: u32 = 110;

/// A copy of a member, which is kept for when the group is empty.
pub struct Sample {
    group: Arc<NodeGroup>,
    node: Arc<Node>,
    pods: Vec<Arc<Pod>>,
}

impl Sample {
    /// Of the first of `members`, with only those taints that the others have too.
    pub fn of(group: &Arc<NodeGroup>, members: &[&Host]) -> Option<Self> {
        let Host { node, pods, .. } = members.first()?;
        let declared = declared_taints(group);
        let is_common = |taint: &&Taint| {
            !is_passing(taint)
                && (declared.contains(taint)
                    || members.iter().all(|it| it.node.taints.contains(taint)))
        };
        let labels = node
            .labels
            .pairs()
            .iter()
            .map(|(key, value)| (&**key, &**value));
        let labels = labels.filter(|(key, _)| *key != HOSTNAME);
        let node = Node {
            name: NAME.into(),
            labels: labels.chain([(HOSTNAME, NAME)]).collect(),
            allocatable: node.allocatable.clone(),
            taints: node.taints.iter().filter(is_common).cloned().collect(),
            ..Node::default()
        };
        let resident = |pod: &&Arc<Pod>| pod.belongs_to_its_node() && !pod.is_terminating();
        Some(Self {
            group: group.clone(),
            node: node.into(),
            pods: pods.iter().filter(resident).cloned().collect(),
        })
    }

    pub fn still_describes(&self, group: &NodeGroup) -> bool {
        let (was, is) = (&*self.group, group);
        let declared = |it: &Terms| (it.capacity.clone(), it.labels.clone());
        (&was.infrastructure, &was.node_labels) == (&is.infrastructure, &is.node_labels)
            && was.terms().map(declared) == is.terms().map(declared)
            && declared_taints(was) == declared_taints(is)
    }
}

/// An empty node with the pod of each DaemonSet. `None` when nothing says how large one is.
pub fn template(group: &NodeGroup, sample: Option<&Sample>, facts: &Facts) -> Option<Room> {
    let (node, residents) = match sample {
        Some(sample) => (sample.node.clone(), &sample.pods[..]),
        None => (declared_node(group, facts)?.into(), &[][..]),
    };
    // A pod that exists has what admission added to it.
    let pod_of = |set: &Arc<DaemonSet>| {
        let is_its = |pod: &&Arc<Pod>| {
            pod.namespace == set.namespace
                && pod.owner.as_ref().is_some_and(|it| it.name == set.name)
        };
        residents.iter().find(is_its).unwrap_or(&set.pod).clone()
    };
    let sets = facts.daemon_sets.iter();
    let daemons = sets.filter(|it| admits(&node, &it.pod.needs).is_ok());
    let mirrors = residents.iter().filter(|it| it.is_mirror).cloned();
    Some(Room::new(node.clone(), daemons.map(pod_of).chain(mirrors)))
}

/// Whether a Ready node has yet to become what its group's nodes are. `elder` is one of those.
pub fn is_starting(node: &Node, group: &NodeGroup, elder: &Node) -> bool {
    let declared = declared_taints(group);
    let is_unexpected = |taint: &Taint| {
        let is_of_its_kind = declared.contains(&taint) || elder.taints.contains(taint);
        taint.effect != Effect::PreferNoSchedule && (is_passing(taint) || !is_of_its_kind)
    };
    // A device plugin reports some time after the kubelet.
    let promised = group.terms().map(|it| &it.capacity);
    let mut devices =
        (promised.into_iter().chain([&elder.allocatable])).flat_map(Resources::extended);
    node.is_cordoned
        || node.taints.iter().any(is_unexpected)
        || devices.any(|it| node.allocatable.other(it).0 == 0)
}

fn declared_node(group: &NodeGroup, facts: &Facts) -> Option<Node> {
    let (terms, unknown) = (group.terms()?, MachineShape::default());
    let shape = (group.infrastructure.as_ref()).and_then(|it| facts.shapes.get(it));
    let shape = shape.unwrap_or(&unknown);
    let mut allocatable = shape.capacity.overridden_by(&terms.capacity);
    if allocatable.pods == 0 {
        allocatable.pods = DEFAULT_PODS;
    }
    let mut labels = BTreeMap::from([
        (HOSTNAME, NAME),
        ("kubernetes.io/os", shape.os.as_deref().unwrap_or("linux")),
        (
            "kubernetes.io/arch",
            shape.architecture.as_deref().unwrap_or("amd64"),
        ),
    ]);
    let declared = group.node_labels.iter().chain(&terms.labels);
    labels.extend(declared.map(|(key, value)| (&**key, &**value)));
    let taints = declared_taints(group).into_iter();
    (allocatable.cpu.0 > 0 && allocatable.memory.0 > 0).then(|| Node {
        name: NAME.into(),
        labels: labels.into_iter().collect(),
        allocatable,
        taints: taints.filter(|it| !is_passing(it)).cloned().collect(),
        ..Node::default()
    })
}

fn declared_taints(group: &NodeGroup) -> Vec<&Taint> {
    let annotated = group.terms().map_or(&[][..], |it| &it.taints);
    let is_overridden = |old: &Taint| {
        (annotated.iter()).any(|new| (&new.key, new.effect) == (&old.key, old.effect))
    };
    let templated = group.node_taints.iter().filter(|it| !is_overridden(it));
    templated.chain(annotated).collect()
}

/// Whether the taint tells of one node's state, and not of its kind.
fn is_passing(Taint { key, .. }: &Taint) -> bool {
    let domain = key.split('/').next().unwrap_or_default();
    ["node.kubernetes.io", "node.cloudprovider.kubernetes.io"].contains(&domain)
        || domain.ends_with("-taint.cluster-autoscaler.kubernetes.io")
        || key.ends_with("/uninitialized")
        || key.ends_with("not-ready")
        || [TO_BE_DELETED, marks::TERMINATING].contains(&&**key)
}
