//! Who is calling, and whether they may. The API server has the last word on both.

mod authenticate;
mod authorize;
mod peer;
mod review;
mod trust;
mod user;

pub use authenticate::Authenticator;
pub use authorize::{Authorizer, AuthorizerOptions};
pub use peer::Peer;
pub use trust::{CertificateTrust, FrontProxyHeaders, TrustFlags};
