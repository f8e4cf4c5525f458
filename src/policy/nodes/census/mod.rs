//! Each group with its Machines and their nodes, and how they are doing.

mod link;
mod pool;
mod tally;

use std::sync::Arc;

pub use self::pool::{Member, Pool, State, count};
use self::{link::machines_by_group, tally::Tally};
use super::{Facts, Memory, Plan, Remark, Rules, Size, plan::Trouble};
use crate::model::node_group::NodeGroup;

pub struct Census<'a> {
    pub facts: &'a Facts,
    pub rules: &'a Rules,
    pub pools: Vec<Pool<'a>>,
}

impl<'a> Census<'a> {
    pub fn take(facts: &'a Facts, rules: &'a Rules, memory: &mut Memory) -> Self {
        let mut machines = machines_by_group(facts);
        let mut groups = std::mem::take(&mut memory.groups);
        let arrivals = std::mem::take(&mut memory.arrivals);
        let pool = |group: &'a Arc<NodeGroup>| {
            let mut own = groups.remove(&group.uid).unwrap_or_default();
            let machines = machines.remove(&group.uid).unwrap_or_default();
            let provision_time = group.terms().and_then(|it| it.provision_time);
            let tally = Tally {
                facts,
                group,
                arrivals: &arrivals,
                provision_time: provision_time.unwrap_or(rules.provision_time),
            };
            let pool = tally.pool(machines, &mut own, memory);
            memory.groups.insert(group.uid.clone(), own);
            pool
        };
        let pools = facts.groups.iter().map(pool).collect();
        Self {
            facts,
            rules,
            pools,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = (&Pool<'a>, &Member<'a>)> {
        (self.pools.iter()).flat_map(|pool| pool.members.iter().map(move |it| (pool, it)))
    }

    pub fn report(&self, plan: &mut Plan) {
        for pool in self.pools.iter().filter(|it| it.group.terms != Ok(None)) {
            let size = Size {
                ready: pool.count(State::Up),
                upcoming: pool.upcoming,
                unready: pool.count(State::Unready) + pool.count(State::Lost) + pool.unfilled,
                is_backed_off: matches!(pool.trouble, Some(Trouble::BackedOff(..))),
            };
            plan.sizes.push((pool.group.clone(), size));
            let trouble = pool.trouble.clone().filter(|it| *it != Trouble::Paused);
            (plan.remarks).extend(trouble.map(|it| Remark::Group(pool.group.clone(), it)));
        }
    }
}
