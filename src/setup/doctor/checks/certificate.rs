//! Checks that the aggregator would accept the serving certificate.

use std::time::Duration;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use rustls::{
    CertificateError, Error, RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use serde_json::json;

use super::{
    permissions,
    secret::{self, CertificateSource, Issuer},
    workload,
};
use crate::setup::doctor::{
    finding::Finding,
    install::{self, ApiServiceInfo, InstallInfo},
    reader::{CheckError, CheckResult, ClusterReader},
};

pub const NAME: &str = "certificate";
pub const DEPENDS_ON: &[&str] = &[secret::NAME, workload::NAME];

/// A server that is down, or lacks its permissions, cannot renew its certificate.
const RENEWAL_DEPENDS_ON: &[&str] = &[permissions::NAME, secret::NAME, workload::NAME];

/// As in the alert `PlimsollCertificateExpiring`.
const EXPIRY_WARNING: Duration = Duration::from_hours(7 * 24);

struct StoredCertificate<'a> {
    source: CertificateSource<'a>,
    chain: Vec<u8>,
    ca_pem: Option<Vec<u8>>,
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let mut verifying = install.own_api_services()?;
    verifying.retain(|it| !it.skips_verification);
    let Some(source) = CertificateSource::from_server_flags(install.server()?) else {
        return Err(CheckError::Failed("it is not kept in a Secret".into()));
    };
    let secret: Option<Secret> = reader.get(&install.namespace, source.secret).await?;
    let mut data = secret.and_then(|it| it.data).unwrap_or_default();
    let stored = StoredCertificate {
        source,
        chain: data.remove(source.key).unwrap_or_default().0,
        ca_pem: data.remove("ca.crt").map(|it| it.0),
    };
    let finding = check_certificate(install, &stored, &verifying).map(|it| match source.issuer {
        Issuer::Plimsoll => it.inhibited_by(RENEWAL_DEPENDS_ON),
        Issuer::Other => it.inhibited_by(&[secret::NAME]),
    });
    Ok(Vec::from_iter(finding))
}

fn check_certificate(
    install: &InstallInfo,
    stored: &StoredCertificate<'_>,
    verifying: &[&ApiServiceInfo],
) -> Option<Finding> {
    let secret = stored.source.secret;
    let reissue = |finding| with_reissue_fix(finding, install, stored.source);
    let chain = parse_certificates(&stored.chain);
    let Some(Ok(leaf)) = chain.first().map(ParsedCertificate::try_from) else {
        let cause = format!("The Secret {secret} holds no usable certificate.");
        let finding = Finding::fault("certificate-missing", cause);
        return Some(match stored.source.issuer {
            Issuer::Plimsoll => finding.with_fix(
                "read why Plimsoll has not filled it",
                install.logs_command(),
            ),
            Issuer::Other => reissue(finding),
        });
    };

    let host = format!("{}.{}.svc", install::APP_NAME, install.namespace);
    if ServerName::try_from(host.as_str()).is_ok_and(|it| verify_server_name(&leaf, &it).is_err()) {
        let cause = format!("The serving certificate does not name {host}.");
        return Some(reissue(Finding::fault("certificate-wrong-name", cause)));
    }

    let algorithms = CryptoProvider::get_default()?.signature_verification_algorithms;
    // The API server's time is rounded down, so add 1 s for a certificate issued just now.
    let now = Duration::from_secs(install.now.as_second().unsigned_abs() + 1);
    let verify_at = |bundle: &[u8], now| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(parse_certificates(bundle));
        let (rest, now) = (&chain[1..], UnixTime::since_unix_epoch(now));
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, rest, now, algorithms.all)
    };
    let verify = |bundle: &[u8]| verify_at(bundle, now);
    let mut distrusting = Vec::new();
    for registration in verifying {
        match verify(&registration.ca_bundle) {
            Ok(()) => {}
            Err(error) if is_validity_period_error(&error) => {
                let cause = "The serving certificate has expired, or is not valid yet.";
                let finding = Finding::fault("certificate-expired", cause);
                return Some(reissue(finding.with_evidence(Some(error))));
            }
            Err(_) => distrusting.push(&registration.name),
        }
    }
    if distrusting.is_empty() {
        let later = |it: &&ApiServiceInfo| verify_at(&it.ca_bundle, now + EXPIRY_WARNING).err();
        let error = verifying.iter().find_map(later)?;
        let cause = "The serving certificate expires within a week.";
        let finding = Finding::warning("certificate-expiring", cause);
        return Some(reissue(finding.with_evidence(Some(error))));
    }

    let cause = "An APIService's caBundle lacks the CA of the serving certificate.";
    let finding = Finding::fault("ca-bundle-wrong", cause).with_objects(&distrusting);
    Some(
        match stored.ca_pem.clone().filter(|it| verify(it).is_ok()) {
            Some(authority) => finding.with_fix(
                "set it from the Secret, and stop whatever overwrites it",
                (install
                    .kubectl
                    .command("patch apiservice")
                    .args(&distrusting))
                .merge_patch(&json!({"spec": {"caBundle": ByteString(authority)}})),
            ),
            None => finding.with_fix(
                "set spec.caBundle to the CA's certificate, in base64",
                install
                    .kubectl
                    .command("edit apiservice")
                    .args(&distrusting),
            ),
        },
    )
}

