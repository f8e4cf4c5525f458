//! Takes a tainted node through its drain to the removal of its Machine, or gives it back.
//!
//! What allowed the removal to begin is checked again at every step.

use std::{collections::HashSet, sync::Arc, time::Duration};

use super::Shrinkage;
use crate::{
    model::{Node, Uid, node_group::TO_BE_DELETED},
    policy::nodes::{
        Action, Host,
        blockers::{self, Blocker},
        census::{Member, Pool, State, count},
    },
};

/// How long evicted pods may take to stop.
const TERMINATION_TIME: Duration = Duration::from_mins(10);
const EVICTION_RETRY: Duration = Duration::from_secs(2);

enum Progress {
    Draining,
    Drained,
}

impl Shrinkage<'_> {
    /// Says whether it gives up a removal.
    pub(super) fn carry_on(&mut self) -> bool {
        let (census, before) = (self.census, self.memory.removals.len());
        let mut seen = HashSet::new();
        for pool in &census.pools {
            self.carry_on_in(pool, &mut seen);
        }
        // Deleted by something else, or out of its group.
        for node in self.memory.retiring() {
            if !seen.contains(&node.uid) {
                let exists = census.facts.hosts.iter().any(|it| it.node.uid == node.uid);
                self.memory.end_removal(&node);
                if exists {
                    self.give_up(&node, Blocker::GroupLeftAlone);
                }
            }
        }
        self.plan.is_provisional = true;
        self.memory.removals.len() < before
    }

    /// A group's nodes go together: its size cannot be lowered again until they are gone.
    fn carry_on_in(&mut self, pool: &Pool<'_>, seen: &mut HashSet<Uid>) {
        let (mut machines, mut nodes, mut losing) = (Vec::new(), Vec::new(), 0);
        for member @ Member { host, state, .. } in &pool.members {
            let Some(host) = host.filter(|it| self.memory.removals.contains_key(&it.node.uid))
            else {
                continue;
            };
            seen.insert(host.node.uid.clone());
            if *state == State::Leaving {
                self.memory.end_removal(&host.node);
                continue;
            }
            match (self.check_group(pool, losing)).and_then(|()| self.step(host)) {
                Ok(Progress::Drained) => {
                    machines.push(member.machine.clone());
                    nodes.push((host.node.clone(), host.pods.clone()));
                }
                Ok(Progress::Draining) => {}
                Err(blocker) => {
                    self.give_up(&host.node, blocker);
                    continue;
                }
            }
            losing += 1;
        }
        let are_all_drained = losing > 0 && count(nodes.iter()) == losing;
        if are_all_drained && pool.is_settled && pool.unfilled == 0 {
            self.plan.actions.push(Action::Shrink {
                group: pool.group.clone(),
                to: pool.group.replicas - losing,
                machines,
                nodes,
            });
        }
    }

    fn step(&mut self, host: &Host) -> Result<Progress, Blocker> {
        let (facts, rules, node) = (self.census.facts, self.census.rules, &host.node);
        blockers::check(host, facts, rules)?;
        self.vacate(node, self.movers(host))?;
        let removal = (self.memory.removals.get_mut(&node.uid)).ok_or(Blocker::Interrupted)?;
        let start = removal.began + rules.delay_after_taint;
        let (stopping, running): (Vec<_>, Vec<_>) =
            (host.tenants(facts.time).cloned()).partition(|it| it.is_terminating());
        let (is_tainted, is_empty) = (
            node.has_taint(TO_BE_DELETED),
            stopping.is_empty() && running.is_empty(),
        );
        if self.now >= start + rules.eviction_time {
            if !is_tainted {
                return Err(Blocker::Interrupted);
            } else if !running.is_empty() {
                return Err(Blocker::TooSlow);
            } else if self.now >= start + rules.eviction_time + TERMINATION_TIME {
                return Err(if is_empty {
                    Blocker::GroupIsChanging
                } else {
                    Blocker::TooSlow
                });
            }
        }
        if self.now < start || !is_tainted {
            return Ok(Progress::Draining);
        }
        let is_due = (removal.last_evictions).is_none_or(|at| self.now >= at + EVICTION_RETRY);
        if is_due && !running.is_empty() {
            removal.last_evictions = Some(self.now);
            self.plan.actions.push(Action::Evict {
                node: node.clone(),
                pods: running,
            });
        }
        Ok(if is_empty {
            Progress::Drained
        } else {
            Progress::Draining
        })
    }

    fn give_up(&mut self, node: &Arc<Node>, reason: Blocker) {
        self.memory.end_removal(node);
        self.memory.failed_to_shrink = Some(self.now);
        self.plan.actions.push(Action::Restore {
            node: Some(node.clone()),
            marked: None,
            reason,
        });
    }
}
