//! What quotas are worked out from. Each part is watched from its first use.

mod config;
mod decode;
mod ledger;
mod requests;

use std::sync::Arc;

use kube::Client;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::{
    config::{Complaint, ConfigState},
    ledger::Ledger,
    requests::{QuotaClient, claim_reference},
};
use super::{Freshness, Mirror, mirror};
use crate::model::quota::{Claim, Config, ConfigRef, Namespace, Quota};

#[derive(Default)]
pub struct QuotaIndex {
    pub quotas: Arc<Mirror<Quota>>,
    pub namespaces: Arc<Mirror<Namespace>>,
    pub claims: Arc<Mirror<Claim>>,
    /// `None` until the ConfigMap has been looked for.
    config: watch::Sender<Option<ConfigState>>,
    pub(super) config_freshness: Freshness,
    uses_quotas: CancellationToken,
    uses_namespaces: CancellationToken,
    uses_claims: CancellationToken,
}

impl QuotaIndex {
    /// Keeps the index current, for ever.
    pub(super) async fn follow(&self, client: Client, config: ConfigRef) {
        let quotas = async {
            self.uses_quotas.cancelled().await;
            tokio::join!(
                mirror::<decode::WatchedQuota>(client.clone(), &self.quotas),
                config::follow(
                    client.clone(),
                    &config,
                    &self.config,
                    self.config_freshness.clone()
                ),
            );
        };
        let namespaces = async {
            self.uses_namespaces.cancelled().await;
            mirror::<Namespace>(client.clone(), &self.namespaces).await;
        };
        let claims = async {
            self.uses_claims.cancelled().await;
            mirror::<Claim>(client.clone(), &self.claims).await;
        };
        tokio::join!(quotas, namespaces, claims);
    }

    /// Starts to watch quotas and the configuration. The result ends once both have been read, and
    /// need not be awaited.
    pub fn use_quotas(&self) -> impl Future<Output = ()> {
        self.uses_quotas.cancel();
        async {
            self.quotas.synced().await;
            // Cannot fail: `self` holds the sender.
            let _ = self.config_changes().wait_for(Option::is_some).await;
        }
    }

    /// Likewise, for namespaces.
    pub fn use_namespaces(&self) -> impl Future<Output = ()> {
        self.uses_namespaces.cancel();
        self.namespaces.synced()
    }

    /// Likewise, for claims.
    pub fn use_claims(&self) -> impl Future<Output = ()> {
        self.uses_claims.cancel();
        self.claims.synced()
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
