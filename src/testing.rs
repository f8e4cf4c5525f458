//! What unit tests share.

use std::{convert::Infallible, future::ready};

use bytes::Bytes;
use futures::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use kube::{Client, client::Body};
use proptest::{
    collection::vec,
    prelude::*,
    string::string_regex,
    test_runner::{Config, RngSeed},
};
use serde_json::Value;

/// Property tests draw the same cases on every run.
pub fn seeded() -> Config {
    Config {
        cases: 512,
        rng_seed: RngSeed::Fixed(1876),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Arbitrary text, of which most matches `token`, a regular expression.
pub fn noise(token: &str) -> impl Strategy<Value = String> + use<> {
    let token = string_regex(token).expect("the test's expression is valid");
    let part = prop_oneof![7 => token, 1 => any::<char>().prop_map(String::from)];
    vec(part, 0..24).prop_map(|parts| parts.concat())
}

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
