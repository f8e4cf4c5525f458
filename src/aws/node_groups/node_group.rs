//! From what AWS says about an Auto Scaling group to a node group. No I/O.

use super::{
    description::GroupDescription,
    ec2::InstanceType,
    eks::{ManagedGroup, ManagedGroupRef},
};
use crate::model::{
    Name, Quantity, Resources,
    node_group::{
        AsgDiscovery, InstanceTemplate, NODE_TEMPLATE_TAG_PREFIX, NodeGroup, NodeGroupOptions,
    },
};

const NVIDIA_GPU: &str = "nvidia.com/gpu";
const ZONE_LABELS: [&str; 2] = [
    "topology.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
];

pub struct GroupFacts<'a> {
    pub description: &'a GroupDescription,
    pub region: &'a str,
    /// The error says why it is not known.
    pub instance_type: Result<InstanceType, String>,
    pub managed: Option<ManagedGroup>,
}

impl GroupFacts<'_> {
    /// Without its instances and its launch failure.
    pub fn to_node_group(&self, discovery: &AsgDiscovery) -> NodeGroup {
        let group = self.description;
        let mut tags = group.tags();
        tags.extend(
            self.managed
                .iter()
                .filter_map(|it| it.tags.clone())
                .flatten(),
        );
        // As a declared resource, a new node's GPUs are waited for, and a tag can set them to 0.
        if let Some(it) = self
            .instance_type
            .as_ref()
            .ok()
            .filter(|it| it.nvidia_gpus > 0)
        {
            let key = format!("{NODE_TEMPLATE_TAG_PREFIX}resources/{NVIDIA_GPU}");
            tags.entry(key).or_insert(it.nvidia_gpus.to_string());
        }
        let (min, max) = discovery.bounds(&group.name, group.min_size, group.max_size);
        NodeGroup {
            kind: "AutoScalingGroup",
            name: group.name.as_str().into(),
            uid: group.arn.as_str().into(),
            replicas: group.desired_capacity,
            is_paused: group.status.as_ref().is_some_and(|it| !it.is_empty()),
            not_resizable_reason: group.not_resizable_reason().map(Name::from),
            options: NodeGroupOptions::from_tags(min, max, &tags),
            template: self.template(),
            ..NodeGroup::default()
        }
    }

    fn template(&self) -> InstanceTemplate {
        let group = self.description;
        let instance_type = self.instance_type.clone().unwrap_or_default();
        let mut capacity = Resources::default();
        capacity.set("cpu", Quantity::from_units(instance_type.cpus.into()));
        capacity.memory.0 = u64::from(instance_type.mebibytes) << 20;

        let zone = group.availability_zones.first().map(String::as_str);
        let managed_ref = ManagedGroupRef::from_tags(&group.tags());
        let labels = ZONE_LABELS.map(|it| (it, zone)).into_iter().chain([
            ("topology.kubernetes.io/region", Some(self.region)),
            (
                "node.kubernetes.io/instance-type",
                instance_type.name.as_deref(),
            ),
            (
                "eks.amazonaws.com/nodegroup",
                managed_ref.as_ref().map(|it| &*it.name),
            ),
        ]);
        let labels = labels.filter_map(|(key, value)| Some((key.into(), value?.into())));
        let why = self.instance_type.as_ref().err().map_or(
            "the CPU and memory of its instance type are unknown",
            |it| it,
        );
        let hint = format!(
            "needs the tags {NODE_TEMPLATE_TAG_PREFIX}resources/cpu and …/memory, since {why}"
        );
        let id = format!(
            "{:?} {:?}",
            group.launch_template(),
            group.instance_type_source()
        );
        InstanceTemplate {
            id: id.as_str().into(),
            capacity,
            os: self
                .managed
                .iter()
                .any(ManagedGroup::is_windows)
                .then(|| "windows".into()),
            architecture: instance_type.architecture.map(Name::from),
            labels: labels
                .chain(self.managed.iter().flat_map(ManagedGroup::labels))
                .collect(),
            taints: self.managed.iter().flat_map(ManagedGroup::taints).collect(),
            missing_capacity_hint: hint.as_str().into(),
        }
    }
}
