//! Orders nodes for the pods that have no room, or soon will have none.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{
    Action, Host, Memory, Plan, Remark, Stuck,
    census::{Census, Member, Pool, State},
    facts::{EXPENDABLE_BELOW, needs_room},
    ledger::Ledger,
    memory::{Doubt, FORGIVEN_AFTER},
    pack::{Offer, largest_first, pack},
    shelf::are_alike,
};
use crate::model::{Pod, Scheduling, Uid};

/// The scheduler tries a pod again within 10 s of a change that may help it.
const SCHEDULER_PATIENCE: Duration = Duration::from_secs(15);
/// For the order itself, and for a boot that is slower than those before it.
const BOOT_MARGIN: Duration = Duration::from_secs(30);
/// For a pod that a new node might not help. More than one, since other pods may take the room
/// that was ordered.
const ORDERS_IN_DOUBT: u32 = 3;
/// An Event has no room for more.
const REASONS_SHOWN: usize = 8;

#[derive(Default)]
pub struct Growth {
    pub orders: Vec<Action>,
    /// Whether pods wait for nodes that are ordered.
    pub is_awaited: bool,
    /// The groups that would be ordered from, were they not at their maximum.
    pub too_small: Vec<Uid>,
}

pub fn weigh(
    census: &Census<'_>,
    ledger: &mut Ledger,
    memory: &mut Memory,
    plan: &mut Plan,
) -> Growth {
    let (mut homeless, is_unsettled) = seat_unbound(census, ledger, memory, plan);
    homeless.extend(seat_doomed(census, ledger));
    largest_first(&mut homeless);

    let (pools, offers): (Vec<_>, Vec<_>) = (census.pools.iter())
        .filter_map(|pool| {
            let offer = Offer {
                template: pool.template.as_ref().filter(|_| pool.terms.is_some())?,
                upcoming: pool.upcoming,
                headroom: pool.headroom(),
            };
            Some((pool, offer))
        })
        .unzip();
    let packing = pack(&homeless, &offers);
    plan.waiting = homeless.len() - packing.left.len();
    plan.is_provisional |= is_unsettled;
    for alike in packing.left.chunk_by(|one, other| are_alike(one, other)) {
        let stuck = Stuck::NoGroup(reasons(&census.pools, &alike[0]).into());
        (plan.remarks).extend(
            alike
                .iter()
                .map(|it| Remark::Pod(it.clone(), stuck.clone())),
        );
    }

    let is_too_small = |(pool, offer): &(&&Pool<'_>, &Offer<'_>)| {
        pool.trouble.is_none() && packing.left.iter().any(|it| offer.template.fits(it))
    };
    let too_small = pools.iter().zip(&offers).filter(is_too_small);
    let orders = pools.iter().zip(packing.orders);
    let orders = orders.filter(|(_, order)| order.nodes > 0 && !is_unsettled);
    Growth {
        too_small: too_small.map(|(pool, _)| pool.group.uid.clone()).collect(),
        is_awaited: plan.waiting > 0,
        orders: orders
            .map(|(pool, order)| Action::Grow {
                group: pool.group.clone(),
                by: order.nodes,
                pods: order.pods,
            })
            .collect(),
    }
}

