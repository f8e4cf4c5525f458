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

use self::keys::{Facts, Keys};
use super::{Identity, self_signed};
use crate::cluster::{Mirror, Registration, follow_one, mirror};

const ROTATE_ANNOTATION: &str = "plimsoll.dev/rotate";
/// How long each step of a rotation gets to reach every API server and replica.
const OVERLAP: Duration = Duration::from_secs(30);
const RECHECK_PERIOD: Duration = Duration::from_secs(2);
/// Slows a fight with something that keeps resetting the Secret or the `caBundle`.
const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_millis(100);
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Place {
    pub namespace: String,
    pub secret: String,
    pub service: String,
}

pub struct SharedCertificate {
    client: Client,
    place: Place,
    registrations: Arc<Mirror<Registration>>,
    served: watch::Sender<Arc<CertifiedKey>>,
    is_loaded: watch::Sender<bool>,
    keys: Option<Keys>,
    /// Since when the keys have been the same, and their bundle everywhere.
    in_place_since: Option<Instant>,
}

impl SharedCertificate {
    /// Until the Secret is read, a self-signed certificate answers the probes.
    pub fn new(client: Client, place: Place) -> Result<Self> {
        Ok(Self {
            client,
            place,
            registrations: Arc::default(),
            served: watch::Sender::new(self_signed()?.current()),
            is_loaded: watch::Sender::new(false),
            keys: None,
            in_place_since: None,
        })
    }

    pub fn identity(&self) -> Identity {
        Identity(self.served.subscribe())
    }

    pub fn is_loaded(&self) -> watch::Receiver<bool> {
        self.is_loaded.subscribe()
    }

    /// Runs for ever.
    pub async fn maintain(self) {
        let (client, registrations) = (self.client.clone(), self.registrations.clone());
        tokio::join!(
            mirror::<Registration>(client, &registrations),
            self.follow_secret()
        );
    }

    async fn follow_secret(mut self) {
        let mut updates = pin!(follow_one(self.secrets(), &self.place.secret));
        let mut registrations = self.registrations.changes();
        let mut secret = updates.next().await.flatten();
        loop {
            let result = timeout(ROUND_TIMEOUT, self.round(secret.as_ref())).await;
            if let Err(error) = result.map_err(anyhow::Error::from).flatten()
                && !matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
            {
                warn!(
                    secret = self.place.secret,
                    cause = error.root_cause().to_string(),
                    "{error}"
                );
            }
            sleep(PAUSE_BETWEEN_ROUNDS).await;
            tokio::select! {
                Some(state) = updates.next() => secret = state,
                _ = registrations.changed() => {}
                () = sleep(RECHECK_PERIOD) => {}
            }
        }
    }

    async fn round(&mut self, secret: Option<&Secret>) -> Result<()> {
        let stored = self.adopt(secret);
        // Even without its Secret, a replica keeps the aggregator trusting what it serves.
        let published = self.publish().await;
        let (secret, stored) = stored?;
        self.advance(secret, stored.as_ref()).await.and(published)
    }

    /// Serves what the Secret holds. That is `None` when it is empty.
    fn adopt<'a>(&mut self, secret: Option<&'a Secret>) -> Result<(&'a Secret, Option<Keys>)> {
        let secret =
            secret.context("the certificate Secret is missing: apply the manifests again")?;
        let stored = keys_in(secret)?;
        if let Some(keys) = stored.as_ref().filter(|_| stored != self.keys) {
            self.served.send_replace(Arc::new(keys.leaf.load()?));
            self.is_loaded.send_replace(true);
            (self.keys, self.in_place_since) = (stored.clone(), None);
            info!(secret = self.place.secret, "loaded the shared certificate");
        }
        Ok((secret, stored))
    }

    /// Sets `caBundle` on the APIServices that point at this server, and on no other.
    async fn publish(&mut self) -> Result<()> {
        let Some(keys) = self
            .keys
            .as_ref()
            .filter(|_| self.registrations.is_synced())
        else {
            return Ok(());
        };
        let own = Some((self.place.namespace.clone(), self.place.service.clone()));
        let bundle = keys.bundle().into_bytes();
        let is_outdated = |it: &Registration| it.service == own && it.ca_bundle != bundle;
        let outdated: Vec<_> = self.registrations.scan(None, is_outdated).collect();
        if outdated.is_empty() {
            self.in_place_since.get_or_insert_with(Instant::now);
            return Ok(());
        }
        self.in_place_since = None;
        // It may be this replica that is behind.
        let newest = self
            .secrets()
            .get_opt(&self.place.secret)
            .await
            .context("cannot read the certificate Secret")?;
        if newest
            .and_then(|it| keys_in(&it).ok()?)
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
    async fn advance(&self, secret: &Secret, stored: Option<&Keys>) -> Result<()> {
        let host = format!("{}.{}.svc", self.place.service, self.place.namespace);
        let facts = Facts {
            now: Timestamp::now(),
            host: &host,
            is_settled: self
                .in_place_since
                .is_some_and(|since| since.elapsed() >= OVERLAP),
            wants_rotation: secret.annotations().contains_key(ROTATE_ANNOTATION),
        };
        // A Secret that something has emptied gets back what is being served.
        let next = match (stored, &self.keys) {
            (Some(stored), _) => stored.advance(&facts)?,
            (None, Some(served)) => served.clone(),
            (None, None) => Keys::new(&host, facts.now)?,
        };
        let mut changed = secret.clone();
        next.write(changed.data.get_or_insert_default());
        if facts.wants_rotation && next.is_announcing() {
            changed.annotations_mut().remove(ROTATE_ANNOTATION);
        }
        if changed != *secret {
            let written = self
                .secrets()
                .replace(&self.place.secret, &PostParams::default(), &changed)
                .await;
            written.context("cannot write the certificate Secret")?;
        }
        Ok(())
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.place.namespace)
    }
}

/// Content that Plimsoll cannot read is never overwritten: it may be someone's only copy of a key.
fn keys_in(secret: &Secret) -> Result<Option<Keys>> {
    let data = secret.data.as_ref().filter(|data| !data.is_empty());
    let keys = data.map(Keys::read).transpose();
    keys.context(
        "the certificate Secret holds something else: remove its data, and Plimsoll fills it again",
    )
}
