//! Plain HTTP on a lab's network.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, header::HOST};
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio_util::task::AbortOnDropHandle;

use super::network::Network;

/// The body of a successful reply.
pub async fn get(network: &Network, address: SocketAddr, path: &str) -> Result<String> {
    let stream = TokioIo::new(network.connect(address).await?);
    let (mut sender, connection) = http1::handshake(stream).await?;
    let _driver = AbortOnDropHandle::new(tokio::spawn(connection));
    let request = Request::get(path).header(HOST, address.to_string());
    let reply = sender
        .send_request(request.body(Empty::<Bytes>::new())?)
        .await?;
    ensure!(
        reply.status().is_success(),
        "GET {path}: {}",
        reply.status()
    );
    Ok(String::from_utf8(reply.collect().await?.to_bytes().into())?)
}
