//! Makes certificates.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    pki_types::{CertificateDer, ServerName, pem::PemObject},
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use time::OffsetDateTime;

use super::identity::{Identity, expiry, parse_pair};

/// Allows for a verifier whose clock is behind.
const BACKDATING: SignedDuration = SignedDuration::from_hours(24);

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

/// A certificate for `localhost` that lives in memory, and so need never expire.
pub fn self_signed() -> Result<Identity> {
    let made =
        rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "::1"].map(String::from))?;
    let pair = Pair {
        certificate: made.cert.pem(),
        key: made.signing_key.serialize_pem(),
    };
    Ok(Identity::fixed(pair.load()?))
}

impl Pair {
    pub fn authority(now: Timestamp, life: SignedDuration) -> Result<Self> {
        let mut params = params(
            &format!("plimsoll-ca@{}", now.as_millisecond()),
            &[],
            now,
            life,
        )?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// A serving certificate, signed by this authority.
    pub fn issue(&self, host: &str, now: Timestamp, life: SignedDuration) -> Result<Self> {
        let mut params = params("plimsoll", &[host.to_owned()], now, life)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: params.signed_by(&key, &issuer)?.pem(),
            key: key.serialize_pem(),
        })
    }

    pub fn load(&self) -> Result<CertifiedKey> {
        parse_pair(self.certificate.as_bytes(), self.key.as_bytes())
    }

    pub fn time_left(&self, now: Timestamp) -> Result<SignedDuration> {
        Ok(expiry(&self.der()?)
            .context("malformed certificate")?
            .duration_since(now))
    }

    pub fn names(&self, host: &str) -> Result<bool> {
        let (der, host) = (self.der()?, ServerName::try_from(host)?);
        Ok(rustls::client::verify_server_name(&ParsedCertificate::try_from(&der)?, &host).is_ok())
    }

    fn der(&self) -> Result<CertificateDer<'static>> {
        Ok(CertificateDer::from_pem_slice(self.certificate.as_bytes())?)
    }
}

fn params(
    name: &str,
    hosts: &[String],
    now: Timestamp,
    life: SignedDuration,
) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::from_unix_timestamp((now - BACKDATING).as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp((now + life).as_second())?;
    Ok(params)
}
