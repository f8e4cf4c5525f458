//! When each drain starts.

use std::time::Duration;

use super::Rules;
use crate::model::{DrainMarks, WallTime};

/// What a drain needs beyond its pods' grace periods: time for budgets and for surge.
const SLACK: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// There is no notice, and so nothing but marks to undo.
    Withdrawn,
    /// The deadline makes no sense. That is neither a notice nor its withdrawal.
    Unreadable,
    Scheduled {
        starts: WallTime,
    },
    /// It is due, and starts on its turn or at `until`, whichever is first.
    Waiting {
        until: WallTime,
    },
    Draining,
    Drained,
}

/// One Node with marks.
pub struct Case<'a> {
    pub marks: &'a DrainMarks,
    /// Whether it was given a turn that its marks may not show yet.
    pub has_turn: bool,
    /// The longest grace period among the pods that would leave.
    pub longest_grace: Duration,
}

/// The stage of each case. The earliest deadline has the next turn, then the first in `cases`.
pub fn stages(cases: &[Case<'_>], rules: &Rules, now: WallTime) -> Vec<Stage> {
    let mut stages: Vec<_> = cases.iter().map(|it| alone(it, rules, now)).collect();
    // A drain that outlasts its deadline is stuck, and must not hold up the others.
    let is_running = |(case, stage): &(&Case<'_>, &Stage)| {
        **stage == Stage::Draining && case.marks.deadline() > Some(now)
    };
    let running = cases.iter().zip(&stages).filter(is_running).count();
    let mut queue: Vec<_> = (cases.iter().zip(&mut stages))
        .filter(|(_, stage)| matches!(stage, Stage::Waiting { .. }))
        .collect();
    queue.sort_by_key(|(case, _)| case.marks.deadline());
    for (_, stage) in queue.into_iter().take(rules.turns.saturating_sub(running)) {
        *stage = Stage::Draining;
    }
    stages
}

fn alone(case: &Case<'_>, rules: &Rules, now: WallTime) -> Stage {
    let marks = case.marks;
    let Some(notice) = &marks.notice else {
        return Stage::Withdrawn;
    };
    let Some(deadline) = notice.deadline else {
        return Stage::Unreadable;
    };
    let starts = rules.starts_at(deadline);
    let needed = (rules.system_grace + SLACK).saturating_add(case.longest_grace);
    let until = deadline - needed;
    let is_under_way = case.has_turn || marks.is_under_way();
    if marks.is_drained() {
        Stage::Drained
    } else if now < starts && marks.window().is_none() {
        Stage::Scheduled { starts }
    } else if now < until && !is_under_way {
        Stage::Waiting { until }
    } else {
        Stage::Draining
    }
}

impl Stage {
    /// Of the stages that have a notice.
    pub const NAMES: [&str; 5] = ["unreadable", "scheduled", "waiting", "draining", "drained"];

    /// Whether the node's pods are about to go, or have gone.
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
