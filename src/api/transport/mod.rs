//! From TCP connections to HTTP requests.

mod listener;
mod strangers;
mod tls;

pub use listener::Listener;
pub use tls::TlsOptions;
