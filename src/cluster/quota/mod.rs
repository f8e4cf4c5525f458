//! What quotas are worked out from. Each part is watched from its first use.

mod config;
mod decode;
mod ledger;
mod requests;

use std::sync::Arc;

use futures::{FutureExt, future::join};
use kube::Client;
use tokio::sync::watch;

#[cfg(test)]
pub use self::requests::ManagedQuota;
pub use self::{
    config::{Complaint, ConfigState},
    ledger::ReservationLease,
    requests::{QuotaClient, claim_reference},
};
use super::{Freshness, Mirror, watch::watch_on_demand};
use crate::model::quota::{Claim, Config, ConfigRef, Namespace, Quota};

#[derive(Default)]
pub struct QuotaIndex {
    pub quotas: Arc<Mirror<Quota>>,
    pub namespaces: Arc<Mirror<Namespace>>,
    pub claims: Arc<Mirror<Claim>>,
    /// `None` until the ConfigMap has been looked for.
    config: watch::Sender<Option<ConfigState>>,
    pub config_status: Freshness,
}

impl QuotaIndex {
    /// Keeps the caches current, for ever.
    pub(super) async fn run_watches(&self, client: Client, config: ConfigRef) {
        tokio::join!(
            watch_on_demand::<decode::WatchedQuota>(client.clone(), &self.quotas),
            watch_on_demand::<Namespace>(client.clone(), &self.namespaces),
            watch_on_demand::<Claim>(client.clone(), &self.claims),
            config::follow(client.clone(), &config, &self.config, &self.config_status),
        );
    }

    /// Starts to watch quotas and the configuration. The result ends once both have been read, and
    /// need not be awaited.
    pub fn quotas_synced(&self) -> impl Future<Output = ()> {
        join(self.quotas.synced(), self.config_status.listed()).map(drop)
    }

    #[cfg(test)]
    pub fn set_config(&self, config: Config) {
        let (good, complaint) = (Some(config), None);
        self.config
            .send_replace(Some(ConfigState { good, complaint }));
        self.config_status.mark_listed();
    }

    pub fn config_changes(&self) -> watch::Receiver<Option<ConfigState>> {
        self.config.subscribe()
    }

    /// The last good configuration. `None` without one, or before the quotas are listed.
    pub fn config(&self) -> Option<Config> {
        let config = self.config.borrow().as_ref()?.good;
        config.filter(|_| self.quotas.is_synced())
    }

    /// What is wrong with the ConfigMap as it is now.
    pub fn complaint(&self) -> Option<Complaint> {
        self.config.borrow().as_ref()?.complaint.clone()
    }

    /// Whether quotas and the configuration have been read.
    pub fn is_synced(&self) -> bool {
        self.quotas.is_synced() && self.config.borrow().is_some()
    }
}
