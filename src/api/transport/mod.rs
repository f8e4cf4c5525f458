//! From TCP connections to HTTP requests.

mod listener;
mod pre_auth;
mod tls;

pub use listener::TlsListener;
pub use tls::TlsOptions;
