//! `ClusterCapacity`, of which there is one.

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use super::{lookup, wire::list_schema};
use crate::{
    api::{
        Sources,
        reply::{ApiError, Column, Metadata, Object, Renderer, Streams},
        request::{Call, ResourcePath},
    },
    model::{
        Labels, WallTime,
        quota::Amounts,
        scaling::Resource::{Cpu, Memory},
    },
    policy::quota::Book,
};

const NAME: &str = "cluster";

pub struct ClusterCapacity {
    book: Book,
    labels: Labels,
    created: WallTime,
}

pub async fn respond(
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let book = lookup::book(&sources.index).await?;
    let renderer = Renderer::negotiate(call, path)?;
    let capacity = ClusterCapacity {
        book,
        labels: Labels::default(),
        created: WallTime::now(),
    };
    match path.name.as_deref() {
        Some(NAME) => renderer.one(&capacity),
        Some(other) => Err(ApiError::not_found(&path.group, &path.resource, other)),
        None => {
            let is_selected = call.selector("labelSelector")?.matches(&capacity.labels)
                && call.field_selector(&["metadata.name"])?.matches(|_| NAME);
            renderer.list(is_selected.then_some(capacity).into_iter(), streams)
        }
    }
}

impl Object for ClusterCapacity {
    const KIND: &str = "ClusterCapacity";
    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Workers", "", "The nodes that count"),
        Column::text("Allocatable", "", "Their CPU and memory"),
        Column::text("Committed", "", "What all quotas may add up to"),
        Column::text("Claimed", "", "What they add up to"),
        Column::text("Claimable", "", "What is left"),
        Column::text("Namespace-Limit", "", "What one namespace may have"),
    ];

    fn metadata(&self) -> Metadata<'_> {
        Metadata {
            name: NAME,
            namespace: None,
            creation_timestamp: self.created,
            labels: &self.labels,
        }
    }

    fn fields(&self) -> impl Serialize {
        let (book, capacity) = (&self.book, &self.book.capacity);
        json!({"status": {
            "workers": capacity.workers,
            "allocatable": capacity.allocatable.exact(),
            "committed": capacity.committed.exact(),
            "claimed": book.reserved().exact(),
            "claimable": book.claimable().exact(),
            "namespaceLimit": capacity.namespace_limit.exact(),
        }})
    }

    fn cells(&self) -> impl Serialize {
        let (book, capacity) = (&self.book, &self.book.capacity);
        let cell = |it: Amounts| {
            format!(
                "{}/{}",
                it.cpu.readable(Cpu),
                it.memory.readable_at_most(Memory)
            )
        };
        (
            NAME,
            capacity.workers.to_string(),
            cell(capacity.allocatable),
            cell(capacity.committed),
            cell(book.reserved()),
            cell(book.claimable()),
            cell(capacity.namespace_limit),
        )
    }
}

pub fn schema() -> Value {
    json!({
        "description": "How much of the cluster is left to claim. There is one, named cluster.",
        "properties": {"status": {
            "type": "object",
            "description": "The cluster as it is now.",
            "properties": {
                "workers": {"type": "integer", "description": "The ready, uncordoned nodes outside the control plane."},
                "allocatable": list_schema("What the workers have, or the capacity that the configuration fixes."),
                "committed": list_schema("Allocatable times the over-commit ratio: what all quotas may add up to."),
                "claimed": list_schema("What all namespaces' quotas add up to."),
                "claimable": list_schema("Committed less claimed."),
                "namespaceLimit": list_schema("The most that one namespace may have."),
            },
        }},
    })
}
