//! `ClaimReview`: what would become of a claim. Nothing is stored.

use axum::{body::Body, response::Response};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    lookup,
    wire::{list, list_schema},
};
use crate::{
    api::{
        body,
        catalog::field,
        reply::{ApiError, Column, Metadata, Object, Renderer},
        request::{Call, ResourcePath},
    },
    cluster::Index,
    model::{
        Labels, Name, WallTime,
        quota::{ClaimSpec, SomeAmounts},
    },
    policy::quota::{Verdict, requests},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Question {
    kind: Option<String>,
    metadata: Option<Names>,
    spec: Value,
}

#[derive(Default, Deserialize)]
struct Names {
    name: Option<String>,
    namespace: Option<String>,
}

pub struct ClaimReview {
    name: String,
    namespace: Name,
    labels: Labels,
    created: WallTime,
    spec: Value,
    verdict: Verdict,
    largest_claim: SomeAmounts,
}

pub async fn respond(
    index: &Index,
    call: &Call,
    path: &ResourcePath,
    body: Body,
) -> Result<Response, ApiError> {
    let renderer = Renderer::negotiate(call, path)?;
    let (Some(namespace), None) = (&path.namespace, &path.name) else {
        let message = "create a ClaimReview at namespaces/NAMESPACE/claimreviews";
        return Err(ApiError::method_not_allowed(message));
    };
    let question: Question = body::json(body).await?;
    let names = question.metadata.unwrap_or_default();
    if (question.kind).is_some_and(|it| it != ClaimReview::KIND) {
        return Err(ApiError::bad_request("the kind must be ClaimReview"));
    }
    if (names.namespace).is_some_and(|it| !it.is_empty() && it != *namespace) {
        let message = "the namespace of the object does not match that of the request";
        return Err(ApiError::bad_request(message));
    }

    let book = lookup::book(index).await?;
    let namespace = lookup::namespace(index, namespace)?;
    let created = WallTime::now();
    let requests = requests(
        index.pods.scan(Some(namespace.name.clone()), |_| true),
        created,
    );
    let verdict = if namespace.is_terminating {
        Verdict::NamespaceTerminating
    } else {
        book.decide(&namespace.name, &ClaimSpec::parse(&question.spec), requests)
    };
    let mut response = renderer.one(&ClaimReview {
        name: names.name.unwrap_or_default(),
        verdict,
        largest_claim: book.largest_claim(&namespace, requests),
        spec: question.spec,
        labels: Labels::default(),
        namespace: namespace.name.clone(),
        created,
    })?;
    *response.status_mut() = StatusCode::CREATED;
    Ok(response)
}

impl Object for ClaimReview {
    const KIND: &str = "ClaimReview";
    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Status", "", "What would become of the claim"),
        Column::text("Details", "", "Why"),
    ];

    fn metadata(&self) -> Metadata<'_> {
        Metadata {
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
            "largestClaim": list(self.largest_claim),
        });
        json!({"spec": self.spec, "status": status})
    }

    fn cells(&self) -> impl Serialize {
        (&self.name, self.verdict.phase(), self.verdict.to_string())
    }
}

pub fn schema() -> Value {
    json!({
        "description": "Create one to learn what would become of a ResourceQuotaClaim. Nothing is stored or reserved.",
        "properties": {
            "spec": list_schema("The claim's spec. A resource that is left out stays as it is."),
            "status": {
                "type": "object",
                "description": "The answer.",
                "properties": {
                    "phase": field("string", "ACCEPTED, REJECTED or PENDING."),
                    "details": field("string", "Why, in the words that the claim would show."),
                    "largestClaim": list_schema("The most that a claim could get now."),
                },
            },
        },
    })
}
