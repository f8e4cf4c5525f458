//! The taint, cordon, label and annotations that a Node should have at each stage of a drain.

use super::DrainStage;
use crate::model::{DrainWindow, NodeDrainState, NodeIsolationSetting, WallTime};

/// The result equals `current` when nothing needs to be written.
pub fn desired_drain_state(
    stage: DrainStage,
    current: &NodeDrainState,
    now: WallTime,
) -> NodeDrainState {
    let mut next = current.clone();
    // If someone removes an exclusion and sets it again, the drain no longer owns it.
    next.record.set.retain(|it| current.exclusions.contains(it));
    match stage {
        DrainStage::Unreadable => return current.clone(),
        DrainStage::Withdrawn => reset_drain(&mut next, &NodeIsolationSetting::ALL),
        // A drained node that gets a new notice stays cordoned while it waits.
        DrainStage::Waiting { .. } => reset_drain(&mut next, &[]),
        DrainStage::Scheduled { .. } => {
            reset_drain(
                &mut next,
                &[NodeIsolationSetting::Cordon, NodeIsolationSetting::Label],
            );
        }
        // They are set only at the start, so as not to fight a person who uncordons the node.
        DrainStage::Draining if current.active_window().is_none() => {
            add_isolation_settings(&mut next, &NodeIsolationSetting::ALL);
            next.drained = None;
            next.record.window = current.deadline().map(|deadline| DrainWindow {
                started: now.truncate_to_seconds(),
                deadline,
            });
        }
        DrainStage::Draining => {}
        DrainStage::Drained => next.drained = current.notice.as_ref().map(|it| it.text.clone()),
    }
    if stage != DrainStage::Withdrawn {
        add_isolation_settings(&mut next, &[NodeIsolationSetting::Taint]);
    }
    next
}

fn add_isolation_settings(state: &mut NodeDrainState, exclusions: &[NodeIsolationSetting]) {
    for exclusion in exclusions {
        if state.exclusions.insert(*exclusion) {
            state.record.set.insert(*exclusion);
        }
    }
}

/// Clears the drain's progress, and removes those of `exclusions` that the drain set.
fn reset_drain(state: &mut NodeDrainState, exclusions: &[NodeIsolationSetting]) {
    (state.record.window, state.drained) = (None, None);
    for exclusion in exclusions {
        if state.record.set.remove(exclusion) {
            state.exclusions.remove(exclusion);
        }
    }
}
