//! Whether one controller may run: from the Lease, its mode, and the watches that it reads.

use std::mem::discriminant;

use futures::future::select_all;

use super::{lease::Leadership, modes::ControllerModes};
use crate::{
    cluster::{
        client::error::RequestError,
        watch::{StaleWatch, WatchStatus},
    },
    model::{Controller, ControllerMode},
};

/// Why a controller does not run.
#[derive(Clone, Debug)]
pub enum Suspension {
    NotLeader,
    SwitchedOff,
    /// It pauses, and keeps its history. After an outage, the Lease can be back before the watches.
    StaleWatch(StaleWatch),
}

#[derive(Clone)]
pub struct ControllerGate {
    pub controller: Controller,
    pub leadership: Leadership,
    modes: ControllerModes,
    watches: Vec<WatchStatus>,
}

impl ControllerGate {
    pub fn new(controller: Controller, leadership: Leadership, modes: ControllerModes) -> Self {
        let watches = vec![modes.status.clone()];
        Self {
            controller,
            leadership,
            modes,
            watches,
        }
    }

    /// Adds the watches on which decisions rest. What the controller reads again before a write, or
    /// makes the write conditional on, need not be among them. Each is started once those before it
    /// are current, on the leader.
    #[must_use]
    pub fn with_required_watches<'a>(
        mut self,
        watches: impl IntoIterator<Item = &'a WatchStatus>,
    ) -> Self {
        self.watches.extend(watches.into_iter().cloned());
        self
    }

    /// Never `Ok(Mode::Off)`. Ask again right before each write.
    pub fn mode(&self) -> Result<ControllerMode, Suspension> {
        let mode = self.modes.mode(self.controller);
        if !self.leadership.is_held() {
            return Err(Suspension::NotLeader);
        }
        if mode == ControllerMode::Off && self.modes.status.has_listed() {
            return Err(Suspension::SwitchedOff);
        }
        let current = self
            .watches
            .iter()
            .try_for_each(WatchStatus::ensure_current);
        current.map(|()| mode).map_err(Suspension::StaleWatch)
    }

    pub fn may_write(&self) -> bool {
        matches!(self.mode(), Ok(ControllerMode::On))
    }

    /// Fails with a conflict, which callers answer by starting afresh.
    pub fn ensure_may_write(&self) -> Result<(), RequestError> {
        self.may_write().then_some(()).ok_or(RequestError::Conflict)
    }

    /// Ends once [`Self::mode`] gives another mode, or another kind of suspension.
    pub async fn wait_for_mode_change(&self, before: &Result<ControllerMode, Suspension>) {
        let kind = |mode: &Result<ControllerMode, Suspension>| {
            mode.as_ref().copied().map_err(discriminant)
        };
        self.wait_for(|mode| kind(mode) != kind(before)).await;
    }

    pub async fn wait_for(&self, holds: impl Fn(&Result<ControllerMode, Suspension>) -> bool) {
        let (mut leadership, mut modes) = (self.leadership.clone(), self.modes.clone());
        loop {
            let watches = select_all(self.watches.iter().map(|it| Box::pin(it.changed())));
            if holds(&self.mode()) {
                return;
            }
            tokio::select! {
                () = leadership.wait_for_lease_update_or_expiry() => {}
                () = modes.changed() => {}
                _ = watches => {}
            }
        }
    }
}
