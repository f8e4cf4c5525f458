//! Reads the cached objects that the quota resources are computed from.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use crate::{
    api::reply::ApiError, cluster::ClusterCache, model::quota::Namespace,
    policy::quota::QuotaAccounting,
};

/// How long the first request waits for the watches that it starts.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn load_accounting(cache: &ClusterCache) -> Result<QuotaAccounting, ApiError> {
    let watched = &cache.quota;
    let synced = async {
        tokio::join!(
            watched.wait_for_quota_sync(),
            watched.namespaces.wait_for_sync()
        )
    };
    timeout(SYNC_TIMEOUT, synced).await.map_err(|_| {
        ApiError::unavailable("Plimsoll has not read the quotas, namespaces and --quota-config yet")
    })?;
    let config = watched.config().ok_or_else(|| {
        let problem = watched
            .config_problem()
            .map(|it| it.note)
            .unwrap_or_default();
        ApiError::unavailable(format!("--quota-config is invalid: {problem}"))
    })?;
    let nodes = cache.nodes.scan(None, |_| true);
    Ok(QuotaAccounting::new(
        &config,
        nodes,
        watched.quotas.scan(None, |_| true),
    ))
}

pub fn get_namespace(cache: &ClusterCache, name: &str) -> Result<Arc<Namespace>, ApiError> {
    let found = cache.quota.namespaces.get(None, name);
    found.ok_or_else(|| ApiError::not_found("", "namespaces", name))
}
