//! `NodeTarget`: how the last scrape of a kubelet went.

use std::{sync::Arc, time::Instant};

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::{
        DataSources,
        catalog::scalar_schema,
        reply::{ApiError, Column, ObjectRenderer, ServedMetadata, ServedObject, StreamLimiter},
        request::{RequestInfo, ResourcePath},
        select,
    },
    model::{GoDuration, Node, NodeTargetStatus, WallTime},
};

pub struct NodeTarget {
    node: Arc<Node>,
    status: NodeTargetStatus,
    created: WallTime,
}

pub fn respond(
    sources: &DataSources,
    call: &RequestInfo,
    path: &ResourcePath,
    streams: &StreamLimiter,
) -> Result<Response, ApiError> {
    let (DataSources { cache, store }, created) = (sources.clone(), WallTime::now());
    let target = move |node: Arc<Node>| {
        let status =
            store.node_scrape_status(&node.name, &cache.pods.on_node(&node.name), Instant::now());
        NodeTarget {
            node,
            status,
            created,
        }
    };
    let renderer = ObjectRenderer::negotiate(call, path)?;
    let Some(name) = &path.name else {
        return renderer.render_list(
            select::matching_nodes(&sources.cache, call)?.map(target),
            streams,
        );
    };
    let node = sources.cache.nodes.get(None, name);
    let node = node.ok_or_else(|| ApiError::not_found(&path.group, "nodetargets", name))?;
    renderer.render_one(&target(node))
}

impl ServedObject for NodeTarget {
    const KIND: &str = "NodeTarget";
    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("State", "", "How the last scrape went"),
        Column::text(
            "Pods",
            "",
            "Running pods that have a value, and all running pods",
        ),
        Column::text("Scraped", "", "How long ago the last scrape ended"),
        Column::text("Message", "", "Why it failed"),
        Column::text(
            "Source",
            "",
            "Where the usage of the pods that a scaler names comes from",
        ),
        Column::text("Agent", "", "The state of the agent that reads usage"),
        Column::text("Fix", "", "What to do about it").wide_only(),
        Column::text("Agent message", "", "Why the kubelet's samples are used").wide_only(),
    ];

    fn metadata(&self) -> ServedMetadata<'_> {
        ServedMetadata::from_node(&self.node, self.created)
    }

    fn fields(&self) -> impl Serialize {
        json!({"status": self.status})
    }

    fn cells(&self) -> impl Serialize {
        let status = &self.status;
        (
            &self.node.name,
            status.state,
            format!("{}/{}", status.served_pods, status.running_pods),
            status
                .last_scrape
                .map(|at| GoDuration::truncated_to_seconds(self.created.since(at))),
            &status.message,
            status.usage_source,
            status.agent.state,
            &status.fix,
            &status.agent.message,
        )
    }
}

pub fn openapi_schema() -> Value {
    json!({
        "description": "How scraping one node's kubelet goes, as seen by the replica that answers.",
        "properties": {"status": {
            "type": "object",
            "description": "The last scrape.",
            "properties": {
                "state": scalar_schema("string", "Healthy, NoValue (no second or no new sample), Failing, Pending or NotSelected."),
                "lastScrape": scalar_schema("string", "When it ended."),
                "durationMilliseconds": scalar_schema("integer", "How long it took."),
                "cause": scalar_schema("string", "The kind of failure, such as CertificateUntrusted."),
                "message": scalar_schema("string", "The failure in words."),
                "fix": scalar_schema("string", "What to do about it."),
                "clockSkewSeconds": scalar_schema("integer", "How far the node's clock is ahead of Plimsoll's."),
                "runningPods": scalar_schema("integer", "The pods that run on the node."),
                "servedPods": scalar_schema("integer", "Those of them that have a current value."),
                "usageSource": scalar_schema("string", "Kubelet, Agent or AgentAndKubelet, for the pods that a scaler names."),
                "agent": {
                    "type": "object",
                    "description": "The agent that reads the node's cgroups.",
                    "properties": {
                        "state": scalar_schema("string", "Connected, Connecting, Late, Failing or Absent."),
                        "message": scalar_schema("string", "Why the kubelet's samples are used."),
                        "watchedPods": scalar_schema("integer", "The running pods that a scaler names."),
                        "servedPods": scalar_schema("integer", "Those of them whose values are the agent's."),
                        "unmeasurablePods": scalar_schema("integer", "Those of them that the agent cannot measure."),
                    },
                },
            },
        }},
    })
}
