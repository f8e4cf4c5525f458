//! Picks the next nodes to remove.

use std::{collections::HashMap, sync::Arc};

use super::{Shrinkage, idle::Candidate};
use crate::{
    model::{Pod, Uid},
    policy::nodes::{
        Action, Remark,
        blockers::{self, Blocker, Hold},
        census::State,
    },
};

const REMOVALS_AT_ONCE: usize = 10;
/// A trial costs a search of all nodes for each pod. Those that failed go last next time.
const FAILED_TRIALS: usize = 50;

/// The nodes that were chosen so far.
#[derive(Default)]
struct Batch<'a> {
    by_group: HashMap<&'a Uid, u32>,
    nodes: usize,
    drains: usize,
    evictions: Vec<Arc<Pod>>,
}

impl Shrinkage<'_> {
    pub(super) fn choose(&mut self, mut candidates: Vec<Candidate<'_>>) {
        let (rules, memory) = (self.census.rules, &self.memory);
        let has_just_grown = memory
            .grew
            .is_some_and(|at| self.now < at + rules.delay_after_add);
        // What is being given back or cancelled comes first.
        if has_just_grown || !self.plan.actions.is_empty() {
            return;
        }
        candidates.sort_by_cached_key(|it| {
            let tried = (memory.idle.get(&it.host.node.uid)).and_then(|it| it.tried);
            (
                !self.movers(it.host).is_empty(),
                tried,
                it.idleness.requested,
            )
        });
        let (mut batch, mut failed_trials) = (Batch::default(), 0);
        for candidate in &candidates {
            let (node, pods) = (&candidate.host.node, self.movers(candidate.host));
            if batch.nodes == REMOVALS_AT_ONCE
                || (!pods.is_empty() && batch.drains == rules.drains_at_once)
                || failed_trials == FAILED_TRIALS
            {
                break;
            }
            if let Err(blocker) = self.try_to_remove(candidate, &pods, &batch) {
                if let (Blocker::Pod(_, Hold::NoRoom), Some(idle)) =
                    (&blocker, self.memory.idle.get_mut(&node.uid))
                {
                    idle.tried = Some(self.now);
                    failed_trials += 1;
                }
                self.plan.remarks.push(Remark::Node(node.clone(), blocker));
                continue;
            }
            *batch.by_group.entry(&candidate.pool.group.uid).or_default() += 1;
            batch.nodes += 1;
            batch.drains += usize::from(!pods.is_empty());
            batch.evictions.extend(pods);
            self.plan.actions.push(Action::Retire {
                node: node.clone(),
                group: candidate.pool.group.clone(),
                idleness: candidate.idleness,
            });
        }
    }

    fn try_to_remove(
        &mut self,
        Candidate { pool, host, .. }: &Candidate<'_>,
        pods: &[Arc<Pod>],
        batch: &Batch<'_>,
    ) -> Result<(), Blocker> {
        let (facts, rules) = (self.census.facts, self.census.rules);
        let losing = batch.by_group.get(&pool.group.uid).copied();
        self.check_group(pool, losing.unwrap_or(0))?;
        if !pool.is_settled || pool.unfilled + pool.count(State::Booting) > 0 {
            return Err(Blocker::GroupIsChanging);
        }
        blockers::check(host, facts, rules)?;
        blockers::check_budgets(pods, &batch.evictions, &facts.budgets)?;
        if self.ledger.counts_on(&host.node) {
            return Err(Blocker::Promised);
        }
        self.vacate(&host.node, pods.to_vec())
    }
}
