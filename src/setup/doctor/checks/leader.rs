//! Checks that a replica holds the Lease, and so runs the controllers.

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

use super::{permissions, workload};
use crate::setup::doctor::{
    finding::Finding,
    install::{self, InstallInfo},
    reader::{CheckResult, ClusterReader},
    report::ComponentMode,
};

pub const NAME: &str = "leader";
pub const DEPENDS_ON: &[&str] = &[workload::NAME];

/// No controller works while one of these has a fault.
pub const CONTROLLERS_NEED: &[&str] = &[permissions::NAME, workload::NAME, NAME];

pub fn election_mode(install: &InstallInfo) -> CheckResult<ComponentMode> {
    Ok(if install.server()?.controllers().is_empty() {
        ComponentMode::Off("no controller is in --controllers")
    } else {
        ComponentMode::On
    })
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    if election_mode(install)?.is_off() {
        return Ok(Vec::new());
    }
    let lease: Option<Lease> = reader.get(&install.namespace, install::APP_NAME).await?;
    let lease = lease.and_then(|it| it.spec).unwrap_or_default();
    Ok(Vec::from_iter(check_lease(install, &lease)))
}

fn check_lease(install: &InstallInfo, lease: &LeaseSpec) -> Option<Finding> {
    let holder = lease.holder_identity.as_ref().filter(|it| !it.is_empty());
    let age = (lease.renew_time.as_ref()).map(|it| install.now.duration_since(it.0).as_secs());
    let term = i64::from(lease.lease_duration_seconds.unwrap_or(0));
    let evidence = match holder.zip(age) {
        Some((_, age)) if age <= term => return None,
        Some((holder, age)) => Some(format!("{holder} last renewed it {age} s ago")),
        None => None,
    };
    let cause = "No replica holds the Lease, so no controller runs.";
    let finding = Finding::fault("no-leader", cause)
        .with_evidence(evidence)
        .with_fix(
            "if none takes it within 20 s, read why in the log",
            install.logs_command(),
        );
    Some(finding.inhibited_by(&[permissions::NAME, workload::NAME]))
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::from_json;

    #[test]
    fn a_lease_counts_while_it_is_held_and_renewed() {
        let install = InstallInfo::example(&[], &[]);
        for (holder, age, is_led) in [("a", 15, true), ("a", 16, false), ("", 0, false)] {
            let renewed = install.now - SignedDuration::from_secs(age);
            let lease =
                json!({"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 15});
            assert_eq!(check_lease(&install, &from_json(lease)).is_none(), is_led);
        }
    }
}
