//! The `status` of the objects in `diagnostics.plimsoll.dev`.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::model::{Pod, ScrapeErrorKind, WallTime, custom::PodEndpoint};

/// The scrape status of one kubelet, as seen by the replica that answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTargetStatus {
    pub state: TargetState,
    /// When the last attempt ended, by Plimsoll's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_scrape: Option<WallTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_milliseconds: Option<u64>,
    /// These three are set when the last attempt failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<ScrapeErrorKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// How far the node's clock is ahead of Plimsoll's, from the `Date` of its last good reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_skew_seconds: Option<i64>,
    pub running_pods: usize,
    /// Those of the running pods that have a current value.
    pub served_pods: usize,
    pub usage_source: UsageSource,
    pub agent: AgentStatus,
}

/// Where the CPU and memory of a node's pods come from. Pods that no scaler names always have the kubelet's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum UsageSource {
    /// For all the pods that a scaler names.
    Agent,
    /// For some of them.
    AgentAndKubelet,
    #[default]
    #[serde(other)]
    Kubelet,
}

/// The agent that reads the node's cgroups, as seen by the replica that answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentStatus {
    pub state: AgentState,
    /// Why the kubelet's samples are used, for all the watched pods or for one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The running pods that a scaler names.
    pub watched_pods: usize,
    /// Those of them whose values are the agent's.
    pub served_pods: usize,
    /// Those of them that the agent cannot measure, as under a sandboxed runtime.
    pub unmeasurable_pods: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AgentState {
    Connected,
    Connecting,
    /// It is connected, and its last report is overdue.
    Late,
    Failing,
    /// The node has no running agent that reads usage.
    #[default]
    #[serde(other)]
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TargetState {
    /// The last scrape worked, and gave a value.
    Healthy,
    /// The last scrape worked, but its sample is the first, or is no longer renewed.
    NoValue,
    Failing,
    /// Not meant to be scraped.
    NotSelected,
    /// Not tried yet.
    #[default]
    #[serde(other)]
    Pending,
}

/// One of a pod's metrics endpoints. Its error and its metrics are known only after a scrape.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointStatus {
    pub url: String,
    /// The object that configures the endpoint.
    pub source: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_fields: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<ScrapeErrorKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Vec<String>>,
    /// The metrics for which the endpoint has only a `# TYPE` line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics_without_series: Vec<String>,
}

impl EndpointStatus {
    pub fn unscraped(
        pod: &Pod,
        PodEndpoint {
            scheme,
            port,
            path,
            source,
            ..
        }: &PodEndpoint,
    ) -> Self {
        let host = pod.ip.map_or(format!(":{port}"), |ip| {
            SocketAddr::new(ip, *port).to_string()
        });
        Self {
            url: format!("{scheme}://{host}{path}"),
            source: source.to_string(),
            ignored_fields: source.ignored_fields().to_vec(),
            cause: None,
            message: None,
            metrics: None,
            metrics_without_series: Vec::new(),
        }
    }
}
