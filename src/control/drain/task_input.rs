//! What the task of one Node is told.

use std::sync::Arc;

use crate::{
    model::{ControllerMode, Node, NodeDrainState, WallTime},
    policy::drain::DrainStage,
};

#[derive(Clone)]
pub struct NodeTaskInput {
    pub node: Arc<Node>,
    pub stage: DrainStage,
    pub mode: ControllerMode,
}

/// The rest of a Node can change without disturbing its drain.
impl PartialEq for NodeTaskInput {
    fn eq(&self, other: &Self) -> bool {
        (self.drain_state(), self.stage, self.mode)
            == (other.drain_state(), other.stage, other.mode)
    }
}

impl NodeTaskInput {
    pub fn drain_state(&self) -> &NodeDrainState {
        self.node.drain_state()
    }

    /// When the stages must be decided again.
    pub fn stage_end(&self) -> Option<WallTime> {
        match self.stage {
            DrainStage::Scheduled { starts: at } | DrainStage::Waiting { until: at } => Some(at),
            DrainStage::Draining => self
                .drain_state()
                .deadline()
                .filter(|it| *it > WallTime::now()),
            DrainStage::Withdrawn | DrainStage::Unreadable | DrainStage::Drained => None,
        }
    }
}
