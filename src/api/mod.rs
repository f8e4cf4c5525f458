//! The aggregated API server.

mod auth;
mod catalog;
mod discovery;
mod health;
mod metrics;
mod openapi;
mod reply;
mod request;
mod routes;
mod select;
mod transport;

pub use auth::{
    Authenticator, Authorizer, AuthorizerOptions, CertificateTrust, FrontProxyHeaders, TrustFlags,
};
pub use health::Health;
pub use metrics::ResourceMetrics;
pub use reply::Streams;
pub use routes::Api;
pub use transport::{Listener, TlsOptions};
