//! What to do next for each pod of a draining node.

use std::{sync::Arc, time::Duration};

use super::{
    Allowance, Rules, Tier,
    order::{is_newcomer, tier},
    surge::{can_detach, detached_from},
    timetable::{Timetable, as_grace},
};
use crate::model::{Pod, WallTime, Window};

/// A pod that is still there so long after its grace period has no kubelet to end it.
const OVERDUE: Duration = Duration::from_secs(30);
/// How far a termination may run over before it is shortened. Deletion times are rounded.
const OVERRUN: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(250);
/// The longest pause between two tries: shortly before a pod gives way, and long before.
const URGENT_RETRY: Duration = Duration::from_secs(1);
const CALM_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Take it out of its ReplicaSet, which then starts a replacement.
    Detach,
    AwaitReplacement,
    Evict(Allowance),
    /// Its eviction was refused, and waiting has run out.
    Delete(Allowance),
    /// It is terminating, with a longer grace period than this one.
    Shorten(Duration),
}

/// What this leader has tried for one pod. A new leader starts without it, and only asks again.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    pub standing: Standing,
    pub is_replaced: bool,
    /// The requests that were answered, and when the last one was.
    pub tries: u32,
    pub tried: WallTime,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Untouched,
    /// An eviction did not go through.
    Refused,
    /// Nor did a deletion.
    Undeletable,
    /// The API server has agreed to its end, which the watch may not show yet.
    Removed,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<(Arc<Pod>, Step)>,
    /// When the plan changes, if nothing else happens first.
    pub review: Option<WallTime>,
    pub is_over: bool,
}

/// A pod that the drain still has to see off.
struct Remaining<'a> {
    pod: &'a Arc<Pod>,
    tier: Tier,
    history: History,
}

impl Remaining<'_> {
    fn is_leaving(&self) -> bool {
        self.pod.is_terminating() || self.history.standing == Standing::Removed
    }
}

pub fn plan(
    pods: &[Arc<Pod>],
    history: impl Fn(&Pod) -> History,
    window: Window,
    rules: &Rules,
    now: WallTime,
) -> Plan {
    let timetable = Timetable::new(window, rules);
    let remaining: Vec<_> = (pods.iter())
        .filter(|pod| !has_stopped(pod, now) && !is_newcomer(pod, window.started))
        .filter_map(|pod| {
            Some(Remaining {
                pod,
                tier: tier(pod, rules)?,
                history: history(pod),
            })
        })
        .collect();
    // A tier waits for earlier ones to end. Once time is up, it waits only for them to be told.
    let is_open = Tier::ALL.map(|tier| {
        let mut earlier = remaining.iter().filter(|it| it.tier < tier);
        earlier.all(|it| {
            now >= timetable.opens_by(tier)
                && (it.is_leaving() || it.history.standing == Standing::Undeletable)
        })
    });

    let mut steps = Vec::new();
    let mut moments = vec![window.deadline];
    moments.extend(Tier::ALL.map(|tier| timetable.opens_by(tier)));
    for Remaining { pod, tier, history } in remaining.iter().filter(|it| is_open[it.tier as usize])
    {
        let allowance = timetable.allowance(pod, *tier);
        let retry = history.retries_at(allowance);
        moments.extend([retry, allowance.gives_way]);
        moments.extend(pod.deletion.as_ref().map(|it| it.at + OVERDUE));
        let step = step(pod, history, allowance, now)
            .filter(|step| now >= retry || *step == Step::AwaitReplacement);
        steps.extend(step.map(|step| (Arc::clone(pod), step)));
    }
    Plan {
        steps,
        review: moments.into_iter().filter(|it| *it > now).min(),
        is_over: (remaining.iter()).all(|it| now >= window.deadline && it.is_leaving()),
    }
}

/// Whether nothing of it runs any more, though a finalizer may keep the object.
fn has_stopped(pod: &Pod, now: WallTime) -> bool {
    pod.has_ended()
        || (pod.deletion.as_ref()).is_some_and(|it| it.grace.is_zero() || now >= it.at + OVERDUE)
}

fn step(pod: &Pod, history: &History, allowance: Allowance, now: WallTime) -> Option<Step> {
    if let Some(deletion) = &pod.deletion {
        // The API server counts a new grace period from the first deletion.
        let grace = as_grace(allowance.ends.since(deletion.at - deletion.grace));
        return (deletion.grace > grace + OVERRUN).then_some(Step::Shorten(grace));
    }
    let can_wait = now < allowance.gives_way;
    let can_serve = can_wait && pod.is_ready() && !history.is_replaced;
    Some(match history.standing {
        Standing::Removed => return None,
        _ if can_serve && detached_from(pod).is_some() => Step::AwaitReplacement,
        _ if can_serve && can_detach(pod, allowance, now) => Step::Detach,
        Standing::Refused | Standing::Undeletable if !can_wait => Step::Delete(allowance),
        _ => Step::Evict(allowance),
    })
}

impl History {
    /// Soon at first, since a budget's status is often only stale, and seldom while there is time.
    fn retries_at(&self, allowance: Allowance) -> WallTime {
        let Some(doublings) = self.tries.checked_sub(1) else {
            return WallTime::default();
        };
        let slowest = (allowance.gives_way.since(self.tried) / 10).clamp(URGENT_RETRY, CALM_RETRY);
        let retry = self.tried + (FIRST_RETRY * (1 << doublings.min(5))).min(slowest);
        match self.standing {
            Standing::Refused => retry.min(allowance.gives_way),
            _ => retry,
        }
    }
}
