//! What the quota resources are worked out from.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use crate::{api::reply::ApiError, cluster::Index, model::quota::Namespace, policy::quota::Book};

/// How long the first request waits for the watches that it starts.
const SYNC_PATIENCE: Duration = Duration::from_secs(10);

pub async fn book(index: &Index) -> Result<Book, ApiError> {
    let watched = &index.quota;
    let synced = async { tokio::join!(watched.quotas_synced(), watched.namespaces.synced()) };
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

pub fn namespace(index: &Index, name: &str) -> Result<Arc<Namespace>, ApiError> {
    let found = index.quota.namespaces.get(None, name);
    found.ok_or_else(|| ApiError::not_found("", "namespaces", name))
}
