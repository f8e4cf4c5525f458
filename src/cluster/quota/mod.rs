//! What quotas are worked out from. Each part is watched from its first use.

mod config;
mod decode;
mod requests;
mod reservation_lease;

use std::sync::Arc;

use futures::{FutureExt, future::join};
use kube::Client;
use tokio::sync::watch;

#[cfg(test)]
pub use self::requests::ManagedQuota;
pub use self::{
    config::{ConfigProblem, ConfigState},
    requests::{QuotaClient, claim_reference},
    reservation_lease::ReservationLease,
};
use super::{Cache, WatchStatus, watch::watch_on_demand};
use crate::model::quota::{ConfigMapRef, Namespace, Quota, QuotaClaim, QuotaConfig};

#[derive(Default)]
pub struct QuotaCache {
    pub quotas: Arc<Cache<Quota>>,
    pub namespaces: Arc<Cache<Namespace>>,
    pub claims: Arc<Cache<QuotaClaim>>,
    /// `None` until the ConfigMap has been looked for.
    config: watch::Sender<Option<ConfigState>>,
    pub config_status: WatchStatus,
}

impl QuotaCache {
    /// Keeps the caches current, for ever.
    pub(super) async fn run_watches(&self, client: Client, config: ConfigMapRef) {
        tokio::join!(
            watch_on_demand::<decode::WatchedQuota>(client.clone(), &self.quotas),
            watch_on_demand::<Namespace>(client.clone(), &self.namespaces),
            watch_on_demand::<QuotaClaim>(client.clone(), &self.claims),
            config::watch_config(client.clone(), &config, &self.config, &self.config_status),
        );
    }

    /// Starts to watch quotas and the configuration. The result ends once both have been read, and
    /// need not be awaited.
    pub fn wait_for_quota_sync(&self) -> impl Future<Output = ()> {
        join(
            self.quotas.wait_for_sync(),
            self.config_status.wait_for_initial_list(),
        )
        .map(drop)
    }

    #[cfg(test)]
    pub fn set_config(&self, config: QuotaConfig) {
        let (good, problem) = (Some(config), None);
        self.config.send_replace(Some(ConfigState {
            last_valid: good,
            problem,
        }));
        self.config_status.mark_initial_list_done();
    }

    pub fn config_changes(&self) -> watch::Receiver<Option<ConfigState>> {
        self.config.subscribe()
    }

    /// The last good configuration. `None` without one, or before the quotas are listed.
    pub fn config(&self) -> Option<QuotaConfig> {
        let config = self.config.borrow().as_ref()?.last_valid;
        config.filter(|_| self.quotas.is_synced())
    }

    /// What is wrong with the ConfigMap as it is now.
    pub fn config_problem(&self) -> Option<ConfigProblem> {
        self.config.borrow().as_ref()?.problem.clone()
    }

    /// Whether quotas and the configuration have been read.
    pub fn is_synced(&self) -> bool {
        self.quotas.is_synced() && self.config.borrow().is_some()
    }
}
