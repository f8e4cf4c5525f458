//! `ClaimReview`: a dry run of a claim. Nothing is stored.

use axum::{body::Body, response::Response};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    lookup,
    wire::{resource_list, resources_schema},
};
use crate::{
    api::{
        body,
        catalog::scalar_schema,
        reply::{ApiError, Column, ObjectRenderer, ServedMetadata, ServedObject},
        request::{RequestInfo, ResourcePath},
    },
    cluster::ClusterCache,
    model::{
        Labels, Name, WallTime,
        quota::{ClaimSpec, OptionalAmounts},
    },
    policy::quota::{ClaimDecision, sum_pod_requests},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimReviewRequest {
    kind: Option<String>,
    metadata: Option<RequestMetadata>,
    spec: Value,
}

#[derive(Default, Deserialize)]
struct RequestMetadata {
    name: Option<String>,
    namespace: Option<String>,
}

pub struct ClaimReview {
    name: String,
    namespace: Name,
    labels: Labels,
    created: WallTime,
    spec: Value,
    verdict: ClaimDecision,
    largest_claim: OptionalAmounts,
}

pub async fn respond(
    cache: &ClusterCache,
    call: &RequestInfo,
    path: &ResourcePath,
    body: Body,
) -> Result<Response, ApiError> {
    let renderer = ObjectRenderer::negotiate(call, path)?;
    let (Some(namespace), None) = (&path.namespace, &path.name) else {
        let message = "create a ClaimReview at namespaces/NAMESPACE/claimreviews";
        return Err(ApiError::method_not_allowed(message));
    };
    let request: ClaimReviewRequest = body::read_json(body).await?;
    let names = request.metadata.unwrap_or_default();
    if (request.kind).is_some_and(|it| it != ClaimReview::KIND) {
        return Err(ApiError::bad_request("the kind must be ClaimReview"));
    }
    if (names.namespace).is_some_and(|it| !it.is_empty() && it != *namespace) {
        let message = "the namespace of the object does not match that of the request";
        return Err(ApiError::bad_request(message));
    }

    let accounting = lookup::load_accounting(cache).await?;
    let namespace = lookup::get_namespace(cache, namespace)?;
    let created = WallTime::now();
    let requests = sum_pod_requests(
        cache.pods.scan(Some(namespace.name.clone()), |_| true),
        created,
    );
    let verdict = if namespace.is_terminating {
        ClaimDecision::NamespaceTerminating
    } else {
        accounting.decide_claim(&namespace.name, &ClaimSpec::parse(&request.spec), requests)
    };
    let mut response = renderer.render_one(&ClaimReview {
        name: names.name.unwrap_or_default(),
        verdict,
        largest_claim: accounting.largest_acceptable_claim(&namespace, requests),
        spec: request.spec,
        labels: Labels::default(),
        namespace: namespace.name.clone(),
        created,
    })?;
    *response.status_mut() = StatusCode::CREATED;
    Ok(response)
}

impl ServedObject for ClaimReview {
    const KIND: &str = "ClaimReview";
    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Status", "", "What would become of the claim"),
        Column::text("Details", "", "Why"),
    ];

    fn metadata(&self) -> ServedMetadata<'_> {
        ServedMetadata {
            name: &self.name,
            namespace: Some(&self.namespace),
            creation_timestamp: self.created,
            labels: &self.labels,
        }
    }

    fn fields(&self) -> impl Serialize {
        let status = json!({
            "phase": self.verdict.phase(),
            "details": self.verdict.to_string(),
            "largestClaim": resource_list(self.largest_claim),
        });
        json!({"spec": self.spec, "status": status})
    }

    fn cells(&self) -> impl Serialize {
        (&self.name, self.verdict.phase(), self.verdict.to_string())
    }
}

pub fn openapi_schema() -> Value {
    json!({
        "description": "Create one to learn what would become of a ResourceQuotaClaim. Nothing is stored or reserved.",
        "properties": {
            "spec": resources_schema("The claim's spec. A resource that is left out stays as it is."),
            "status": {
                "type": "object",
                "description": "The answer.",
                "properties": {
                    "phase": scalar_schema("string", "ACCEPTED, REJECTED or PENDING."),
                    "details": scalar_schema("string", "Why, in the words that the claim would show."),
                    "largestClaim": resources_schema("The most that a claim could get now."),
                },
            },
        },
    })
}
