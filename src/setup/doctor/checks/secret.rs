//! Is the Secret for the serving certificate there? No pod can get ready without it.

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use crate::setup::doctor::{
    finding::Finding,
    install::Install,
    probe::{Fact, Probe},
    server::Server,
    shipped::Shipped,
};

pub const NAME: &str = "secret";
pub const NEEDS: &[&str] = &[];

/// What Plimsoll writes into a Secret of its own.
const SHARED_KEYS: [&str; 4] = ["ca.crt", "signing-ca.key", "tls.crt", "tls.key"];

/// Where the serving certificate is kept.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub secret: &'a str,
    pub key: &'a str,
    pub issuer: Issuer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Issuer {
    Plimsoll,
    /// cert-manager, or the user's own CA.
    Other,
}

impl<'a> Source<'a> {
    /// `None` when the certificate is in no Secret.
    pub fn of(server: &'a Server) -> Option<Self> {
        let (issuer, (secret, key)) = match server.flag("tls-cert-file") {
            Some(file) => (Issuer::Other, server.secret_at(file)?),
            None => (Issuer::Plimsoll, (server.flag("tls-secret")?, "tls.crt")),
        };
        Some(Self {
            secret,
            key,
            issuer,
        })
    }
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let Some(source) = Source::of(install.server()?) else {
        return Ok(Vec::new());
    };
    match probe.get(&install.namespace, source.secret).await? {
        Some(secret) => Ok(Vec::from_iter(judge(install, source, secret))),
        None => Ok(vec![missing(install, source)?]),
    }
}

fn judge(install: &Install, source: Source<'_>, secret: Secret) -> Option<Finding> {
    let data = secret.data.unwrap_or_default();
    let is_whole = SHARED_KEYS.iter().all(|key| data.contains_key(*key));
    if source.issuer == Issuer::Other || data.is_empty() || is_whole {
        return None;
    }
    let name = source.secret;
    let cause = format!("The Secret {name} holds something else, which Plimsoll won't overwrite.");
    let empty = install.here("patch secret").arg(name);
    Some(Finding::fault("tls-secret-foreign", cause).fix(
        "save any key that you need from it, then empty it; Plimsoll fills it again",
        empty.merge_patch(&json!({"data": null})),
    ))
}

fn missing(install: &Install, source: Source<'_>) -> Fact<Finding> {
    let name = source.secret;
    let cause = format!("The Secret {name}, which holds the serving certificate, is missing.");
    let finding = Finding::fault("tls-secret-missing", cause);
    Ok(match source.issuer {
        Issuer::Plimsoll => install.with_restore(
            finding,
            "apply it from the manifests again; Plimsoll fills it, but may not create it",
            Shipped::like(install)?.restore_secret(name),
        ),
        Issuer::Other => finding
            .fix(
                "with cert-manager, see why it has not issued the certificate",
                install.here("describe certificates.cert-manager.io"),
            )
            .fix(
                "with your own CA, create it from your files",
                (install.here("create secret tls --cert=tls.crt --key=tls.key")).arg(name),
            ),
    })
}
