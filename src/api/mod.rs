//! The aggregated API server.

mod auth;
mod body;
mod catalog;
mod custom;
mod diagnostics;
mod discovery;
mod health;
mod metrics;
mod openapi;
mod quota;
mod reply;
mod request;
mod routes;
mod select;
mod telemetry;
mod transport;

pub use auth::{
    Authenticator, Authorizer, AuthorizerOptions, CertificateTrust, FrontProxyHeaders, TrustFlags,
};
pub use custom::CustomMetrics;
pub use health::Health;
pub use reply::Streams;
pub use routes::{Api, Sources};
pub use telemetry::Telemetry;
pub use transport::{Listener, TlsOptions};
