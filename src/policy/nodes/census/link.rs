//! Links groups to their Machines, and those to their nodes.

use std::{collections::HashMap, sync::Arc};

use crate::{
    model::{Name, Uid, node_group::Machine},
    policy::nodes::{Facts, Host},
};

/// A Machine, with its node if that is in this cluster.
pub struct Linked<'a> {
    pub machine: &'a Arc<Machine>,
    pub host: Option<&'a Host>,
}

/// A Machine belongs to the group that owns its set.
pub fn machines_by_group(facts: &Facts) -> HashMap<&Uid, Vec<Linked<'_>>> {
    let hosts = Hosts::new(&facts.hosts);
    let sets = facts.sets.iter();
    let owners: HashMap<_, _> =
        (sets.filter_map(|it| Some(((&it.namespace, &it.name), it.group.as_ref()?)))).collect();
    let mut machines: HashMap<&Uid, Vec<_>> = HashMap::new();
    for machine in &facts.machines {
        let set = machine.set.as_ref().map(|set| (&machine.namespace, set));
        if let Some(&group) = set.and_then(|it| owners.get(&it)) {
            let host = hosts.of(machine);
            machines
                .entry(group)
                .or_default()
                .push(Linked { machine, host });
        }
    }
    machines
}

/// Finds a Machine's node.
struct Hosts<'a> {
    by_name: HashMap<&'a Name, &'a Host>,
    by_provider_id: HashMap<&'a Name, &'a Host>,
}

impl<'a> Hosts<'a> {
    fn new(hosts: &'a [Host]) -> Self {
        let with_id = |host: &'a Host| Some((host.node.provider_id.as_ref()?, host));
        Self {
            by_name: hosts.iter().map(|it| (&it.node.name, it)).collect(),
            by_provider_id: hosts.iter().filter_map(with_id).collect(),
        }
    }

    /// Another cluster may have a node of the same name, so the ids decide where there are two.
    fn of(&self, machine: &Machine) -> Option<&'a Host> {
        let id = machine.provider_id.as_ref();
        let by_name = || {
            let host = self.by_name.get(machine.node.as_ref()?);
            host.filter(|it| id.is_none() || it.node.provider_id.is_none())
        };
        (id.and_then(|it| self.by_provider_id.get(it))
            .or_else(by_name))
        .copied()
    }
}
