//! What to do next for each pod of a draining node.

use std::{sync::Arc, time::Duration};

use super::{
    DrainConfig, EvictionTier, PodDeadlines,
    order::{eviction_tier, was_created_during_drain},
    schedule::{DrainSchedule, to_grace_period},
    surge::{can_detach, detached_template_hash},
};
use crate::model::{DrainWindow, Pod, WallTime};

/// A pod that still exists this long after its grace period has no kubelet to stop it.
const STUCK_TERMINATING_AFTER: Duration = Duration::from_secs(30);
/// A grace period is shortened only if it is too long by more than this. Deletion times are rounded.
const GRACE_TOLERANCE: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(250);
/// The longest pause between retries, when a pod's `force_at` is near and when it is far off.
const URGENT_RETRY: Duration = Duration::from_secs(1);
const RELAXED_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodDrainAction {
    /// Detach the pod from its ReplicaSet, which then starts a replacement.
    Detach,
    AwaitReplacement,
    Evict(PodDeadlines),
    /// The eviction was refused, and there is no time left to wait.
    Delete(PodDeadlines),
    /// The pod is terminating with a longer grace period, which is cut to this one.
    Shorten(Duration),
}

/// What this leader has tried for one pod. A new leader starts without it, and just tries again.
#[derive(Clone, Copy, Debug, Default)]
pub struct EvictionAttempts {
    pub status: EvictionStatus,
    pub is_replaced: bool,
    /// How many requests were answered, and when the last one was.
    pub count: u32,
    pub last_at: WallTime,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EvictionStatus {
    #[default]
    NotAttempted,
    /// The eviction was refused.
    Refused,
    DeleteRefused,
    /// The API server accepted the eviction or deletion, which the watch may not show yet.
    Removed,
}

#[derive(Debug, Default)]
pub struct DrainPlan {
    pub actions: Vec<(Arc<Pod>, PodDrainAction)>,
    /// When to plan again, if nothing changes before then.
    pub requeue_at: Option<WallTime>,
    pub is_complete: bool,
}

struct RemainingPod<'a> {
    pod: &'a Arc<Pod>,
    tier: EvictionTier,
    attempts: EvictionAttempts,
}

impl RemainingPod<'_> {
    fn is_terminating(&self) -> bool {
        self.pod.is_terminating() || self.attempts.status == EvictionStatus::Removed
    }
}

pub fn plan_drain(
    pods: &[Arc<Pod>],
    history: impl Fn(&Pod) -> EvictionAttempts,
    window: DrainWindow,
    config: &DrainConfig,
    now: WallTime,
) -> DrainPlan {
    let schedule = DrainSchedule::new(window, config);
    let remaining: Vec<_> = (pods.iter())
        .filter(|pod| !has_stopped(pod, now) && !was_created_during_drain(pod, window.started))
        .filter_map(|pod| {
            Some(RemainingPod {
                pod,
                tier: eviction_tier(pod, config)?,
                attempts: history(pod),
            })
        })
        .collect();
    // A tier waits for earlier tiers to stop. Once time is up, they need only be terminating.
    let is_open = EvictionTier::ALL.map(|tier| {
        let mut earlier = remaining.iter().filter(|it| it.tier < tier);
        earlier.all(|it| {
            now >= schedule.latest_tier_start(tier)
                && (it.is_terminating() || it.attempts.status == EvictionStatus::DeleteRefused)
        })
    });

    let mut steps = Vec::new();
    let mut times = vec![window.deadline];
    times.extend(EvictionTier::ALL.map(|tier| schedule.latest_tier_start(tier)));
    for RemainingPod {
        pod,
        tier,
        attempts: history,
    } in remaining.iter().filter(|it| is_open[it.tier as usize])
    {
        let deadlines = schedule.pod_deadlines(pod, *tier);
        let retry = history.next_retry_time(deadlines);
        times.extend([retry, deadlines.force_at]);
        times.extend(
            pod.deletion
                .as_ref()
                .map(|it| it.at + STUCK_TERMINATING_AFTER),
        );
        let step = next_pod_action(pod, history, deadlines, now)
            .filter(|step| now >= retry || *step == PodDrainAction::AwaitReplacement);
        steps.extend(step.map(|step| (Arc::clone(pod), step)));
    }
    DrainPlan {
        actions: steps,
        requeue_at: times.into_iter().filter(|it| *it > now).min(),
        is_complete: (remaining.iter()).all(|it| now >= window.deadline && it.is_terminating()),
    }
}

/// Whether none of the pod's containers runs any more, though a finalizer may keep the object.
fn has_stopped(pod: &Pod, now: WallTime) -> bool {
    pod.is_finished()
        || (pod.deletion.as_ref())
            .is_some_and(|it| it.grace.is_zero() || now >= it.at + STUCK_TERMINATING_AFTER)
}

fn next_pod_action(
    pod: &Pod,
    history: &EvictionAttempts,
    deadlines: PodDeadlines,
    now: WallTime,
) -> Option<PodDrainAction> {
    if let Some(deletion) = &pod.deletion {
        // The API server counts a new grace period from the first deletion.
        let grace = to_grace_period(deadlines.gone_by.since(deletion.at - deletion.grace));
        return (deletion.grace > grace + GRACE_TOLERANCE)
            .then_some(PodDrainAction::Shorten(grace));
    }
    let can_wait = now < deadlines.force_at;
    let can_serve = can_wait && pod.is_ready() && !history.is_replaced;
    Some(match history.status {
        EvictionStatus::Removed => return None,
        _ if can_serve && detached_template_hash(pod).is_some() => PodDrainAction::AwaitReplacement,
        _ if can_serve && can_detach(pod, deadlines, now) => PodDrainAction::Detach,
        EvictionStatus::Refused | EvictionStatus::DeleteRefused if !can_wait => {
            PodDrainAction::Delete(deadlines)
        }
        _ => PodDrainAction::Evict(deadlines),
    })
}

impl EvictionAttempts {
    /// The first retries are quick, since a PDB's status is often just stale. Later ones back off.
    fn next_retry_time(&self, deadlines: PodDeadlines) -> WallTime {
        let Some(doublings) = self.count.checked_sub(1) else {
            return WallTime::default();
        };
        let slowest =
            (deadlines.force_at.since(self.last_at) / 10).clamp(URGENT_RETRY, RELAXED_RETRY);
        let retry = self.last_at + (FIRST_RETRY * (1 << doublings.min(5))).min(slowest);
        match self.status {
            EvictionStatus::Refused => retry.min(deadlines.force_at),
            _ => retry,
        }
    }
}
