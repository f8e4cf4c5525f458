//! Certificate authorities and the certificates they issue.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer},
};

use crate::host::scratch;

const DAY: Duration = Duration::from_hours(24);

/// The authorities and well-known identities that a lab starts with.
pub struct Pki {
    /// Signs the API server's, the kubelets' and the users' certificates.
    pub cluster: Authority,
    /// Signs the aggregator's client certificate.
    pub front_proxy: Authority,
    /// A member of `system:masters`.
    pub admin: Identity,
    /// What the aggregator presents to an extension server.
    pub aggregator: Identity,
}

/// A certificate authority.
#[derive(Clone)]
pub struct Authority(Arc<CertifiedIssuer<'static, KeyPair>>);

/// A description of a certificate, to be signed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Certificate {
    common_name: String,
    group: Option<String>,
    hosts: Vec<String>,
    purpose: ExtendedKeyUsagePurpose,
    not_after: SystemTime,
}

/// A certificate and its private key.
#[derive(Clone)]
pub struct Identity {
    certificate: rcgen::Certificate,
    key: Arc<KeyPair>,
}

/// Where an [`Identity`] was written, in PEM.
#[derive(Clone, Debug)]
pub struct IdentityFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Pki {
    /// The only name that the API server accepts from a front proxy.
    pub const AGGREGATOR_NAME: &str = "front-proxy-client";

    pub(crate) fn new() -> Result<Self> {
        let cluster = Authority::new("cluster-ca")?;
        let front_proxy = Authority::new("front-proxy-ca")?;
        Ok(Self {
            admin: Certificate::client("admin")
                .group("system:masters")
                .signed_by(&cluster)?,
            aggregator: Certificate::client(Self::AGGREGATOR_NAME).signed_by(&front_proxy)?,
            cluster,
            front_proxy,
        })
    }
}

impl Authority {
    /// A new authority that nothing trusts yet.
    pub fn new(name: &str) -> Result<Self> {
        let mut params = Certificate::client(name).params()?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        params.extended_key_usages.clear();
        Ok(Self(Arc::new(CertifiedIssuer::self_signed(
            params,
            KeyPair::generate()?,
        )?)))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub(crate) fn roots(&self) -> Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        Ok(Arc::new(roots))
    }
}

impl Certificate {
    /// A client certificate for the user `name`.
    pub fn client(name: &str) -> Self {
        Self {
            common_name: name.to_owned(),
            group: None,
            hosts: Vec::new(),
            purpose: ExtendedKeyUsagePurpose::ClientAuth,
            not_after: SystemTime::now() + 30 * DAY,
        }
    }

    /// A serving certificate for these DNS names and IP addresses.
    pub fn serving(hosts: &[&str]) -> Self {
        Self {
            hosts: hosts.iter().map(ToString::to_string).collect(),
            purpose: ExtendedKeyUsagePurpose::ServerAuth,
            ..Self::client(hosts.first().unwrap_or(&"nameless"))
        }
    }

    /// Sets the organization, which Kubernetes reads as the user's group.
    pub fn group(self, group: &str) -> Self {
        Self {
            group: Some(group.to_owned()),
            ..self
        }
    }

    pub fn expired(self) -> Self {
        let not_after = SystemTime::now() - DAY;
        Self { not_after, ..self }
    }

    pub fn signed_by(self, authority: &Authority) -> Result<Identity> {
        let key = Arc::new(KeyPair::generate()?);
        Ok(Identity {
            certificate: self.params()?.signed_by(&*key, &authority.0)?,
            key,
        })
    }

    pub fn self_signed(self) -> Result<Identity> {
        let key = Arc::new(KeyPair::generate()?);
        Ok(Identity {
            certificate: self.params()?.self_signed(&*key)?,
            key,
        })
    }

    fn params(self) -> Result<CertificateParams> {
        let mut params = CertificateParams::new(self.hosts)?;
        params.distinguished_name = DistinguishedName::new();
        if let Some(group) = self.group {
            params
                .distinguished_name
                .push(DnType::OrganizationName, group);
        }
        params
            .distinguished_name
            .push(DnType::CommonName, self.common_name);
        params.not_before = (self.not_after.min(SystemTime::now()) - DAY).into();
        params.not_after = self.not_after.into();
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![self.purpose];
        Ok(params)
    }
}

impl Identity {
    pub fn certificate(&self) -> &CertificateDer<'static> {
        self.certificate.der()
    }

    pub fn certificate_pem(&self) -> String {
        self.certificate.pem()
    }

    pub fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// Writes, or replaces, `name.crt` and `name.key` in `dir`.
    pub fn write(&self, dir: &Path, name: &str) -> Result<IdentityFiles> {
        Ok(IdentityFiles {
            key: scratch::write(dir.join(format!("{name}.key")), self.key_pem())?,
            certificate: scratch::write(dir.join(format!("{name}.crt")), self.certificate_pem())?,
        })
    }

    pub(crate) fn chain(&self) -> Vec<CertificateDer<'static>> {
        vec![self.certificate().clone()]
    }

    pub(crate) fn key(&self) -> PrivateKeyDer<'static> {
        PrivatePkcs8KeyDer::from(self.key.serialize_der()).into()
    }
}

#[expect(
    deprecated,
    reason = "the workspace builds on ring, which lacks post-quantum key exchange"
)]
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
