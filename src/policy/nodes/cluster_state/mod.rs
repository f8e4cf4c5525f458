//! The state of every node group, with its instances and their nodes.

mod builder;
mod group;
mod link;

use std::sync::Arc;

use foldhash::HashMap;

pub use self::group::{GroupState, InstancePhase, InstanceState, count_u32};
use self::{builder::GroupStateBuilder, link::NodeLookup};
use super::{
    BlockedScaling, GroupNodeCounts, NodeScalingConfig, NodeScalingHistory, NodeScalingInput,
    NodeScalingPlan, plan::ScaleUpBlocker,
};
use crate::model::{Node, Uid, node_group::NodeGroup};

pub struct ClusterState<'a> {
    pub input: &'a NodeScalingInput,
    pub config: &'a NodeScalingConfig,
    pub groups: Vec<GroupState<'a>>,
    /// For each node of a group, the group's place in `groups` and the phase of its instance.
    members: HashMap<&'a Uid, (usize, InstancePhase)>,
}

impl<'a> ClusterState<'a> {
    pub fn build(
        input: &'a NodeScalingInput,
        config: &'a NodeScalingConfig,
        history: &mut NodeScalingHistory,
    ) -> Self {
        let nodes = NodeLookup::new(&input.node_infos);
        let mut histories = std::mem::take(&mut history.groups);
        let boots = std::mem::take(&mut history.boots);
        let group_state = |group: &'a Arc<NodeGroup>| {
            let mut own = histories.remove(&group.uid).unwrap_or_default();
            let instances = nodes.link_instances(group);
            let provision_time = group.options().and_then(|it| it.provision_time);
            let builder = GroupStateBuilder {
                input,
                config,
                group,
                boots: &boots,
                provision_time: provision_time.unwrap_or(config.provision_time),
            };
            let group_state = builder.build(instances, &mut own, history);
            history.groups.insert(group.uid.clone(), own);
            group_state
        };
        let groups: Vec<_> = input.groups.iter().map(group_state).collect();
        let members = groups.iter().enumerate().flat_map(|(at, group_state)| {
            let instances = group_state.instances.iter();
            instances.filter_map(move |it| Some((&it.node_info?.node.uid, (at, it.phase))))
        });
        Self {
            input,
            config,
            members: members.collect(),
            groups,
        }
    }

    pub fn group_and_phase_of(&self, node: &Node) -> Option<(&GroupState<'a>, InstancePhase)> {
        let &(at, phase) = self.members.get(&node.uid)?;
        Some((&self.groups[at], phase))
    }

    pub fn instances(&self) -> impl Iterator<Item = (&GroupState<'a>, &InstanceState<'a>)> {
        (self.groups.iter()).flat_map(|group_state| {
            group_state
                .instances
                .iter()
                .map(move |it| (group_state, it))
        })
    }

    pub fn report_group_status(&self, plan: &mut NodeScalingPlan) {
        for group_state in self.groups.iter().filter(|it| it.group.options != Ok(None)) {
            let size = GroupNodeCounts {
                ready: group_state.count_in_phase(InstancePhase::Ready),
                upcoming: group_state.upcoming,
                unready: group_state.count_in_phase(InstancePhase::Unready)
                    + group_state.count_in_phase(InstancePhase::FailedToJoin)
                    + group_state.never_created,
                is_backed_off: matches!(group_state.blocker, Some(ScaleUpBlocker::BackedOff(..))),
            };
            plan.sizes.push((group_state.group.clone(), size));
            let blocker = group_state
                .blocker
                .clone()
                .filter(|it| *it != ScaleUpBlocker::Paused);
            (plan.blocked)
                .extend(blocker.map(|it| BlockedScaling::Group(group_state.group.clone(), it)));
        }
    }
}
