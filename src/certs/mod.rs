//! Certificates and keys: read, reloaded, made, shared and rotated.

mod files;
mod identity;
mod issue;
mod shared;

pub use files::{follow_identity, follow_roots};
pub use identity::{Identity, parse_roots};
pub use issue::self_signed;
pub use shared::{Place, SharedCertificate};

/// The one source of TLS cryptography, shared with kube and rcgen.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, which no peer requires"
)]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
