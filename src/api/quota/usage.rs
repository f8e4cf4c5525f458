//! `NamespaceUsage`. Each namespace has one, named after the namespace.

use std::{sync::Arc, time::Instant};

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    lookup,
    wire::{resource_list, resources_schema, table_cell},
};
use crate::{
    api::{
        DataSources,
        reply::{ApiError, Column, ObjectRenderer, ServedMetadata, ServedObject, StreamLimiter},
        request::{RequestInfo, ResourcePath},
    },
    model::{
        WallTime,
        quota::{Amounts, Namespace, OptionalAmounts},
        scaling::ResourceName::{Cpu, Memory},
    },
    policy::quota::sum_pod_requests,
    store::TotalUsage,
};

pub struct NamespaceUsage {
    namespace: Arc<Namespace>,
    quota: OptionalAmounts,
    requests: Amounts,
    usage: TotalUsage,
    largest_claim: OptionalAmounts,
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
    let (DataSources { cache, store }, created) = (sources.clone(), WallTime::now());
    let describe = move |namespace: Arc<Namespace>| {
        let name = &namespace.name;
        let pods: Vec<_> = cache.pods.scan(Some(name.clone()), |_| true).collect();
        let usage = store.total_usage(&pods, Instant::now());
        let requests = sum_pod_requests(pods, created);
        NamespaceUsage {
            quota: accounting.effective_limit(name),
            largest_claim: accounting.largest_acceptable_claim(&namespace, requests),
            namespace,
            requests,
            usage,
            created,
        }
    };
    if let Some(name) = &path.name {
        if path.namespace.as_ref() != Some(name) {
            return Err(ApiError::not_found(&path.group, &path.resource, name));
        }
        return renderer.render_one(&describe(lookup::get_namespace(&sources.cache, name)?));
    }
    let labels = call.label_selector("labelSelector")?;
    let fields = call.field_selector(&["metadata.name", "metadata.namespace"])?;
    let only = path.namespace.clone();
    let selected = sources.cache.quota.namespaces.scan(None, move |it| {
        only.as_deref().is_none_or(|only| *only == *it.name)
            && fields.matches(|_| &it.name)
            && labels.matches(&it.labels)
    });
    renderer.render_list(selected.map(describe), streams)
}

impl ServedObject for NamespaceUsage {
    const KIND: &str = "NamespaceUsage";
    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("CPU-Quota", "", "The limit on CPU requests"),
        Column::text("Requested", "", "The CPU that the pods request"),
        Column::text("Used", "", "The CPU that they use"),
        Column::text("Max-Claim", "", "The most CPU that a claim could get now"),
        Column::text("Memory-Quota", "", "The limit on memory requests"),
        Column::text("Requested", "", "The memory that the pods request"),
        Column::text("Used", "", "The memory that they use"),
        Column::text(
            "Max-Claim",
            "",
            "The most memory that a claim could get now",
        ),
        Column::text(
            "Unmeasured",
            "",
            "Running pods that are not included in the usage",
        )
        .wide_only(),
    ];

    fn metadata(&self) -> ServedMetadata<'_> {
        ServedMetadata {
            name: &self.namespace.name,
            namespace: Some(&self.namespace.name),
            creation_timestamp: self.created,
            labels: &self.namespace.labels,
        }
    }

    fn fields(&self) -> impl Serialize {
        let mut status = json!({
            "quota": resource_list(self.quota),
            "requests": self.requests.format_exact(),
            "unmeasuredPods": self.usage.unmeasured_pods,
            "largestClaim": resource_list(self.largest_claim),
        });
        if let Some(usage) = self.usage.amounts {
            status["usage"] = json!(usage.format_exact());
        }
        json!({"status": status})
    }

    fn cells(&self) -> impl Serialize {
        let of = |it| {
            [
                table_cell(self.quota[it], it),
                self.requests[it].format_rounded(it),
                (self.usage.amounts)
                    .map_or("<unknown>".into(), |usage| usage[it].format_rounded(it)),
                table_cell(self.largest_claim[it], it),
            ]
        };
        let name = self.namespace.name.to_string();
        let unmeasured = self.usage.unmeasured_pods.to_string();
        [&[name][..], &of(Cpu), &of(Memory), &[unmeasured]].concat()
    }
}

pub fn openapi_schema() -> Value {
    json!({
        "description": "A namespace's quota, requests and live usage. It has the namespace's name and labels.",
        "properties": {"status": {
            "type": "object",
            "description": "The namespace as it is now.",
            "properties": {
                "quota": resources_schema("The tightest limits on all its pods' requests. A resource without one is left out."),
                "requests": resources_schema("What its pods request, as a quota counts it."),
                "usage": resources_schema("What its pods use. Left out if pods run and none has a current value."),
                "unmeasuredPods": {"type": "integer", "description": "The running pods that usage leaves out."},
                "largestClaim": resources_schema("The most that a claim could get now. A resource is left out if the pods request more."),
            },
        }},
    })
}
