//! Publishes the serving certificate's fingerprint in a ConfigMap that the agents mount.
//!
//! That works for a certificate from any issuer. Mounting the Secret instead would let every kubelet
//! read the keys in it.

use std::{collections::BTreeMap, fmt::Write, pin::pin, time::Duration};

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::PostParams};
use ring::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use tokio::time::sleep;
use tracing::warn;

use super::TlsIdentity;
use crate::{
    cluster::{RequestError, watch_object, with_request_timeout},
    model::keys::FINGERPRINTS_CONFIG_MAP as CONFIG_MAP,
};

/// Another certificate's entry is removed at this age. A replica that still uses it adds it again.
const MAX_AGE_OF_OTHERS: SignedDuration = SignedDuration::from_hours(1);
const RECHECK_PERIOD: Duration = Duration::from_secs(5);
const MIN_WRITE_INTERVAL: Duration = Duration::from_millis(500);

/// The SHA-256 of the certificate, in lower-case hexadecimal.
pub fn fingerprint(certificate: &CertificateDer<'_>) -> String {
    digest(&SHA256, certificate)
        .as_ref()
        .iter()
        .fold(String::new(), |mut text, byte| {
            let _ = write!(text, "{byte:02x}");
            text
        })
}

/// Runs for ever, on every replica.
pub async fn publish_fingerprint(client: kube::Client, namespace: &str, identity: TlsIdentity) {
    let api = Api::<ConfigMap>::namespaced(client, namespace);
    let mut updates = pin!(watch_object(api.clone(), CONFIG_MAP));
    let mut stored = updates.next().await.flatten();
    loop {
        if let Some((mut config_map, certificate)) =
            stored.clone().zip(identity.current().cert.first())
            && update_entries(
                config_map.data.get_or_insert_default(),
                &fingerprint(certificate),
                Timestamp::now(),
            )
        {
            let params = PostParams::default();
            match with_request_timeout(api.replace(CONFIG_MAP, &params, &config_map)).await {
                Ok(_) | Err(RequestError::Conflict) => {}
                Err(error) => warn!(%error, "cannot write the ConfigMap {CONFIG_MAP}"),
            }
        } else if stored.is_none() {
            warn!(
                "the ConfigMap {CONFIG_MAP} is missing, so no agent trusts this server; run plimsoll doctor"
            );
        }
        sleep(MIN_WRITE_INTERVAL).await;
        tokio::select! {
            Some(state) = updates.next() => stored = state,
            () = sleep(RECHECK_PERIOD) => {}
        }
    }
}

/// Each key is a fingerprint, and its value is when it was added. Returns whether anything changed.
fn update_entries(entries: &mut BTreeMap<String, String>, own: &str, now: Timestamp) -> bool {
    let before = entries.clone();
    let is_recent = |added: &str| {
        added
            .parse()
            .is_ok_and(|it| now.duration_since(it) < MAX_AGE_OF_OTHERS)
    };
    entries.retain(|key, added| key == own || is_recent(added));
    entries
        .entry(own.to_owned())
        .or_insert_with(|| format!("{now:.0}"));
    *entries != before
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replicas_with_different_certificates_agree_and_an_old_one_is_dropped() {
        let (mut entries, start) = (BTreeMap::new(), Timestamp::UNIX_EPOCH);
        assert!(update_entries(&mut entries, "a", start));
        assert!(update_entries(&mut entries, "b", start));
        assert!(!update_entries(&mut entries, "a", start));
        assert!(update_entries(&mut entries, "b", start + MAX_AGE_OF_OTHERS));
        assert_eq!(entries.keys().collect::<Vec<_>>(), ["b"]);
        assert!(!update_entries(
            &mut entries,
            "b",
            start + MAX_AGE_OF_OTHERS * 9
        ));
    }
}
