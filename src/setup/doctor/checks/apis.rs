//! Does each API answer a real read? Its discovery document is served whatever else fails.
//!
//! `nodes` reads the diagnostics API. The custom metrics API is read only as the scalers read it,
//! since a query starts watches that a cluster without such scalers does not need.

use serde::de::IgnoredAny;

use super::{nodes, permissions, quota, registration, requests, workload};
use crate::setup::doctor::{
    finding::Finding,
    install::{Install, METRICS_GROUP},
    probe::{Fact, Probe, Unknown},
};

pub const NAME: &str = "apis";
pub const NEEDS: &[&str] = nodes::NEEDS;

const CAUSES: &[&str] = &[
    permissions::NAME,
    workload::NAME,
    registration::NAME,
    requests::NAME,
    quota::NAME,
];

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    install.server()?;
    let mut findings = Vec::new();
    for api in install.own_registrations()? {
        let resource = match &*api.group {
            METRICS_GROUP => "nodes",
            "quota.plimsoll.dev" => "clustercapacities",
            _ => continue,
        };
        let path = format!("/apis/{}/{}/{resource}", api.group, api.version);
        match probe.path::<IgnoredAny>(&path).await {
            Err(Unknown::Status {
                code: 500..,
                message,
            }) => {
                let cause = format!("A read of {resource} from {} fails.", api.group);
                let finding = Finding::fault("api-read-failed", cause)
                    .objects([&api.name])
                    .evidence(Some(message))
                    .fix(
                        "correct what the message or the log names",
                        install.show_log(),
                    );
                findings.push(finding.echo_of(CAUSES));
            }
            other => other.map(drop)?,
        }
    }
    Ok(findings)
}
