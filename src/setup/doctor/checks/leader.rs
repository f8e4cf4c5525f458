//! Does some replica hold the Lease, and so run the controllers?

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};

use super::{permissions, workload};
use crate::setup::doctor::{
    finding::Finding,
    install::{self, Install},
    probe::{Fact, Probe},
    report::Activity,
};

pub const NAME: &str = "leader";
pub const NEEDS: &[&str] = &[workload::NAME];

/// No controller works while one of these has a fault.
pub const CONTROLLERS_NEED: &[&str] = &[permissions::NAME, workload::NAME, NAME];

pub fn activity(install: &Install) -> Fact<Activity> {
    Ok(if install.server()?.controllers().is_empty() {
        Activity::Off("no controller is in --controllers")
    } else {
        Activity::On
    })
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    if activity(install)?.is_off() {
        return Ok(Vec::new());
    }
    let lease: Option<Lease> = probe.get(&install.namespace, install::NAME).await?;
    let lease = lease.and_then(|it| it.spec).unwrap_or_default();
    Ok(Vec::from_iter(judge(install, &lease)))
}

fn judge(install: &Install, lease: &LeaseSpec) -> Option<Finding> {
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
        .evidence(evidence)
        .fix("if none takes it within 20 s, read why", install.show_log());
    Some(finding.echo_of(&[permissions::NAME, workload::NAME]))
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use serde_json::json;

    use super::{super::object, *};

    #[test]
    fn a_lease_counts_while_it_is_held_and_renewed() {
        let install = Install::example(&[], &[]);
        for (holder, age, is_led) in [("a", 15, true), ("a", 16, false), ("", 0, false)] {
            let renewed = install.now - SignedDuration::from_secs(age);
            let lease =
                json!({"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 15});
            assert_eq!(judge(&install, &object(lease)).is_none(), is_led);
        }
    }
}
