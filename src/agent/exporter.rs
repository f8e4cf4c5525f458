//! The plain HTTP port that serves the agent's metrics.

use std::{convert::Infallible, future::ready, time::Duration};

use futures::{StreamExt, stream};
use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tracing::debug;

use super::AgentTelemetry;

const MAX_CONNECTIONS: usize = 16;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);

impl AgentTelemetry {
    /// Never returns.
    pub async fn serve(&self, listener: TcpListener) {
        let connections = stream::repeat(()).then(async |()| listener.accept().await);
        let handle = async |accepted: std::io::Result<_>| match accepted {
            Ok((stream, _peer)) => self.serve_connection(stream).await,
            // Most likely out of file descriptors, for now.
            Err(_) => sleep(ACCEPT_PAUSE).await,
        };
        connections
            .for_each_concurrent(MAX_CONNECTIONS, handle)
            .await;
    }

    async fn serve_connection(&self, stream: TcpStream) {
        let respond = |request: http::Request<_>| {
            ready(Ok::<_, Infallible>(self.respond(request.uri().path())))
        };
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service_fn(respond));
        if !matches!(timeout(CONNECTION_TIMEOUT, connection).await, Ok(Ok(()))) {
            debug!("a request for the metrics broke off");
        }
    }

    fn respond(&self, path: &str) -> Response<String> {
        let mut response = Response::new(String::new());
        if path != "/metrics" {
            *response.status_mut() = StatusCode::NOT_FOUND;
        } else if let Ok(page) = self.encode_metrics() {
            *response.body_mut() = page;
            let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
            (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(format));
        } else {
            *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        }
        response
    }
}
