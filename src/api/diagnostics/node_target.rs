//! `NodeTarget`: how the last scrape of a kubelet went.

use std::{sync::Arc, time::Instant};

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::{
        Sources,
        catalog::field,
        reply::{ApiError, Column, Metadata, Object, Renderer, Streams},
        request::{Call, ResourcePath},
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
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let (Sources { index, store }, created) = (sources.clone(), WallTime::now());
    let target = move |node: Arc<Node>| {
        let status = store.node_status(&node.name, &index.pods.on_node(&node.name), Instant::now());
        NodeTarget {
            node,
            status,
            created,
        }
    };
    let renderer = Renderer::negotiate(call, path)?;
    let Some(name) = &path.name else {
        return renderer.list(select::nodes(&sources.index, call)?.map(target), streams);
    };
    let node = sources.index.nodes.get(None, name);
    let node = node.ok_or_else(|| ApiError::not_found(&path.group, "nodetargets", name))?;
    renderer.one(&target(node))
}

impl Object for NodeTarget {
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
        Column::text("Fix", "", "What to do about it").wide(),
    ];

    fn metadata(&self) -> Metadata<'_> {
        Metadata::of_node(&self.node, self.created)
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
                .map(|at| GoDuration::whole_seconds(self.created.since(at))),
            &status.message,
            &status.fix,
        )
    }
}

pub fn schema() -> Value {
    json!({
        "description": "How scraping one node's kubelet goes, as seen by the replica that answers.",
        "properties": {"status": {
            "type": "object",
            "description": "The last scrape.",
            "properties": {
                "state": field("string", "Healthy, NoValue (no second or no new sample), Failing, Pending or NotSelected."),
                "lastScrape": field("string", "When it ended."),
                "durationMilliseconds": field("integer", "How long it took."),
                "cause": field("string", "The kind of failure, such as CertificateUntrusted."),
                "message": field("string", "The failure in words."),
                "fix": field("string", "What to do about it."),
                "clockSkewSeconds": field("integer", "How far the node's clock is ahead of Plimsoll's."),
                "runningPods": field("integer", "The pods that run on the node."),
                "servedPods": field("integer", "Those of them that have a current value."),
            },
        }},
    })
}
