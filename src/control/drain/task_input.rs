//! What the task of one Node is told.

use std::sync::Arc;

use crate::{
    model::{DrainMarks, Mode, Node, WallTime},
    policy::drain::Stage,
};

#[derive(Clone)]
pub struct NodeTaskInput {
    pub node: Arc<Node>,
    pub stage: Stage,
    pub mode: Mode,
}

/// The rest of a Node can change without disturbing its drain.
impl PartialEq for NodeTaskInput {
    fn eq(&self, other: &Self) -> bool {
        (self.drain_state(), self.stage, self.mode)
            == (other.drain_state(), other.stage, other.mode)
    }
}

impl NodeTaskInput {
    pub fn drain_state(&self) -> &DrainMarks {
        self.node.drain_marks()
    }

    /// When the stages must be decided again.
    pub fn stage_end(&self) -> Option<WallTime> {
        match self.stage {
            Stage::Scheduled { starts: at } | Stage::Waiting { until: at } => Some(at),
            Stage::Draining => self
                .drain_state()
                .deadline()
                .filter(|it| *it > WallTime::now()),
            Stage::Withdrawn | Stage::Unreadable | Stage::Drained => None,
        }
    }
}
