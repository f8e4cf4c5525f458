//! When each drain starts.

use std::time::Duration;

use super::DrainConfig;
use crate::model::{NodeDrainState, WallTime};

/// The time that a drain needs beyond its pods' grace periods.
const PDB_AND_SURGE_TIME: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainStage {
    /// There is no notice, so whatever an earlier drain set is undone.
    Withdrawn,
    /// The deadline cannot be parsed. That counts neither as a notice nor as its withdrawal.
    Unreadable,
    Scheduled {
        starts: WallTime,
    },
    /// The drain is due, and starts when it gets a slot or at `until`, whichever is first.
    Waiting {
        until: WallTime,
    },
    Draining,
    Drained,
}

/// A Node that has drain annotations.
pub struct DrainCandidate<'a> {
    pub state: &'a NodeDrainState,
    /// Whether it was given a slot, which its annotations may not show yet.
    pub has_slot: bool,
    /// The longest grace period among the pods that would be evicted.
    pub longest_grace: Duration,
}

/// A free slot goes to the earliest deadline, and on a tie to the first in `candidates`.
pub fn assign_stages(
    candidates: &[DrainCandidate<'_>],
    config: &DrainConfig,
    now: WallTime,
) -> Vec<DrainStage> {
    let mut stages: Vec<_> = candidates
        .iter()
        .map(|it| stage_before_queueing(it, config, now))
        .collect();
    // A drain that outlasts its deadline is stuck, and must not hold up the others.
    let is_running = |(candidate, stage): &(&DrainCandidate<'_>, &DrainStage)| {
        **stage == DrainStage::Draining && candidate.state.deadline() > Some(now)
    };
    let running = candidates.iter().zip(&stages).filter(is_running).count();
    let mut queue: Vec<_> = (candidates.iter().zip(&mut stages))
        .filter(|(_, stage)| matches!(stage, DrainStage::Waiting { .. }))
        .collect();
    queue.sort_by_key(|(candidate, _)| candidate.state.deadline());
    for (_, stage) in queue
        .into_iter()
        .take(config.max_concurrent.saturating_sub(running))
    {
        *stage = DrainStage::Draining;
    }
    stages
}

fn stage_before_queueing(
    candidate: &DrainCandidate<'_>,
    config: &DrainConfig,
    now: WallTime,
) -> DrainStage {
    let state = candidate.state;
    let Some(notice) = &state.notice else {
        return DrainStage::Withdrawn;
    };
    let Some(deadline) = notice.deadline else {
        return DrainStage::Unreadable;
    };
    let starts = config.drain_start_time(deadline);
    let needed = (config.system_grace + PDB_AND_SURGE_TIME).saturating_add(candidate.longest_grace);
    let until = deadline - needed;
    let is_under_way = candidate.has_slot || state.is_in_progress();
    if state.is_drained() {
        DrainStage::Drained
    } else if now < starts && state.active_window().is_none() {
        DrainStage::Scheduled { starts }
    } else if now < until && !is_under_way {
        DrainStage::Waiting { until }
    } else {
        DrainStage::Draining
    }
}

impl DrainStage {
    /// The names of the stages that have a notice.
    pub const NAMES: [&str; 5] = ["unreadable", "scheduled", "waiting", "draining", "drained"];

    /// Whether the node's pods are about to be evicted, or have been.
    pub fn is_due(self) -> bool {
        matches!(self, Self::Waiting { .. } | Self::Draining | Self::Drained)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Withdrawn => "withdrawn",
            Self::Unreadable => "unreadable",
            Self::Scheduled { .. } => "scheduled",
            Self::Waiting { .. } => "waiting",
            Self::Draining => "draining",
            Self::Drained => "drained",
        }
    }
}
