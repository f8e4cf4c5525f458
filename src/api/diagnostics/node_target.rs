//! `NodeTarget` on the wire.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::reply::{Column, Metadata, Object},
    model::{GoDuration, Node, NodeTargetStatus, WallTime},
};

pub struct NodeTarget {
    pub node: Arc<Node>,
    pub status: NodeTargetStatus,
    pub created: WallTime,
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
    let field = |kind: &str, description: &str| json!({"type": kind, "description": description});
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