fn with_reissue_fix(
    finding: Finding,
    install: &InstallInfo,
    source: CertificateSource<'_>,
) -> Finding {
    let command = |words| install.kubectl_in_ns(words).arg(source.secret);
    match source.issuer {
        Issuer::Plimsoll => finding.with_fix(
            "have Plimsoll issue a new one",
            command("annotate secret").arg("plimsoll.dev/rotate=now"),
        ),
        Issuer::Other => finding.with_fix(
            "have it issued again; the Secret's annotations name cert-manager's Certificate, if any",
            command("describe secret"),
        ),
    }
}

fn parse_certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    let all = CertificateDer::pem_slice_iter(pem);
    all.map_while(Result::ok).collect()
}

fn is_validity_period_error(error: &Error) -> bool {
    use CertificateError::{ExpiredContext, NotValidYetContext};
    matches!(
        error,
        Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. })
    )
}

#[cfg(test)]
mod tests {
    use plimsoll_lab::{Authority, Certificate};

    use super::*;
    use crate::setup::doctor::checks::finding_ids;

    #[test]
    fn each_reason_to_refuse_a_certificate_is_named() {
        let _ = crate::certs::crypto_provider().install_default();
        let (ca, other) = (Authority::new("a").unwrap(), Authority::new("b").unwrap());
        let right = || Certificate::serving(&["plimsoll.kube-system.svc"]);
        let install = InstallInfo::example(&["--tls-secret=s"], &[("v1.a", "plimsoll")]);
        let registration = ApiServiceInfo {
            ca_bundle: ca.pem().into(),
            ..install.api_services().unwrap()[0].clone()
        };
        for (certificate, issuer, expected) in [
            (right(), &ca, None),
            (right(), &other, Some("ca-bundle-wrong")),
            (right().expired(), &ca, Some("certificate-expired")),
            (
                Certificate::serving(&["x"]),
                &ca,
                Some("certificate-wrong-name"),
            ),
        ] {
            let stored = StoredCertificate {
                source: CertificateSource::from_server_flags(install.server().unwrap()).unwrap(),
                chain: certificate
                    .signed_by(issuer)
                    .unwrap()
                    .certificate_pem()
                    .into(),
                ca_pem: None,
            };
            let finding = check_certificate(&install, &stored, &[&registration]);
            assert_eq!(finding_ids(&finding), Vec::from_iter(expected));
            if expected.is_none() {
                // The lab's certificates last for 30 days.
                let mut later = InstallInfo::example(&[], &[]);
                later.now += Duration::from_hours(24 * 24);
                let finding = check_certificate(&later, &stored, &[&registration]);
                assert_eq!(finding_ids(&finding), ["certificate-expiring"]);
            }
        }
    }
}
