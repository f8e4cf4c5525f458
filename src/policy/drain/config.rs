//! The flags of the drain controller.

use std::time::Duration;

use crate::model::{Name, WallTime};

/// What the operator has chosen.
#[derive(Clone, Debug)]
pub struct Rules {
    /// How long before its deadline a drain starts.
    pub lead: Duration,
    /// How many drains run at once, of those that have time to wait.
    pub turns: usize,
    /// The time that regular pods leave for system pods.
    pub system_grace: Duration,
    /// Namespaces and names of pods to leave alone.
    pub excluded: Vec<(Name, Name)>,
    /// Plimsoll's namespace, the only one in which its labels mean anything.
    pub home: Name,
}

impl Rules {
    /// From when a drain is due. It may still have to wait for its turn.
    pub fn starts_at(&self, deadline: WallTime) -> WallTime {
        deadline - self.lead
    }
}
