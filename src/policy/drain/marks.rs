//! Which marks a Node should have at each stage.

use super::Stage;
use crate::model::{DrainMarks, Fence, WallTime, Window};

/// `marks` itself when nothing needs writing.
pub fn marks_for(stage: Stage, marks: &DrainMarks, now: WallTime) -> DrainMarks {
    let mut next = marks.clone();
    // Whoever takes a fence down and puts it up again owns it.
    next.record.set.retain(|it| marks.fences.contains(it));
    match stage {
        Stage::Unreadable => return marks.clone(),
        Stage::Withdrawn => reset(&mut next, &Fence::ALL),
        // A drained node that gets a new notice stays closed while it waits.
        Stage::Waiting { .. } => reset(&mut next, &[]),
        Stage::Scheduled { .. } => reset(&mut next, &[Fence::Cordon, Fence::Label]),
        // Only at the start, so as not to fight a person who uncordons the node.
        Stage::Draining if marks.window().is_none() => {
            raise(&mut next, &Fence::ALL);
            next.drained = None;
            next.record.window = marks.deadline().map(|deadline| Window {
                started: now.whole_seconds(),
                deadline,
            });
        }
        Stage::Draining => {}
        Stage::Drained => next.drained = marks.notice.as_ref().map(|it| it.text.clone()),
    }
    if stage != Stage::Withdrawn {
        raise(&mut next, &[Fence::Taint]);
    }
    next
}

fn raise(marks: &mut DrainMarks, fences: &[Fence]) {
    for fence in fences {
        if marks.fences.insert(*fence) {
            marks.record.set.insert(*fence);
        }
    }
}

/// Forgets any drain, and takes down those of `fences` that it set.
fn reset(marks: &mut DrainMarks, fences: &[Fence]) {
    (marks.record.window, marks.drained) = (None, None);
    for fence in fences {
        if marks.record.set.remove(fence) {
            marks.fences.remove(fence);
        }
    }
}
