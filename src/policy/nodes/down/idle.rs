//! Which nodes have been under the threshold for long enough.

use crate::{
    model::{Resources, node_group::Share},
    policy::nodes::{
        Host, Memory, Plan, Remark,
        blockers::Blocker,
        census::{Census, Pool, State},
        facts::EXPENDABLE_BELOW,
        memory::Idle,
        plan::Idleness,
    },
};

pub struct Candidate<'a> {
    pub pool: &'a Pool<'a>,
    pub host: &'a Host,
    pub idleness: Idleness,
}

/// Also winds the timers. A moment without a sample starts one anew.
pub fn candidates<'a>(
    census: &'a Census<'a>,
    memory: &mut Memory,
    plan: &mut Plan,
) -> Vec<Candidate<'a>> {
    let (rules, now) = (census.rules, census.facts.now);
    let before = std::mem::take(&mut memory.idle);
    let mut candidates = Vec::new();
    for (pool, member) in census.members() {
        let (Some(terms), Some(host), State::Up, true) =
            (pool.terms, member.host, member.state, rules.may_shrink)
        else {
            continue;
        };
        let (node, all) = (&host.node, &host.node.allocatable);
        let threshold = terms.threshold.unwrap_or(rules.threshold);
        let pods = (host.pods.iter()).filter(|it| it.needs.priority >= EXPENDABLE_BELOW);
        let requests: Resources = pods.map(|it| &it.needs.requests).sum();
        let is_gpu = |name: &&str| name.ends_with("/gpu") || Some(*name) == terms.gpu.as_deref();
        let (requested, limit) = match all.extended().find(is_gpu) {
            Some(gpu) => (
                Share::of(requests.other(gpu), all.other(gpu)),
                terms.gpu_threshold.unwrap_or(rules.gpu_threshold),
            ),
            None => (all.share_of(requests.cpu, requests.memory), threshold),
        };
        if requested > limit {
            continue;
        }
        let used = match host.usage.map(|it| all.share_of(it.cpu, it.memory)) {
            Some(used) if used <= threshold => Ok(used),
            Some(_) => Err(Blocker::InUse(threshold)),
            None => Err(Blocker::NoUsage),
        };
        let before = before.get(&node.uid);
        let idle = Idle {
            by_requests: before.map_or(now, |it| it.by_requests),
            by_both: (used.is_ok()).then(|| before.and_then(|it| it.by_both).unwrap_or(now)),
            tried: before.and_then(|it| it.tried),
        };
        memory.idle.insert(node.uid.clone(), idle);
        let time = terms.unneeded_time.unwrap_or(rules.unneeded_time);
        match (used, idle.by_both) {
            (Ok(used), Some(since)) if now >= since + time => {
                let idleness = Idleness {
                    requested,
                    used,
                    time,
                };
                candidates.push(Candidate {
                    pool,
                    host,
                    idleness,
                });
            }
            (Err(blocker), _) if now >= idle.by_requests + time => {
                plan.remarks.push(Remark::Node(node.clone(), blocker));
            }
            _ => {}
        }
    }
    candidates
}
