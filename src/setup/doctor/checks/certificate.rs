//! Would the aggregator accept the serving certificate?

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
    secret::{self, Issuer, Source},
    workload,
};
use crate::setup::doctor::{
    finding::Finding,
    install::{self, Install, Registration},
    probe::{Fact, Probe, Unknown},
};

pub const NAME: &str = "certificate";
pub const NEEDS: &[&str] = &[secret::NAME, workload::NAME];

/// A server that is down, or lacks its permissions, cannot keep its certificate in order.
const UPKEEP: &[&str] = &[permissions::NAME, secret::NAME, workload::NAME];

/// As in the alert `PlimsollCertificateExpiring`.
const EXPIRY_WARNING: Duration = Duration::from_hours(7 * 24);

struct Stored<'a> {
    source: Source<'a>,
    chain: Vec<u8>,
    authority: Option<Vec<u8>>,
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let mut verifying = install.own_registrations()?;
    verifying.retain(|it| !it.skips_verification);
    let Some(source) = Source::of(install.server()?) else {
        return Err(Unknown::Failed("it is not kept in a Secret".into()));
    };
    let secret: Option<Secret> = probe.get(&install.namespace, source.secret).await?;
    let mut data = secret.and_then(|it| it.data).unwrap_or_default();
    let stored = Stored {
        source,
        chain: data.remove(source.key).unwrap_or_default().0,
        authority: data.remove("ca.crt").map(|it| it.0),
    };
    let finding = judge(install, &stored, &verifying).map(|it| match source.issuer {
        Issuer::Plimsoll => it.echo_of(UPKEEP),
        Issuer::Other => it.echo_of(&[secret::NAME]),
    });
    Ok(Vec::from_iter(finding))
}

fn judge(install: &Install, stored: &Stored<'_>, verifying: &[&Registration]) -> Option<Finding> {
    let secret = stored.source.secret;
    let reissue = |finding| with_reissue(finding, install, stored.source);
    let chain = certificates(&stored.chain);
    let Some(Ok(leaf)) = chain.first().map(ParsedCertificate::try_from) else {
        let cause = format!("The Secret {secret} holds no usable certificate.");
        let finding = Finding::fault("certificate-missing", cause);
        return Some(match stored.source.issuer {
            Issuer::Plimsoll => {
                finding.fix("read why Plimsoll has not filled it", install.show_log())
            }
            Issuer::Other => reissue(finding),
        });
    };

    let host = format!("{}.{}.svc", install::NAME, install.namespace);
    if ServerName::try_from(host.as_str()).is_ok_and(|it| verify_server_name(&leaf, &it).is_err()) {
        let cause = format!("The serving certificate does not name {host}.");
        return Some(reissue(Finding::fault("certificate-wrong-name", cause)));
    }

    let algorithms = CryptoProvider::get_default()?.signature_verification_algorithms;
    // The API server's time comes in whole seconds, so a certificate of this second is valid.
    let now = Duration::from_secs(install.now.as_second().unsigned_abs() + 1);
    let verify_at = |bundle: &[u8], now| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(bundle));
        let (rest, now) = (&chain[1..], UnixTime::since_unix_epoch(now));
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, rest, now, algorithms.all)
    };
    let verify = |bundle: &[u8]| verify_at(bundle, now);
    let mut distrusting = Vec::new();
    for registration in verifying {
        match verify(&registration.ca_bundle) {
            Ok(()) => {}
            Err(error) if is_about_dates(&error) => {
                let cause = "The serving certificate has expired, or is not valid yet.";
                let finding = Finding::fault("certificate-expired", cause);
                return Some(reissue(finding.evidence(Some(error))));
            }
            Err(_) => distrusting.push(&registration.name),
        }
    }
    if distrusting.is_empty() {
        let later = |it: &&Registration| verify_at(&it.ca_bundle, now + EXPIRY_WARNING).err();
        let error = verifying.iter().find_map(later)?;
        let cause = "The serving certificate expires within a week.";
        let finding = Finding::warning("certificate-expiring", cause);
        return Some(reissue(finding.evidence(Some(error))));
    }

    let cause = "An APIService's caBundle lacks the CA of the serving certificate.";
    let finding = Finding::fault("ca-bundle-wrong", cause).objects(&distrusting);
    Some(
        match stored.authority.clone().filter(|it| verify(it).is_ok()) {
            Some(authority) => finding.fix(
                "set it from the Secret, and stop whatever overwrites it",
                (install.kubectl.run("patch apiservice").args(&distrusting))
                    .merge_patch(&json!({"spec": {"caBundle": ByteString(authority)}})),
            ),
            None => finding.fix(
                "set spec.caBundle to the CA's certificate, in base64",
                install.kubectl.run("edit apiservice").args(&distrusting),
            ),
        },
    )
}

fn with_reissue(finding: Finding, install: &Install, source: Source<'_>) -> Finding {
    let command = |words| install.here(words).arg(source.secret);
    match source.issuer {
        Issuer::Plimsoll => finding.fix(
            "have Plimsoll issue a new one",
            command("annotate secret").arg("plimsoll.dev/rotate=now"),
        ),
        Issuer::Other => finding.fix(
            "have it issued again; the Secret's annotations name cert-manager's Certificate, if any",
            command("describe secret"),
        ),
    }
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    let all = CertificateDer::pem_slice_iter(pem);
    all.map_while(Result::ok).collect()
}

fn is_about_dates(error: &Error) -> bool {
    use CertificateError::{ExpiredContext, NotValidYetContext};
    matches!(
        error,
        Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. })
    )
}

#[cfg(test)]
mod tests {
    use plimsoll_lab::{Authority, Certificate};

    use super::{super::ids, *};

    #[test]
    fn each_reason_to_refuse_a_certificate_is_named() {
        let _ = crate::certs::crypto().install_default();
        let (ca, other) = (Authority::new("a").unwrap(), Authority::new("b").unwrap());
        let right = || Certificate::serving(&["plimsoll.kube-system.svc"]);
        let install = Install::example(&["--tls-secret=s"], &[("v1.a", "plimsoll")]);
        let registration = Registration {
            ca_bundle: ca.pem().into(),
            ..install.registrations().unwrap()[0].clone()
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
            let stored = Stored {
                source: Source::of(install.server().unwrap()).unwrap(),
                chain: certificate
                    .signed_by(issuer)
                    .unwrap()
                    .certificate_pem()
                    .into(),
                authority: None,
            };
            let finding = judge(&install, &stored, &[&registration]);
            assert_eq!(ids(&finding), Vec::from_iter(expected));
            if expected.is_none() {
                // The lab's certificates last for 30 days.
                let mut later = Install::example(&[], &[]);
                later.now += Duration::from_hours(24 * 24);
                let finding = judge(&later, &stored, &[&registration]);
                assert_eq!(ids(&finding), ["certificate-expiring"]);
            }
        }
    }
}
