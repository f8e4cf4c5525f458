//! Removes the nodes that are not needed, and the Machines that never became nodes.

mod choose;
mod idle;
mod removal;

use std::{sync::Arc, time::Instant};

use super::{
    Action, Host, Memory, Plan,
    blockers::{Blocker, Hold},
    census::{Census, Pool, State, count},
    facts::needs_room,
    ledger::Ledger,
    up::Growth,
};
use crate::model::{
    Node, Pod,
    node_group::{Marker, TO_BE_DELETED},
};

/// Unready nodes are many when they are more than both of these.
const FEW_UNREADY: usize = 3;
const FEW_UNREADY_PERCENT: usize = 45;

struct Shrinkage<'a> {
    census: &'a Census<'a>,
    growth: &'a Growth,
    ledger: &'a mut Ledger,
    memory: &'a mut Memory,
    plan: &'a mut Plan,
    now: Instant,
    has_many_unready: bool,
}

/// Says whether it gives up a removal that was under way.
pub fn weigh(
    census: &Census<'_>,
    ledger: &mut Ledger,
    growth: &Growth,
    memory: &mut Memory,
    plan: &mut Plan,
) -> bool {
    let mut shrinkage = Shrinkage {
        now: census.facts.now,
        has_many_unready: has_many_unready(census),
        census,
        growth,
        ledger,
        memory,
        plan,
    };
    shrinkage.restore_stranded();
    let candidates = idle::candidates(census, shrinkage.memory, shrinkage.plan);
    if !shrinkage.memory.removals.is_empty() {
        return shrinkage.carry_on();
    }
    let failed = shrinkage.memory.failed_to_shrink;
    if failed.is_none_or(|at| shrinkage.now >= at + census.rules.delay_after_failure) {
        shrinkage.cancel_lost();
        shrinkage.choose(candidates);
    }
    false
}

/// Nodes that are still booting, or are leaving, are no sign of trouble.
fn has_many_unready(census: &Census<'_>) -> bool {
    let hosts = &census.facts.hosts;
    let excused = (census.members())
        .filter(|(_, it)| matches!(it.state, State::Booting | State::Leaving))
        .filter(|(_, it)| it.host.is_some_and(|host| !host.node.is_ready()));
    let unready = hosts.iter().filter(|it| !it.node.is_ready()).count();
    let unready = unready.saturating_sub(excused.count());
    unready > FEW_UNREADY && unready * 100 > hosts.len() * FEW_UNREADY_PERCENT
}

impl Shrinkage<'_> {
    /// Whether the group may lose one more node than it is `losing`.
    fn check_group(&self, pool: &Pool<'_>, losing: u32) -> Result<(), Blocker> {
        let terms = pool.terms.ok_or(Blocker::GroupLeftAlone)?;
        if self.has_many_unready {
            Err(Blocker::ManyUnready)
        } else if self.growth.is_awaited || self.growth.too_small.contains(&pool.group.uid) {
            Err(Blocker::PodsPending)
        } else if pool.count(State::Up).min(pool.group.replicas) <= terms.min + losing {
            Err(Blocker::AtMinimum)
        } else if let Some(machine) = pool.marked_by_another() {
            Err(Blocker::Marked(machine.clone()))
        } else {
            Ok(())
        }
    }

    /// The pods of a node that need room elsewhere.
    fn movers(&self, host: &Host) -> Vec<Arc<Pod>> {
        let pods = host.tenants(self.census.facts.time);
        pods.filter(|it| needs_room(it)).cloned().collect()
    }

    fn vacate(&mut self, node: &Node, pods: Vec<Arc<Pod>>) -> Result<(), Blocker> {
        (self.ledger.vacate(node, pods)).map_err(|pod| Blocker::Pod(pod, Hold::NoRoom))
    }

    fn restore_stranded(&mut self) {
        let members = self.census.members();
        for (pool, member) in members.filter(|(_, it)| it.state == State::Stranded) {
            let node = member.host.map(|it| it.node.clone());
            let is_marked = member.machine.marked_by == Some(Marker::Plimsoll);
            // In a group that is not Plimsoll's to resize, the taint is another autoscaler's.
            if pool.terms.is_none() && !is_marked {
                continue;
            }
            self.plan.actions.push(Action::Restore {
                node: node.filter(|it| it.has_taint(TO_BE_DELETED)),
                marked: is_marked.then(|| (pool.group.clone(), member.machine.clone())),
                reason: Blocker::Interrupted,
            });
        }
    }

    /// Takes back the part of an order that did not arrive, as far as the minimum allows.
    fn cancel_lost(&mut self) {
        if self.has_many_unready {
            return;
        }
        let can_shrink = |it: &&Pool<'_>| it.is_settled && it.marked_by_another().is_none();
        for pool in self.census.pools.iter().filter(can_shrink) {
            let (group, min) = (pool.group, pool.terms.map_or(u32::MAX, |it| it.min));
            let is_growing =
                |it: &Action| matches!(it, Action::Grow { group: it, .. } if it.uid == group.uid);
            let spare = (group.replicas - pool.unfilled).saturating_sub(min);
            let lost = pool.members.iter().filter(|it| it.state == State::Lost);
            let machines: Vec<_> =
                (lost.map(|it| it.machine.clone()).take(spare as usize)).collect();
            let to = (group.replicas - pool.unfilled - count(machines.iter())).max(min);
            if to < group.replicas && !self.growth.orders.iter().any(is_growing) {
                self.plan.actions.push(Action::Shrink {
                    group: group.clone(),
                    to,
                    machines,
                    nodes: Vec::new(),
                });
            }
        }
    }
}
