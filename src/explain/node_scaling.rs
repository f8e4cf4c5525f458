//! Reads what the leader has concluded about one pod or node.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::{
    coordination::v1::{Lease, LeaseSpec},
    core::v1::ConfigMap,
};
use kube::{Api, Client};
use serde::Serialize;

use crate::{
    cluster::{ApiServiceRecord, list_kind, with_request_timeout},
    model::{
        WallTime,
        node_scaling_report::{
            GroupSummary, NodeScalingReport, NodeScalingStatus, PlanSummary, ScalingExplanation,
        },
    },
};

/// The name of Plimsoll's Service, and of its Lease.
const APP_NAME: &str = "plimsoll";
const DEFAULT_NAMESPACE: &str = "kube-system";
/// Several times what the Lease lasts, since this machine's clock is not the leader's.
const MAX_LEASE_AGE: Duration = Duration::from_mins(1);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeScalingView {
    pub reported_at: WallTime,
    pub dry_run: bool,
    /// `None` when the plan says nothing about the object.
    pub conclusion: Option<ScalingExplanation>,
    pub groups: Vec<GroupSummary>,
    pub is_truncated: bool,
}

impl NodeScalingView {
    /// The error says why there is no current plan.
    pub async fn fetch(client: &Client, namespace: Option<&str>, uid: &str) -> Result<Self> {
        let namespace = match namespace {
            Some(namespace) => namespace.to_owned(),
            None => find_namespace(client).await,
        };
        let leases = Api::<Lease>::namespaced(client.clone(), &namespace);
        let config_maps = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
        let (lease, config_map) = tokio::try_join!(
            with_request_timeout(leases.get_opt(APP_NAME)),
            with_request_timeout(config_maps.get_opt(NodeScalingReport::CONFIG_MAP)),
        )?;
        let lease = lease.with_context(|| {
            format!("no controller of Plimsoll has run in {namespace}; see --plimsoll-namespace")
        })?;
        let text = config_map.and_then(|it| it.data?.remove(NodeScalingReport::KEY));
        let report = (text.as_deref().map(serde_json::from_str).transpose())
            .context("the leader's report is not in a form that this version reads")?;
        Self::new(
            &lease.spec.unwrap_or_default(),
            report,
            uid,
            WallTime::now(),
        )
    }

    fn new(
        lease: &LeaseSpec,
        report: Option<NodeScalingReport>,
        uid: &str,
        now: WallTime,
    ) -> Result<Self> {
        let is_renewed =
            (lease.renew_time.as_ref()).is_some_and(|it| now.since(it.0.into()) < MAX_LEASE_AGE);
        let leader = (lease.holder_identity.as_ref())
            .filter(|it| is_renewed && !it.is_empty())
            .context("no replica of Plimsoll is the leader; run plimsoll doctor")?;
        let report = report.filter(|it| it.leader == *leader).context(
            "the leader has made no plan: its nodes controller is off, is not in --controllers, or is still starting",
        )?;
        let (dry_run, summary) = match report.status {
            NodeScalingStatus::On(summary) => (false, summary),
            NodeScalingStatus::DryRun(summary) => (true, summary),
            NodeScalingStatus::Off => bail!("the nodes controller is off"),
            NodeScalingStatus::Paused { cause } => bail!("the nodes controller is paused: {cause}"),
        };
        let PlanSummary {
            groups,
            pods,
            nodes,
            is_truncated,
        } = summary;
        let own = (pods.into_iter().chain(nodes)).find(|it| it.uids.iter().any(|it| it == uid));
        Ok(Self {
            reported_at: report.time,
            dry_run,
            conclusion: own.map(|it| it.conclusion),
            groups,
            is_truncated,
        })
    }
}

/// As `doctor` finds it. A search for the ConfigMap itself could find one that a tenant has made.
async fn find_namespace(client: &Client) -> String {
    let registered = list_kind::<ApiServiceRecord>(client.clone())
        .await
        .unwrap_or_default();
    (registered.iter().filter_map(|it| it.service.clone()))
        .find(|(_, service)| service == APP_NAME)
        .map_or_else(|| DEFAULT_NAMESPACE.into(), |(namespace, _)| namespace)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn view(holder: &str, renewed: &str, state: &str) -> Result<NodeScalingView> {
        let lease =
            json!({"holderIdentity": holder, "renewTime": format!("2030-01-01T{renewed}.000000Z")});
        let now = Value::from("2030-01-01T00:10:00Z");
        let pods = json!([{"outcome": "WaitsForNode", "group": "a", "uids": ["1", "2"]}]);
        let report = json!({"leader": "one", "time": now, "state": state, "pods": pods});
        NodeScalingView::new(
            &from_value(lease)?,
            from_value(report)?,
            "2",
            from_value(now)?,
        )
    }

    #[test]
    fn a_report_counts_only_while_its_writer_leads_and_plans() {
        let current = view("one", "00:09:58", "On").unwrap();
        assert_eq!(current.conclusion.unwrap().group.unwrap(), "a");
        for (holder, renewed, state, expected) in [
            ("two", "00:09:58", "On", "has made no plan"),
            ("one", "00:08:00", "On", "no replica"),
            ("", "00:09:58", "On", "no replica"),
            ("one", "00:09:58", "Off", "is off"),
        ] {
            let error = view(holder, renewed, state).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
