//! Parses key pairs and CA bundles from PEM.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rustls::{
    RootCertStore, SignatureScheme,
    client::ResolvesClientCert,
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::sync::watch;

/// The certificate that Plimsoll presents in a handshake. It follows reloads and rotations.
#[derive(Clone, Debug)]
pub struct TlsIdentity(pub(super) watch::Receiver<Arc<CertifiedKey>>);

impl TlsIdentity {
    pub(super) fn fixed(pair: CertifiedKey) -> Self {
        Self(watch::channel(Arc::new(pair)).1)
    }

    pub fn current(&self) -> Arc<CertifiedKey> {
        self.0.borrow().clone()
    }

    pub fn expiry(&self) -> Option<Timestamp> {
        expiry(self.current().cert.first()?)
    }
}

impl ResolvesServerCert for TlsIdentity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

impl ResolvesClientCert for TlsIdentity {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }

    fn has_certs(&self) -> bool {
        true
    }
}

pub(super) fn parse_key_pair(chain: &[u8], key: &[u8]) -> Result<CertifiedKey> {
    let chain = parse_certificates(chain)?;
    let key = PrivateKeyDer::from_pem_slice(key).context("no private key in PEM form")?;
    let key = any_supported_type(&key)
        .context("the key must be RSA of 2,048 bits or more, P-256, P-384 or Ed25519")?;
    // rustls has this check too, but refuses X.509 v1 in the course of it.
    let (_, leaf) =
        x509_parser::parse_x509_certificate(&chain[0]).context("malformed certificate")?;
    let matches = key
        .public_key()
        .is_some_and(|public| *public == *leaf.public_key().raw);
    ensure!(matches, "the key does not belong to the certificate");
    Ok(CertifiedKey::new(chain, key))
}

pub(super) fn expiry(certificate: &CertificateDer<'_>) -> Option<Timestamp> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    Some(Timestamp::from_second(parsed.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX))
}

pub fn parse_ca_bundle(bundle: &[u8]) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(parse_certificates(bundle)?);
    ensure!(!roots.is_empty(), "no usable certificate");
    Ok(roots)
}

/// Never empty.
fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem)
        .collect::<Result<_, _>>()
        .context("malformed PEM")?;
    ensure!(!all.is_empty(), "no certificate in PEM form");
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> (String, String) {
        let made = rcgen::generate_simple_self_signed(["a".into()]).unwrap();
        (made.cert.pem(), made.signing_key.serialize_pem())
    }

    #[test]
    fn a_pair_loads_whatever_its_line_ends_and_comments() {
        let (certificate, key) = pair();
        let both = format!("subject=a\n{certificate}\n{key}")
            .replace("\r\n", "\n")
            .replace('\n', "\r\n");
        assert_eq!(
            parse_key_pair(both.as_bytes(), both.as_bytes())
                .unwrap()
                .cert
                .len(),
            1
        );
    }

    #[test]
    fn half_a_rotation_is_refused() {
        let error = parse_key_pair(pair().0.as_bytes(), pair().1.as_bytes()).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the key does not belong to the certificate"
        );
    }
}
