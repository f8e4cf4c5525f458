//! Checks the serving certificate's Secret. No pod can become Ready without it.

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use crate::setup::doctor::{
    expected::ExpectedManifests,
    finding::Finding,
    install::InstallInfo,
    reader::{CheckResult, ClusterReader},
    server::ServerDeployment,
};

pub const NAME: &str = "secret";
pub const DEPENDS_ON: &[&str] = &[];

/// The keys that Plimsoll writes when it issues the certificate itself.
const MANAGED_KEYS: [&str; 4] = ["ca.crt", "signing-ca.key", "tls.crt", "tls.key"];

#[derive(Clone, Copy)]
pub struct CertificateSource<'a> {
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

impl<'a> CertificateSource<'a> {
    /// `None` when the certificate is in no Secret.
    pub fn from_server_flags(server: &'a ServerDeployment) -> Option<Self> {
        let (issuer, (secret, key)) = match server.flag_value("tls-cert-file") {
            Some(file) => (Issuer::Other, server.secret_mounted_at(file)?),
            None => (
                Issuer::Plimsoll,
                (server.flag_value("tls-secret")?, "tls.crt"),
            ),
        };
        Some(Self {
            secret,
            key,
            issuer,
        })
    }
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let Some(source) = CertificateSource::from_server_flags(install.server()?) else {
        return Ok(Vec::new());
    };
    match reader.get(&install.namespace, source.secret).await? {
        Some(secret) => Ok(Vec::from_iter(check_secret_keys(install, source, secret))),
        None => Ok(vec![missing_secret_finding(install, source)?]),
    }
}

fn check_secret_keys(
    install: &InstallInfo,
    source: CertificateSource<'_>,
    secret: Secret,
) -> Option<Finding> {
    let data = secret.data.unwrap_or_default();
    let is_whole = MANAGED_KEYS.iter().all(|key| data.contains_key(*key));
    if source.issuer == Issuer::Other || data.is_empty() || is_whole {
        return None;
    }
    let name = source.secret;
    let cause =
        format!("The Secret {name} holds data that Plimsoll did not write, and won't overwrite.");
    let empty = install.kubectl_in_ns("patch secret").arg(name);
    Some(Finding::fault("tls-secret-foreign", cause).with_fix(
        "save any key that you need from it, then empty it; Plimsoll fills it again",
        empty.merge_patch(&json!({"data": null})),
    ))
}

fn missing_secret_finding(
    install: &InstallInfo,
    source: CertificateSource<'_>,
) -> CheckResult<Finding> {
    let name = source.secret;
    let cause = format!("The Secret {name}, which holds the serving certificate, is missing.");
    let finding = Finding::fault("tls-secret-missing", cause);
    Ok(match source.issuer {
        Issuer::Plimsoll => install.with_restore_fix(
            finding,
            "apply it from the manifests again; Plimsoll fills it, but may not create it",
            ExpectedManifests::for_server(install)?.apply_secret_command(name),
        ),
        Issuer::Other => finding
            .with_fix(
                "with cert-manager, see why it has not issued the certificate",
                install.kubectl_in_ns("describe certificates.cert-manager.io"),
            )
            .with_fix(
                "with your own CA, create it from your files",
                (install.kubectl_in_ns("create secret tls --cert=tls.crt --key=tls.key")).arg(name),
            ),
    })
}
