//! Generates CAs and serving certificates.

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

use super::identity::{TlsIdentity, expiry, parse_key_pair};

/// Allows for a verifier whose clock is behind.
const BACKDATING: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, PartialEq, Eq)]
pub struct PemKeyPair {
    pub certificate: String,
    pub key: String,
}

/// A certificate for `localhost` that lives in memory, and so need never expire.
pub fn generate_self_signed() -> Result<TlsIdentity> {
    let made =
        rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "::1"].map(String::from))?;
    let pair = PemKeyPair {
        certificate: made.cert.pem(),
        key: made.signing_key.serialize_pem(),
    };
    Ok(TlsIdentity::fixed(pair.to_certified_key()?))
}

impl PemKeyPair {
    pub fn generate_ca(now: Timestamp, validity: SignedDuration) -> Result<Self> {
        let mut params = certificate_params(
            &format!("plimsoll-ca@{}", now.as_millisecond()),
            &[],
            now,
            validity,
        )?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// Issues a serving certificate, signed by this CA.
    pub fn issue_leaf(&self, host: &str, now: Timestamp, validity: SignedDuration) -> Result<Self> {
        let mut params = certificate_params("plimsoll", &[host.to_owned()], now, validity)?;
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

    pub fn to_certified_key(&self) -> Result<CertifiedKey> {
        parse_key_pair(self.certificate.as_bytes(), self.key.as_bytes())
    }

    pub fn time_left(&self, now: Timestamp) -> Result<SignedDuration> {
        Ok(expiry(&self.certificate_der()?)
            .context("malformed certificate")?
            .duration_since(now))
    }

    pub fn is_valid_for_host(&self, host: &str) -> Result<bool> {
        let (der, host) = (self.certificate_der()?, ServerName::try_from(host)?);
        Ok(rustls::client::verify_server_name(&ParsedCertificate::try_from(&der)?, &host).is_ok())
    }

    fn certificate_der(&self) -> Result<CertificateDer<'static>> {
        Ok(CertificateDer::from_pem_slice(self.certificate.as_bytes())?)
    }
}

fn certificate_params(
    name: &str,
    hosts: &[String],
    now: Timestamp,
    validity: SignedDuration,
) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::from_unix_timestamp((now - BACKDATING).as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp((now + validity).as_second())?;
    Ok(params)
}
