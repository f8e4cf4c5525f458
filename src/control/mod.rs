//! One thin loop for each controller: gather the facts, ask `policy`, write.

pub mod affinity;
pub mod autoscaler;
pub mod drain;
pub mod nodes;
pub mod proportional;
pub mod quota;
mod rescales;
mod supervisor;

use std::sync::Arc;

use self::rescales::Rescale;
pub use self::{rescales::Rescales, supervisor::supervise};
use crate::{
    cluster::{CallError, Index, Leadership, Switches, Writer},
    model::{Controller, Mode},
    store::Store,
};

/// What every controller works with.
#[derive(Clone)]
pub struct Context {
    pub index: Arc<Index>,
    pub store: Arc<Store>,
    pub writer: Writer,
    pub leadership: Leadership,
    pub switches: Switches,
    pub rescales: Rescales,
}

impl Context {
    /// Off on any replica but the leader, and while a watch is behind: after an outage the Lease
    /// can be back first. Ask again right before each write.
    fn mode(&self, controller: Controller) -> Mode {
        let is_fresh = self.switches.is_fresh() && self.index.is_fresh_for(controller);
        if self.leadership.is_held() && is_fresh {
            self.switches.mode(controller)
        } else {
            Mode::Off
        }
    }

    /// Whether the controller may write.
    fn is_on(&self, controller: Controller) -> bool {
        self.mode(controller) == Mode::On
    }

    /// Fails with a conflict, which callers answer by starting afresh, and do not report.
    fn ensure_on(&self, controller: Controller) -> Result<(), CallError> {
        (self.is_on(controller).then_some(())).ok_or(CallError::Conflict)
    }

    /// Ends once this replica leads and the controller is not off.
    async fn until_active(&self, controller: Controller) {
        self.until(|| self.mode(controller) != Mode::Off).await;
    }

    /// Asks again at each change of the lead or of a switch. Each renewal of the Lease is one,
    /// which is how it notices that a watch has caught up.
    async fn until(&self, holds: impl Fn() -> bool) {
        let (mut leadership, mut switches) = (self.leadership.clone(), self.switches.clone());
        while !holds() {
            tokio::select! {
                () = leadership.changed() => {}
                () = switches.changed() => {}
            }
        }
    }
}
