//! `NamespaceUsage`, of which each namespace has one, with its own name.

use std::{sync::Arc, time::Instant};

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    lookup,
    wire::{cell, list, list_schema},
};
use crate::{
    api::{
        Sources,
        reply::{ApiError, Column, Metadata, Object, Renderer, Streams},
        request::{Call, ResourcePath},
    },
    model::{
        WallTime,
        quota::{Amounts, Namespace, SomeAmounts},
        scaling::Resource::{Cpu, Memory},
    },
    policy::quota::requests,
    store::TotalUsage,
};

pub struct NamespaceUsage {
    namespace: Arc<Namespace>,
    quota: SomeAmounts,
    requests: Amounts,
    usage: TotalUsage,
    largest_claim: SomeAmounts,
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
    let (Sources { index, store }, created) = (sources.clone(), WallTime::now());
    let describe = move |namespace: Arc<Namespace>| {
        let name = &namespace.name;
        let pods: Vec<_> = index.pods.scan(Some(name.clone()), |_| true).collect();
        let usage = store.total_usage(&pods, Instant::now());
        let requests = requests(pods, created);
        NamespaceUsage {
            quota: book.limit(name),
            largest_claim: book.largest_claim(&namespace, requests),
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
        return renderer.one(&describe(lookup::namespace(&sources.index, name)?));
    }
    let labels = call.selector("labelSelector")?;
    let fields = call.field_selector(&["metadata.name", "metadata.namespace"])?;
    let only = path.namespace.clone();
    let selected = sources.index.quota.namespaces.scan(None, move |it| {
        only.as_deref().is_none_or(|only| *only == *it.name)
            && fields.matches(|_| &it.name)
            && labels.matches(&it.labels)
    });
    renderer.list(selected.map(describe), streams)
}

impl Object for NamespaceUsage {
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
        Column::text("Unmeasured", "", "Running pods that the use leaves out").wide(),
    ];

    fn metadata(&self) -> Metadata<'_> {
        Metadata {
            name: &self.namespace.name,
            namespace: Some(&self.namespace.name),
            creation_timestamp: self.created,
            labels: &self.namespace.labels,
        }
    }

    fn fields(&self) -> impl Serialize {
        let mut status = json!({
            "quota": list(self.quota),
            "requests": self.requests.exact(),
            "unmeasuredPods": self.usage.unmeasured_pods,
            "largestClaim": list(self.largest_claim),
        });
        if let Some(usage) = self.usage.amounts {
            status["usage"] = json!(usage.exact());
        }
        json!({"status": status})
    }

    fn cells(&self) -> impl Serialize {
        let of = |it| {
            [
                cell(self.quota[it], it),
                self.requests[it].readable(it),
                (self.usage.amounts).map_or("<unknown>".into(), |usage| usage[it].readable(it)),
                cell(self.largest_claim[it], it),
            ]
        };
        let name = self.namespace.name.to_string();
        let unmeasured = self.usage.unmeasured_pods.to_string();
        [&[name][..], &of(Cpu), &of(Memory), &[unmeasured]].concat()
    }
}

pub fn schema() -> Value {
    json!({
        "description": "A namespace's quota, requests and live usage. It has the namespace's name and labels.",
        "properties": {"status": {
            "type": "object",
            "description": "The namespace as it is now.",
            "properties": {
                "quota": list_schema("The tightest limits on all its pods' requests. A resource without one is left out."),
                "requests": list_schema("What its pods request, as a quota counts it."),
                "usage": list_schema("What its pods use. Left out if pods run and none has a current value."),
                "unmeasuredPods": {"type": "integer", "description": "The running pods that usage leaves out."},
                "largestClaim": list_schema("The most that a claim could get now. A resource is left out if the pods request more."),
            },
        }},
    })
}
