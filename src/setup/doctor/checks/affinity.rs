//! Has the affinity controller had to leave a pod on a node that no longer matches?

use super::leader;
use crate::{
    model::Controller,
    setup::doctor::{
        events,
        finding::Finding,
        install::Install,
        probe::{Fact, Probe},
    },
};

pub const NAME: &str = "affinity";
pub const NEEDS: &[&str] = leader::CONTROLLERS_NEED;

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    if install.activity(Controller::Affinity)?.is_off() {
        return Ok(Vec::new());
    }
    let (reason, id) = ("NodeAffinityNotEnforced", "affinity-not-enforced");
    let cause = "A pod's node affinity could not be enforced.";
    let finding = events::warning(probe, install, reason, id, cause).await?;
    Ok(Vec::from_iter(finding))
}
