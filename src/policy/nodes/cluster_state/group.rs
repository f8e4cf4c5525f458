//! One node group with its Machines, and the phase of each.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    model::{
        Name,
        node_group::{DeleteRequester, Machine, NodeGroup, NodeGroupOptions},
        scaling::Replicas,
    },
    policy::{
        nodes::{NodeScalingHistory, NodeWithPods, history::BootOutcome, plan::ScaleUpBlocker},
        placement::NodeInfo,
    },
};

pub struct GroupState<'a> {
    pub group: &'a Arc<NodeGroup>,
    pub machines: Vec<MachineState<'a>>,
    /// `None` unless the group may be resized.
    pub options: Option<&'a NodeGroupOptions>,
    pub template: Option<NodeInfo>,
    pub blocker: Option<ScaleUpBlocker>,
    pub upcoming: Replicas,
    /// The number of requested Machines that were not even created within the provision time.
    pub never_created: Replicas,
    /// Whether lowering the size would delete exactly the Machines that Plimsoll annotates.
    pub is_stable: bool,
    pub provision_time: Duration,
}

impl GroupState<'_> {
    pub fn count_in_phase(&self, state: MachinePhase) -> Replicas {
        count_u32(self.machines.iter().filter(|it| it.phase == state))
    }

    /// Someone else has annotated it, so Cluster API would delete it in place of the drained one.
    pub fn machine_with_foreign_delete_annotation(&self) -> Option<&Name> {
        let is_marked = |it: &&MachineState<'_>| {
            it.machine.delete_requester == Some(DeleteRequester::Other)
                && !matches!(
                    it.phase,
                    MachinePhase::Deleting | MachinePhase::FailedToJoin
                )
        };
        self.machines
            .iter()
            .find(is_marked)
            .map(|it| &it.machine.name)
    }

    /// How many nodes may be added now.
    pub fn headroom(&self) -> Replicas {
        let options = self.options.filter(|_| self.blocker.is_none());
        options.map_or(0, |it| it.max.saturating_sub(self.group.replicas))
    }
}

pub struct MachineState<'a> {
    pub machine: &'a Arc<Machine>,
    pub node_info: Option<&'a NodeWithPods>,
    pub phase: MachinePhase,
}

impl MachineState<'_> {
    pub fn ready_at(&self, history: &NodeScalingHistory) -> Option<Instant> {
        match history.boots.get(&self.machine.uid)? {
            BootOutcome::ReadyAt(at) => Some(*at),
            BootOutcome::Pending | BootOutcome::Failed => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachinePhase {
    Booting,
    Ready,
    Unready,
    /// It has no node, and is not expected to get one.
    FailedToJoin,
    /// Its removal was begun, but this leader is not continuing it.
    RemovalInterrupted,
    /// Cluster API is deleting it, or is about to.
    Deleting,
}

pub fn count_u32(items: impl Iterator) -> Replicas {
    items.count().try_into().unwrap_or(Replicas::MAX)
}
