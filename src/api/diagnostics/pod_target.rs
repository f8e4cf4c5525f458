//! `PodTarget`: where a pod is scraped, and what it offers.

use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::{
        CustomMetrics,
        catalog::field,
        reply::{ApiError, Column, Metadata, Object, Renderer, Streams},
        request::{Call, ResourcePath},
        select,
    },
    cluster::ScrapeSources,
    model::{
        Name, PageStatus, Phase, Pod, WallTime,
        custom::{Missing, PodEndpoint},
    },
};

pub struct PodTarget {
    pod: Arc<Pod>,
    pages: Result<Vec<PageStatus>, Missing>,
    created: WallTime,
}

/// Reading one by name scrapes the pod. A list only says where each would be scraped.
pub async fn respond(
    custom: &CustomMetrics,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let renderer = Renderer::negotiate(call, path)?;
    let (index, created) = (custom.sources.index.clone(), WallTime::now());
    custom.listed().await?;
    let Some(name) = &path.name else {
        let mut last: Option<(Name, ScrapeSources)> = None;
        let targets = select::pods(&index, call, path)?.map(move |pod| {
            last.take_if(|(namespace, _)| *namespace != pod.namespace);
            let (_, sources) = last.get_or_insert_with(|| {
                (
                    pod.namespace.clone(),
                    index.scrape_sources.in_namespace(&pod.namespace),
                )
            });
            let pages = endpoints(&pod, sources)
                .map(|all| all.iter().map(|it| PageStatus::of(&pod, it)).collect());
            PodTarget {
                pod,
                pages,
                created,
            }
        });
        return renderer.list(targets, streams);
    };
    let pod = index.pods.get(path.namespace.as_deref(), name);
    let pod = pod.ok_or_else(|| ApiError::not_found(&path.group, "podtargets", name))?;
    let pages = match endpoints(&pod, &index.scrape_sources.in_namespace(&pod.namespace)) {
        Ok(endpoints) => Ok((custom.inspect)(pod.clone(), endpoints)
            .await
            .ok_or_else(ApiError::too_many_requests)?
            .to_vec()),
        Err(missing) => Err(missing),
    };
    renderer.one(&PodTarget {
        pod,
        pages,
        created,
    })
}

fn endpoints(pod: &Pod, sources: &ScrapeSources) -> Result<Vec<PodEndpoint>, Missing> {
    if pod.phase == Phase::Running {
        sources.endpoints_of(pod)
    } else {
        Err(Missing::NotRunning)
    }
}

impl Object for PodTarget {
    const KIND: &str = "PodTarget";
    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Pages", "", "Where the pod is scraped"),
        Column::text("Message", "", "Why it is not, or why that fails"),
    ];

    fn metadata(&self) -> Metadata<'_> {
        Metadata::of_pod(&self.pod, self.created)
    }

    fn fields(&self) -> impl Serialize {
        match &self.pages {
            Ok(pages) => json!({"status": {"pages": pages}}),
            Err(missing) => json!({"status": {"message": missing.to_string()}}),
        }
    }

    fn cells(&self) -> impl Serialize {
        let pages = || self.pages.iter().flatten();
        let urls: Vec<_> = pages().map(|page| &*page.url).collect();
        let message = self.pages.as_ref().err().map(ToString::to_string);
        (
            &self.pod.name,
            urls.join(","),
            message.or_else(|| pages().find_map(|page| page.message.clone())),
        )
    }
}

pub fn schema() -> Value {
    json!({
        "description": "Where a pod's custom metrics come from. Reading one by name scrapes the pod.",
        "properties": {"status": {
            "type": "object",
            "description": "The pod's pages, or why it has none.",
            "properties": {
                "message": field("string", "Why the pod is not scraped."),
                "pages": {"type": "array", "items": {"type": "object", "properties": {
                    "url": field("string", "What is scraped."),
                    "source": field("string", "The object that names the page: the pod, a Service or a monitor."),
                    "ignoredFields": {"type": "array", "items": {"type": "string"}, "description": "The monitor's fields that Plimsoll does not apply."},
                    "cause": field("string", "The kind of failure, such as Refused."),
                    "message": field("string", "The failure in words."),
                    "metrics": {"type": "array", "items": {"type": "string"}, "description": "The names that an HPA can use."},
                    "metricsWithoutSeries": {"type": "array", "items": {"type": "string"}, "description": "Names that the page declares, and has no series of yet."},
                }}},
            },
        }},
    })
}
