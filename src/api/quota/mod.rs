//! `quota.plimsoll.dev`: what is left to claim, and what would become of a claim.

mod capacity;
mod review;
mod usage;
mod wire;

use std::{sync::Arc, time::Duration};

use axum::{body::Body, response::Response};
use tokio::time::timeout;

use self::{capacity::ClusterCapacity, review::ClaimReview, usage::NamespaceUsage};
use super::{
    Sources,
    catalog::{Group, Resource, Verbs},
    reply::{ApiError, Object, Streams},
    request::{Call, ResourcePath},
};
use crate::{cluster::Index, model::quota::Namespace, policy::quota::Book};

/// How long the first request waits for the watches that it starts.
const SYNC_PATIENCE: Duration = Duration::from_secs(10);

pub const GROUP: Group = Group {
    name: "quota.plimsoll.dev",
    versions: &["v1"],
    resources: &[
        Resource {
            plural: "claimreviews",
            kind: ClaimReview::KIND,
            namespaced: true,
            verbs: Verbs::Create,
            schema: review::schema,
        },
        Resource {
            plural: "clustercapacities",
            kind: ClusterCapacity::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: capacity::schema,
        },
        Resource {
            plural: "namespaceusages",
            kind: NamespaceUsage::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: usage::schema,
        },
    ],
};

pub async fn respond(
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    body: Body,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let index = &sources.index;
    match &*path.resource {
        "claimreviews" => review::respond(index, call, path, body).await,
        "clustercapacities" => capacity::respond(book(index).await?, call, path, streams),
        _ => usage::respond(sources, book(index).await?, call, path, streams),
    }
}

async fn book(index: &Index) -> Result<Book, ApiError> {
    let watched = &index.quota;
    let synced = async { tokio::join!(watched.use_quotas(), watched.use_namespaces()) };
    timeout(SYNC_PATIENCE, synced).await.map_err(|_| {
        ApiError::unavailable("Plimsoll has not read the quotas, namespaces and --quota-config yet")
    })?;
    let config = watched.config().ok_or_else(|| {
        let mistake = watched.complaint().map(|it| it.note).unwrap_or_default();
        ApiError::unavailable(format!("--quota-config has a mistake: {mistake}"))
    })?;
    let nodes = index.nodes.scan(None, |_| true);
    Ok(Book::new(
        &config,
        nodes,
        watched.quotas.scan(None, |_| true),
    ))
}

fn namespace(index: &Index, name: &str) -> Result<Arc<Namespace>, ApiError> {
    let found = index.quota.namespaces.get(None, name);
    found.ok_or_else(|| ApiError::not_found("", "namespaces", name))
}
