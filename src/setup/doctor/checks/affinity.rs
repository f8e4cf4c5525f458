//! Reports pods that the affinity controller could not evict from a node that no longer matches.

use super::leader;
use crate::{
    model::Controller,
    setup::doctor::{
        events,
        finding::Finding,
        install::InstallInfo,
        reader::{CheckResult, ClusterReader},
    },
};

pub const NAME: &str = "affinity";
pub const DEPENDS_ON: &[&str] = leader::CONTROLLERS_NEED;

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    if install.controller_mode(Controller::Affinity)?.is_off() {
        return Ok(Vec::new());
    }
    let (reason, id) = ("NodeAffinityNotEnforced", "affinity-not-enforced");
    let cause = "A pod's node affinity could not be enforced.";
    let finding = events::finding_from_events(reader, install, reason, id, cause).await?;
    Ok(Vec::from_iter(finding))
}
