//! Reads a resource from each API, because discovery succeeds even when reads fail.
//!
//! The `nodes` check reads the diagnostics API. The custom metrics API is only queried for existing
//! HPAs, because a query starts watches that the cluster may not otherwise need.

use serde::de::IgnoredAny;

use super::{nodes, permissions, quota, registration, requests, workload};
use crate::setup::doctor::{
    finding::Finding,
    install::{InstallInfo, METRICS_GROUP},
    reader::{CheckError, CheckResult, ClusterReader},
};

pub const NAME: &str = "apis";
pub const DEPENDS_ON: &[&str] = nodes::DEPENDS_ON;

const UPSTREAM_CHECKS: &[&str] = &[
    permissions::NAME,
    workload::NAME,
    registration::NAME,
    requests::NAME,
    quota::NAME,
];

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    install.server()?;
    let mut findings = Vec::new();
    for api in install.own_api_services()? {
        let resource = match &*api.group {
            METRICS_GROUP => "nodes",
            "quota.plimsoll.dev" => "clustercapacities",
            _ => continue,
        };
        let path = format!("/apis/{}/{}/{resource}", api.group, api.version);
        match reader.get_path::<IgnoredAny>(&path).await {
            Err(CheckError::Status {
                code: 500..,
                message,
            }) => {
                let cause = format!("A read of {resource} from {} fails.", api.group);
                let finding = Finding::fault("api-read-failed", cause)
                    .with_objects([&api.name])
                    .with_evidence(Some(message))
                    .with_fix(
                        "correct what the message or the log names",
                        install.logs_command(),
                    );
                findings.push(finding.inhibited_by(UPSTREAM_CHECKS));
            }
            other => other.map(drop)?,
        }
    }
    Ok(findings)
}
