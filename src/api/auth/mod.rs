//! Authentication and authorization, both delegated to the API server.

mod authenticate;
mod authorize;
mod peer;
mod review;
mod trust;
mod user;

pub use authenticate::Authenticator;
pub use authorize::{Authorizer, AuthorizerOptions};
pub use peer::TlsPeer;
pub use trust::{ClientCertConfig, ClientCertFlags, FrontProxyHeaders};
