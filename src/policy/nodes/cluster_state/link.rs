//! Links groups to their Machines, and those to their nodes.

use std::{collections::HashMap, sync::Arc};

use crate::{
    model::{Name, Uid, node_group::Machine},
    policy::nodes::{NodeScalingInput, NodeWithPods},
};

/// A Machine, with its node if that is in this cluster.
pub struct MachineWithNode<'a> {
    pub machine: &'a Arc<Machine>,
    pub node_info: Option<&'a NodeWithPods>,
}

/// A Machine belongs to the group that owns its `MachineSet`.
pub fn machines_by_group(input: &NodeScalingInput) -> HashMap<&Uid, Vec<MachineWithNode<'_>>> {
    let node_infos = NodeLookup::new(&input.node_infos);
    let sets = input.machine_sets.iter();
    let owners: HashMap<_, _> =
        (sets.filter_map(|it| Some(((&it.namespace, &it.name), it.group.as_ref()?)))).collect();
    let mut machines: HashMap<&Uid, Vec<_>> = HashMap::new();
    for machine in &input.machines {
        let set = machine
            .owner_set
            .as_ref()
            .map(|set| (&machine.namespace, set));
        if let Some(&group) = set.and_then(|it| owners.get(&it)) {
            let node_info = node_infos.find_for_machine(machine);
            machines
                .entry(group)
                .or_default()
                .push(MachineWithNode { machine, node_info });
        }
    }
    machines
}

struct NodeLookup<'a> {
    by_name: HashMap<&'a Name, &'a NodeWithPods>,
    by_provider_id: HashMap<&'a Name, &'a NodeWithPods>,
}

impl<'a> NodeLookup<'a> {
    fn new(node_infos: &'a [NodeWithPods]) -> Self {
        let with_id =
            |node_info: &'a NodeWithPods| Some((node_info.node.provider_id.as_ref()?, node_info));
        Self {
            by_name: node_infos.iter().map(|it| (&it.node.name, it)).collect(),
            by_provider_id: node_infos.iter().filter_map(with_id).collect(),
        }
    }

    /// Another cluster may have a node of the same name, so the provider IDs decide if both are set.
    fn find_for_machine(&self, machine: &Machine) -> Option<&'a NodeWithPods> {
        let id = machine.provider_id.as_ref();
        let by_name = || {
            let node_info = self.by_name.get(machine.node.as_ref()?);
            node_info.filter(|it| id.is_none() || it.node.provider_id.is_none())
        };
        (id.and_then(|it| self.by_provider_id.get(it))
            .or_else(by_name))
        .copied()
    }
}