/// Returns the refused pods for which no node has room. Also says whether the scheduler has yet to
/// fill a new node: it will do that in its own way, and only then is it clear what is left.
fn seat_unbound(
    census: &Census<'_>,
    ledger: &mut Ledger,
    memory: &mut Memory,
    plan: &mut Plan,
) -> (Vec<Arc<Pod>>, bool) {
    let facts = census.facts;
    let in_state = |scheduling| {
        let pods = facts.unbound.iter();
        let pods = pods.filter(|it| it.scheduling == scheduling && needs_room(it));
        let mut pods: Vec<_> = pods.cloned().collect();
        largest_first(&mut pods);
        pods
    };
    let arrivals: HashMap<_, _> = (census.members())
        .filter_map(|(_, it)| Some((&it.host?.node.uid, it.arrived(memory)?)))
        .collect();
    let fitting = std::mem::take(&mut memory.fitting);
    let mut doubts = std::mem::take(&mut memory.doubts);
    doubts.retain(|_, it| facts.now < it.since + FORGIVEN_AFTER);

    let (mut homeless, mut is_unsettled) = (Vec::new(), false);
    for pod in in_state(Scheduling::Refused) {
        let since = fitting.get(&pod.uid).copied().unwrap_or(facts.now);
        let is_hopeless = facts.now >= since + SCHEDULER_PATIENCE;
        let new_doubt = (is_hopeless || pod.needs.unmodelled.is_some()).then_some(Doubt {
            since: facts.now,
            orders: 0,
        });
        let doubt = doubts.remove(&pod.uid).or(new_doubt);
        (memory.doubts).extend(doubt.map(|it| (pod.uid.clone(), it)));
        let seat = if is_hopeless {
            ledger.pencil_in(&pod)
        } else {
            ledger.promise(&pod)
        };
        // A node that the pod had no use for is not missed when it goes.
        let is_unmoved = is_hopeless && !memory.removals.is_empty();
        if seat.is_some() || is_unmoved {
            memory.fitting.insert(pod.uid.clone(), since);
        }
        match seat {
            Some(node) if is_hopeless => {
                let stuck = Stuck::Refused(node.name.clone(), pod.needs.unmodelled);
                plan.remarks.push(Remark::Pod(pod, stuck));
            }
            Some(node) => {
                let arrived = arrivals.get(&node.uid);
                is_unsettled |= arrived.is_some_and(|at| facts.now < *at + SCHEDULER_PATIENCE);
            }
            None if is_unmoved => {}
            None if doubt.is_some_and(|it| it.orders >= ORDERS_IN_DOUBT) => {
                plan.remarks.push(Remark::Pod(pod, Stuck::OrderedInVain));
            }
            None => homeless.push(pod),
        }
    }
    for pod in in_state(Scheduling::Queued) {
        ledger.promise(&pod);
    }
    (homeless, is_unsettled)
}

/// Returns the pods that a drain will displace within one boot time, and that have nowhere to go.
/// Room that exists is kept from earlier on, so that none is given back when an estimate changes.
fn seat_doomed(census: &Census<'_>, ledger: &mut Ledger) -> Vec<Arc<Pod>> {
    let facts = census.facts;
    let pools = census.pools.iter();
    let longest_boot = (pools.map(|it| it.provision_time).max()).unwrap_or_default();
    let boot = census.members().filter_map(boot_time).max();
    let is_within = |host: &Host, time| {
        let start = (host.node.terminates_at()).map(|it| census.rules.drain.starts_at(it));
        start.is_some_and(|it| it <= facts.time + time + BOOT_MARGIN)
    };
    let (mut due, mut others) = (Vec::new(), Vec::new());
    for host in facts.hosts.iter().filter(|it| is_within(it, longest_boot)) {
        let is_due = is_within(host, boot.unwrap_or(longest_boot));
        let pods = host.tenants(facts.time).filter(|it| it.owner.is_some());
        for pod in pods.filter(|it| it.needs.priority >= EXPENDABLE_BELOW) {
            // The replacement of a terminating pod may exist already, or only once that is gone.
            let list = if is_due && !pod.is_terminating() {
                &mut due
            } else {
                &mut others
            };
            list.push(pod.clone());
        }
    }
    largest_first(&mut due);
    due.retain(|pod| ledger.promise(pod).is_none());
    largest_first(&mut others);
    for pod in &others {
        ledger.promise(pod);
    }
    due
}

/// `None` also for a node that has turned Ready again since its boot.
fn boot_time((pool, member): (&Pool<'_>, &Member<'_>)) -> Option<Duration> {
    let ready = member.host?.node.readiness?.since;
    let time = ready.since(member.machine.created);
    (member.state == State::Up && time <= pool.provision_time).then_some(time)
}

fn reasons(pools: &[Pool<'_>], pod: &Pod) -> String {
    let reason = |pool: &Pool<'_>| {
        let name = &pool.group.name;
        let misfit = (pool.template.as_ref()).and_then(|it| it.check(pod).err());
        match (misfit, &pool.trouble) {
            (Some(misfit), _) => (true, format!("a node of {name} {misfit}")),
            (None, Some(trouble)) => (false, format!("{name} {trouble}")),
            (None, None) => (false, format!("{name} is at its maximum size")),
        }
    };
    let managed = pools.iter().filter(|it| it.group.terms != Ok(None));
    let mut reasons: Vec<_> = managed.map(reason).collect();
    // Those of groups that would do come first.
    reasons.sort_by_key(|(is_misfit, _)| *is_misfit);
    let shown = reasons
        .into_iter()
        .take(REASONS_SHOWN)
        .map(|(_, text)| text);
    (shown.reduce(|all, next| format!("{all}; {next}"))).unwrap_or_else(|| "there is none".into())
}
