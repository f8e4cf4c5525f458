//! `ClusterCapacity`, of which there is one.

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use super::{lookup, wire::resources_schema};
use crate::{
    api::{
        DataSources,
        reply::{ApiError, Column, ObjectRenderer, ServedMetadata, ServedObject, StreamLimiter},
        request::{RequestInfo, ResourcePath},
    },
    model::{
        Labels, WallTime,
        quota::Amounts,
        scaling::ResourceName::{Cpu, Memory},
    },
    policy::quota::QuotaAccounting,
};

const NAME: &str = "cluster";

pub struct ClusterCapacity {
    accounting: QuotaAccounting,
    labels: Labels,
    created: WallTime,
}

pub async fn respond(
    sources: &DataSources,
    call: &RequestInfo,
    path: &ResourcePath,
    streams: &StreamLimiter,
) -> Result<Response, ApiError> {
    let accounting = lookup::load_accounting(&sources.cache).await?;
    let renderer = ObjectRenderer::negotiate(call, path)?;
    let capacity = ClusterCapacity {
        accounting,
        labels: Labels::default(),
        created: WallTime::now(),
    };
    match path.name.as_deref() {
        Some(NAME) => renderer.render_one(&capacity),
        Some(other) => Err(ApiError::not_found(&path.group, &path.resource, other)),
        None => {
            let is_selected = call
                .label_selector("labelSelector")?
                .matches(&capacity.labels)
                && call.field_selector(&["metadata.name"])?.matches(|_| NAME);
            renderer.render_list(is_selected.then_some(capacity).into_iter(), streams)
        }
    }
}

impl ServedObject for ClusterCapacity {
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

    fn metadata(&self) -> ServedMetadata<'_> {
        ServedMetadata {
            name: NAME,
            namespace: None,
            creation_timestamp: self.created,
            labels: &self.labels,
        }
    }

    fn fields(&self) -> impl Serialize {
        let (accounting, capacity) = (&self.accounting, &self.accounting.capacity);
        json!({"status": {
            "workers": capacity.workers,
            "allocatable": capacity.allocatable.format_exact(),
            "committed": capacity.total_limit.format_exact(),
            "claimed": accounting.reserved().format_exact(),
            "claimable": accounting.claimable().format_exact(),
            "namespaceLimit": capacity.namespace_limit.format_exact(),
        }})
    }

    fn cells(&self) -> impl Serialize {
        let (accounting, capacity) = (&self.accounting, &self.accounting.capacity);
        let cell = |it: Amounts| {
            format!(
                "{}/{}",
                it.cpu.format_rounded(Cpu),
                it.memory.format_rounded_down(Memory)
            )
        };
        (
            NAME,
            capacity.workers.to_string(),
            cell(capacity.allocatable),
            cell(capacity.total_limit),
            cell(accounting.reserved()),
            cell(accounting.claimable()),
            cell(capacity.namespace_limit),
        )
    }
}

pub fn openapi_schema() -> Value {
    json!({
        "description": "How much of the cluster is left to claim. There is one, named cluster.",
        "properties": {"status": {
            "type": "object",
            "description": "The cluster as it is now.",
            "properties": {
                "workers": {"type": "integer", "description": "The ready, uncordoned nodes outside the control plane."},
                "allocatable": resources_schema("What the workers have, or the capacity that the configuration fixes."),
                "committed": resources_schema("Allocatable times the over-commit ratio: what all quotas may add up to."),
                "claimed": resources_schema("What all namespaces' quotas add up to."),
                "claimable": resources_schema("Committed less claimed."),
                "namespaceLimit": resources_schema("The most that one namespace may have."),
            },
        }},
    })
}
