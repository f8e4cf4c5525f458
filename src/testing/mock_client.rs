//! A `kube::Client` without an API server.

use std::{convert::Infallible, future::ready};

use bytes::Bytes;
use futures::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use kube::{Client, client::Body};
use serde_json::Value;

/// A client whose API server is `respond`, which maps a URL to a status and a body. `None` is a
/// reply that stays open and silent, as an idle watch does.
pub fn mock_client(
    mut respond: impl FnMut(&str) -> Option<(u16, Value)> + Send + 'static,
) -> Client {
    let server = tower::service_fn(move |request: Request<Body>| {
        let (status, body) = match respond(&request.uri().to_string()) {
            Some((status, body)) => (status, Full::new(Bytes::from(format!("{body}\n"))).boxed()),
            None => (200, StreamBody::new(stream::pending()).boxed()),
        };
        let reply = Response::builder().status(status).body(body);
        ready(Ok::<_, Infallible>(reply.expect("the status is valid")))
    });
    Client::new(server, "default")
}
