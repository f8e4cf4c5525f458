//! What a connection's client certificate proves.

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

use super::{CertificateTrust, user::User};

/// How long a verdict stands while the CAs stay the same. It bounds the use of an expired certificate.
const VERDICT_LIFE: Duration = Duration::from_secs(10);

/// The client's end of one connection.
pub struct Peer {
    chain: Vec<CertificateDer<'static>>,
    verdict: Mutex<Option<Verdict>>,
    authenticated: CancellationToken,
}

struct Verdict {
    trust: Arc<CertificateTrust>,
    given: Instant,
    proof: Arc<Proof>,
}

/// Both hold where a cluster uses one CA for both purposes.
#[derive(Default)]
pub struct Proof {
    pub is_front_proxy: bool,
    pub user: Option<User>,
}

impl Peer {
    /// Cancels `authenticated` when a request on the connection has had valid credentials.
    pub fn new(chain: Vec<CertificateDer<'static>>, authenticated: CancellationToken) -> Self {
        Self {
            chain,
            verdict: Mutex::new(None),
            authenticated,
        }
    }

    pub(super) fn accept(&self, user: User) -> User {
        self.authenticated.cancel();
        user.authenticated()
    }

    pub(super) fn has_certificate(&self) -> bool {
        !self.chain.is_empty()
    }

    pub(super) fn proof(&self, trust: &Arc<CertificateTrust>) -> Arc<Proof> {
        let Some((leaf, intermediates)) = self.chain.split_first() else {
            return Arc::default();
        };
        let mut verdict = self.verdict.lock();
        verdict.take_if(|it| !Arc::ptr_eq(&it.trust, trust) || it.given.elapsed() > VERDICT_LIFE);
        let verdict = verdict.get_or_insert_with(|| Verdict {
            trust: trust.clone(),
            given: Instant::now(),
            proof: Arc::new(prove(leaf, intermediates, trust)),
        });
        verdict.proof.clone()
    }
}

fn prove(
    leaf: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    trust: &CertificateTrust,
) -> Proof {
    let Some(subject) = subject(leaf) else {
        return Proof::default();
    };
    let verify = |roots: Option<&Arc<RootCertStore>>| {
        let roots = roots.map_or(&[][..], |store| &store.roots);
        let algorithms = crate::certs::crypto().signature_verification_algorithms.all;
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
    Proof {
        is_front_proxy: as_proxy.is_ok() && has_proxy_name,
        user: (as_client.is_ok() && !subject.name.is_empty()).then_some(subject),
    }
}

/// The user that a certificate names, whether or not it is to be believed.
fn subject(leaf: &CertificateDer<'_>) -> Option<User> {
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
    Some(User {
        // Of several, Go takes the last.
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
