//! Verifies a connection's client certificate.

use std::{
    fmt::Write,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, UnixTime},
};
use tokio_util::sync::CancellationToken;
use tracing::warn;
use webpki::{EndEntityCert, KeyUsage};
use x509_parser::x509::AttributeTypeAndValue;

use super::{ClientCertConfig, user::UserInfo};

/// How long a result is reused while the CAs stay the same. An expiry is noticed that late.
const VERIFICATION_TTL: Duration = Duration::from_secs(10);

/// The client's end of one connection.
pub struct TlsPeer {
    chain: Vec<CertificateDer<'static>>,
    verification: Mutex<Option<CachedVerification>>,
    authenticated: CancellationToken,
}

struct CachedVerification {
    trust: Arc<ClientCertConfig>,
    verified_at: Instant,
    identity: Arc<CertificateIdentity>,
}

/// Both fields are set where a cluster uses one CA for the front proxy and for clients.
#[derive(Default)]
pub struct CertificateIdentity {
    pub is_front_proxy: bool,
    pub user: Option<UserInfo>,
}

impl TlsPeer {
    /// Cancels `authenticated` when a request on the connection has had valid credentials.
    pub fn new(chain: Vec<CertificateDer<'static>>, authenticated: CancellationToken) -> Self {
        Self {
            chain,
            verification: Mutex::new(None),
            authenticated,
        }
    }

    pub(super) fn mark_authenticated(&self, user: UserInfo) -> UserInfo {
        self.authenticated.cancel();
        user.with_authenticated_group()
    }

    pub(super) fn has_certificate(&self) -> bool {
        !self.chain.is_empty()
    }

    pub(super) fn verified_identity(
        &self,
        trust: &Arc<ClientCertConfig>,
    ) -> Arc<CertificateIdentity> {
        let Some((leaf, intermediates)) = self.chain.split_first() else {
            return Arc::default();
        };
        let mut cached = self.verification.lock();
        cached.take_if(|it| {
            !Arc::ptr_eq(&it.trust, trust) || it.verified_at.elapsed() > VERIFICATION_TTL
        });
        let cached = cached.get_or_insert_with(|| CachedVerification {
            trust: trust.clone(),
            verified_at: Instant::now(),
            identity: Arc::new(verify_chain(leaf, intermediates, trust)),
        });
        cached.identity.clone()
    }
}

fn verify_chain(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    trust: &ClientCertConfig,
) -> CertificateIdentity {
    let Some(subject) = user_from_subject(leaf) else {
        return CertificateIdentity::default();
    };
    let verify = |roots: Option<&Arc<RootCertStore>>| {
        let roots = roots.map_or(&[][..], |store| &store.roots);
        let algorithms = crate::certs::crypto_provider()
            .signature_verification_algorithms
            .all;
        let usage = KeyUsage::client_auth();
        let leaf = EndEntityCert::try_from(leaf)?;
        leaf.verify_for_usage(
            algorithms,
            roots,
            intermediates,
            UnixTime::now(),
            usage,
            None,
            None,
        )
        .map(drop)
    };
    let as_proxy = verify(trust.proxy.as_ref().map(|proxy| &proxy.roots));
    let as_client = verify(trust.clients.as_ref());
    let has_proxy_name = (trust.proxy.as_ref())
        .is_some_and(|it| it.allowed_names.is_empty() || it.allowed_names.contains(&subject.name));
    match (&as_proxy, &as_client) {
        (Ok(()), Err(_)) if !has_proxy_name => {
            warn!(
                name = subject.name,
                "refused a front-proxy certificate: its name is not in requestheader-allowed-names"
            );
        }
        (Err(as_proxy), Err(as_client)) => {
            warn!(name = subject.name, %as_proxy, %as_client, "refused a client certificate");
        }
        _ => {}
    }
    CertificateIdentity {
        is_front_proxy: as_proxy.is_ok() && has_proxy_name,
        user: (as_client.is_ok() && !subject.name.is_empty()).then_some(subject),
    }
}

/// Does not verify the certificate.
fn user_from_subject(leaf: &CertificateDer<'_>) -> Option<UserInfo> {
    let (_, parsed) = x509_parser::parse_x509_certificate(leaf).ok()?;
    let text = |attribute: &AttributeTypeAndValue| attribute.as_str().ok().map(str::to_owned);
    let id =
        digest(&SHA256, leaf)
            .as_ref()
            .iter()
            .fold("X509SHA256=".to_owned(), |mut id, byte| {
                let _ = write!(id, "{byte:02x}");
                id
            });
    Some(UserInfo {
        // If there are several Common Names, Go uses the last.
        name: parsed
            .subject()
            .iter_common_name()
            .last()
            .and_then(text)
            .unwrap_or_default(),
        uid: None,
        groups: parsed
            .subject()
            .iter_organization()
            .filter_map(text)
            .collect(),
        extra: [(
            "authentication.kubernetes.io/credential-id".into(),
            vec![id],
        )]
        .into(),
    })
}
