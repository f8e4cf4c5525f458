//! Certificates and keys: read, reloaded, made, shared and rotated.

mod files;
mod fingerprints;
mod identity;
mod issue;
mod shared;

pub use files::{watch_ca_bundle, watch_key_pair};
pub use fingerprints::{fingerprint, publish_fingerprint};
pub use identity::{TlsIdentity, parse_ca_bundle};
pub use issue::generate_self_signed;
pub use shared::{CertificateLocation, SharedCertificate};

/// The one source of TLS cryptography, shared with kube and rcgen.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, which no peer requires"
)]
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
