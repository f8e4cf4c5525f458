//! `PodTarget`: where a pod is scraped, and which metrics it exports.

use std::{sync::Arc, time::Instant};

use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    api::{
        CustomMetricsProvider,
        catalog::scalar_schema,
        reply::{ApiError, Column, ObjectRenderer, ServedMetadata, ServedObject, StreamLimiter},
        request::{RequestInfo, ResourcePath},
        select,
    },
    cluster::ScrapeSources,
    model::{
        EndpointStatus, Name, Pod, PodPhase, WallTime,
        custom::{MissingReason, PodEndpoint},
    },
    store::custom::ScrapeDelays,
};

pub struct PodTarget {
    pod: Arc<Pod>,
    pages: Result<Vec<EndpointStatus>, MissingReason>,
    is_slowed: bool,
    created: WallTime,
}

/// Reading one by name scrapes the pod. A list only says where each would be scraped.
pub async fn respond(
    custom: &CustomMetricsProvider,
    call: &RequestInfo,
    path: &ResourcePath,
    streams: &StreamLimiter,
) -> Result<Response, ApiError> {
    let renderer = ObjectRenderer::negotiate(call, path)?;
    let (cache, created) = (custom.sources.cache.clone(), WallTime::now());
    let delays = custom.sources.store.custom.delays.clone();
    let is_slowed = move |pod: &Pod| delays.is_slowed(&pod.namespace, Instant::now());
    custom.wait_for_cache_sync().await?;
    let Some(name) = &path.name else {
        let mut last: Option<(Name, ScrapeSources)> = None;
        let targets = select::matching_pods(&cache, call, path)?.map(move |pod| {
            last.take_if(|(namespace, _)| *namespace != pod.namespace);
            let (_, sources) = last.get_or_insert_with(|| {
                (
                    pod.namespace.clone(),
                    cache.scrape_sources.in_namespace(&pod.namespace),
                )
            });
            let pages = scrape_endpoints(&pod, sources).map(|all| {
                all.iter()
                    .map(|it| EndpointStatus::unscraped(&pod, it))
                    .collect()
            });
            PodTarget {
                is_slowed: is_slowed(&pod),
                pod,
                pages,
                created,
            }
        });
        return renderer.render_list(targets, streams);
    };
    let pod = cache.pods.get(path.namespace.as_deref(), name);
    let pod = pod.ok_or_else(|| ApiError::not_found(&path.group, "podtargets", name))?;
    let pages = match scrape_endpoints(&pod, &cache.scrape_sources.in_namespace(&pod.namespace)) {
        Ok(endpoints) => Ok((custom.inspect)(pod.clone(), endpoints)
            .await
            .ok_or_else(ApiError::too_many_requests)?
            .to_vec()),
        Err(missing) => Err(missing),
    };
    renderer.render_one(&PodTarget {
        is_slowed: is_slowed(&pod),
        pod,
        pages,
        created,
    })
}

fn scrape_endpoints(pod: &Pod, sources: &ScrapeSources) -> Result<Vec<PodEndpoint>, MissingReason> {
    if pod.phase == PodPhase::Running {
        sources.endpoints_of(pod)
    } else {
        Err(MissingReason::NotRunning)
    }
}

impl ServedObject for PodTarget {
    const KIND: &str = "PodTarget";
    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Pages", "", "Where the pod is scraped"),
        Column::text(
            "Message",
            "",
            "Why the pod is not scraped, or why the scrape fails",
        ),
    ];

    fn metadata(&self) -> ServedMetadata<'_> {
        ServedMetadata::from_pod(&self.pod, self.created)
    }

    fn fields(&self) -> impl Serialize {
        match &self.pages {
            Ok(pages) if self.is_slowed => {
                json!({"status": {"pages": pages, "warning": ScrapeDelays::MESSAGE}})
            }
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
            (message.or_else(|| pages().find_map(|page| page.message.clone())))
                .or_else(|| self.is_slowed.then(|| ScrapeDelays::MESSAGE.into())),
        )
    }
}

pub fn openapi_schema() -> Value {
    json!({
        "description": "Where a pod's custom metrics come from. Reading one by name scrapes the pod.",
        "properties": {"status": {
            "type": "object",
            "description": "The pod's metrics endpoints, or why it has none.",
            "properties": {
                "message": scalar_schema("string", "Why the pod is not scraped."),
                "warning": scalar_schema("string", "Why the pod is scraped less often than requested."),
                "pages": {"type": "array", "items": {"type": "object", "properties": {
                    "url": scalar_schema("string", "What is scraped."),
                    "source": scalar_schema("string", "The object that configures the endpoint: the pod, a Service or a monitor."),
                    "ignoredFields": {"type": "array", "items": {"type": "string"}, "description": "The monitor's fields that Plimsoll does not apply."},
                    "cause": scalar_schema("string", "The kind of failure, such as Refused."),
                    "message": scalar_schema("string", "The failure in words."),
                    "metrics": {"type": "array", "items": {"type": "string"}, "description": "The names that an HPA can use."},
                    "metricsWithoutSeries": {"type": "array", "items": {"type": "string"}, "description": "Metrics that the endpoint declares, but that have no series yet."},
                }}},
            },
        }},
    })
}
