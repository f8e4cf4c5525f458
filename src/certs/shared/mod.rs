//! The certificate that the replicas share through a Secret, and the `caBundle` that goes with it.
//!
//! Every replica does the same, leader or not. Each write is conditional on what was read, so the
//! first one wins and the others adopt it.

mod keys;

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::{
    ByteString, api::core::v1::Secret, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use rustls::sign::CertifiedKey;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tracing::{info, warn};

use self::keys::{CertificateSet, RotationInput};
use super::{TlsIdentity, generate_self_signed};
use crate::cluster::{ApiServiceRecord, Cache, watch_cluster_wide, watch_object};

const ROTATE_ANNOTATION: &str = "plimsoll.dev/rotate";
/// How long each step of a rotation gets to reach every API server and replica.
const PROPAGATION_DELAY: Duration = Duration::from_secs(30);
const RECHECK_PERIOD: Duration = Duration::from_secs(2);
/// Limits the write rate if something keeps resetting the Secret or the `caBundle`.
const RECONCILE_PAUSE: Duration = Duration::from_millis(100);
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct CertificateLocation {
    pub namespace: String,
    pub secret: String,
    pub service: String,
}

pub struct SharedCertificate {
    client: Client,
    location: CertificateLocation,
    api_services: Arc<Cache<ApiServiceRecord>>,
    served: watch::Sender<Arc<CertifiedKey>>,
    is_loaded: watch::Sender<bool>,
    keys: Option<CertificateSet>,
    /// Since when the certificates have been unchanged and every APIService has had their bundle.
    published_since: Option<Instant>,
}

impl SharedCertificate {
    /// Until the Secret is read, a self-signed certificate answers the probes.
    pub fn new(client: Client, place: CertificateLocation) -> Result<Self> {
        Ok(Self {
            client,
            location: place,
            api_services: Arc::default(),
            served: watch::Sender::new(generate_self_signed()?.current()),
            is_loaded: watch::Sender::new(false),
            keys: None,
            published_since: None,
        })
    }

    pub fn identity(&self) -> TlsIdentity {
        TlsIdentity(self.served.subscribe())
    }

    pub fn is_loaded(&self) -> watch::Receiver<bool> {
        self.is_loaded.subscribe()
    }

    /// Runs for ever.
    pub async fn run(self) {
        let (client, registrations) = (self.client.clone(), self.api_services.clone());
        tokio::join!(
            watch_cluster_wide::<ApiServiceRecord>(client, &registrations),
            self.watch_secret()
        );
    }

    async fn watch_secret(mut self) {
        let mut updates = pin!(watch_object(self.secrets(), &self.location.secret));
        let mut registrations = self.api_services.changes();
        let mut secret = updates.next().await.flatten();
        loop {
            let result = timeout(RECONCILE_TIMEOUT, self.reconcile(secret.as_ref())).await;
            if let Err(error) = result.map_err(anyhow::Error::from).flatten()
                && !matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
            {
                warn!(
                    secret = self.location.secret,
                    cause = error.root_cause().to_string(),
                    "{error}"
                );
            }
            sleep(RECONCILE_PAUSE).await;
            tokio::select! {
                Some(state) = updates.next() => secret = state,
                _ = registrations.changed() => {}
                () = sleep(RECHECK_PERIOD) => {}
            }
        }
    }

    async fn reconcile(&mut self, secret: Option<&Secret>) -> Result<()> {
        let stored = self.load_from_secret(secret);
        // Even without its Secret, a replica keeps the aggregator trusting what it serves.
        let published = self.publish_ca_bundle().await;
        let (secret, stored) = stored?;
        self.update_secret(secret, stored.as_ref())
            .await
            .and(published)
    }

    /// Starts serving the certificate in the Secret. The set is `None` when the Secret is empty.
    fn load_from_secret<'a>(
        &mut self,
        secret: Option<&'a Secret>,
    ) -> Result<(&'a Secret, Option<CertificateSet>)> {
        let secret =
            secret.context("the certificate Secret is missing: apply the manifests again")?;
        let stored = parse_secret(secret)?;
        if let Some(keys) = stored.as_ref().filter(|_| stored != self.keys) {
            self.served
                .send_replace(Arc::new(keys.leaf.to_certified_key()?));
            self.is_loaded.send_replace(true);
            (self.keys, self.published_since) = (stored.clone(), None);
            info!(
                secret = self.location.secret,
                "loaded the shared certificate"
            );
        }
        Ok((secret, stored))
    }

    /// Sets `caBundle` on the APIServices that point at this server, and on no other.
    async fn publish_ca_bundle(&mut self) -> Result<()> {
        let Some(keys) = self.keys.as_ref().filter(|_| self.api_services.is_synced()) else {
            return Ok(());
        };
        let own = Some((
            self.location.namespace.clone(),
            self.location.service.clone(),
        ));
        let bundle = keys.ca_bundle().into_bytes();
        let is_outdated = |it: &ApiServiceRecord| it.service == own && it.ca_bundle != bundle;
        let outdated: Vec<_> = self.api_services.scan(None, is_outdated).collect();
        if outdated.is_empty() {
            self.published_since.get_or_insert_with(Instant::now);
            return Ok(());
        }
        self.published_since = None;
        // This replica's copy of the Secret may be the stale one.
        let newest = self
            .secrets()
            .get_opt(&self.location.secret)
            .await
            .context("cannot read the certificate Secret")?;
        if newest
            .and_then(|it| parse_secret(&it).ok()?)
            .is_some_and(|newest| newest != *keys)
        {
            return Ok(());
        }
        let (api, params) = (
            Api::<APIService>::all(self.client.clone()),
            PatchParams::default(),
        );
        let mut result = Ok(());
        for registration in outdated {
            let patch = Patch::Merge(json!({
                "metadata": {"resourceVersion": registration.resource_version},
                "spec": {"caBundle": ByteString(bundle.clone()), "insecureSkipTLSVerify": null},
            }));
            match api.patch(&registration.name, &params, &patch).await {
                Ok(_) => info!(api_service = &*registration.name, "set caBundle"),
                Err(error) => result = Err(error),
            }
        }
        result.context("cannot set caBundle on an APIService")
    }

    /// Writes the next state of the Secret, if one is due.
    async fn update_secret(&self, secret: &Secret, stored: Option<&CertificateSet>) -> Result<()> {
        let host = format!("{}.{}.svc", self.location.service, self.location.namespace);
        let input = RotationInput {
            now: Timestamp::now(),
            host: &host,
            has_propagated: self
                .published_since
                .is_some_and(|since| since.elapsed() >= PROPAGATION_DELAY),
            wants_rotation: secret.annotations().contains_key(ROTATE_ANNOTATION),
        };
        // A Secret that something has emptied gets back what is being served.
        let next = match (stored, &self.keys) {
            (Some(stored), _) => stored.renew_if_due(&input)?,
            (None, Some(served)) => served.clone(),
            (None, None) => CertificateSet::new(&host, input.now)?,
        };
        let mut changed = secret.clone();
        next.write_secret_data(changed.data.get_or_insert_default());
        if input.wants_rotation && next.is_publishing_next_ca() {
            changed.annotations_mut().remove(ROTATE_ANNOTATION);
        }
        if changed != *secret {
            let written = self
                .secrets()
                .replace(&self.location.secret, &PostParams::default(), &changed)
                .await;
            written.context("cannot write the certificate Secret")?;
        }
        Ok(())
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.location.namespace)
    }
}

/// Content that Plimsoll cannot read is never overwritten: it may be someone's only copy of a key.
fn parse_secret(secret: &Secret) -> Result<Option<CertificateSet>> {
    let data = secret.data.as_ref().filter(|data| !data.is_empty());
    let keys = data.map(CertificateSet::from_secret_data).transpose();
    keys.context(
        "the certificate Secret holds data that Plimsoll did not write: remove its data, and Plimsoll fills it again",
    )
}
