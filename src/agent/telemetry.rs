//! The agent's own metrics, and the plain HTTP port that serves them.

use std::{convert::Infallible, future::ready, time::Duration};

use futures::{StreamExt, stream};
use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tracing::debug;

use super::service::Fault;
use crate::model::notice::Source;

const MAX_CONNECTIONS: usize = 16;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const CONNECTION_TIME: Duration = Duration::from_secs(5);
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);

type By<const LABELS: usize, Metric> = Family<[(&'static str, &'static str); LABELS], Metric>;

#[derive(Default)]
pub struct Telemetry {
    registry: Registry,
    reads: By<1, Counter>,
    errors: By<2, Counter>,
    notices: By<1, Gauge>,
    syncs: By<1, Counter>,
    reboots: By<1, Counter>,
}

impl Telemetry {
    pub fn new() -> Self {
        let mut this = Self::default();
        let registry = this.registry.sub_registry_with_prefix("plimsoll_agent");
        let help = "Answers of the metadata service that were understood";
        registry.register("metadata_reads", help, this.reads.clone());
        let help = "Reads of the metadata service that failed";
        registry.register("metadata_errors", help, this.errors.clone());
        let help = "Notices that the cloud lists";
        registry.register("notices", help, this.notices.clone());
        let help = "Attempts to bring the Node's marks up to date";
        registry.register("node_syncs", help, this.syncs.clone());
        let help = "Attempts to ask systemd for a reboot";
        registry.register("reboots", help, this.reboots.clone());
        this
    }

    pub(super) fn read(&self, source: Source, notices: usize, fault: Option<&Fault>) {
        let source = ("source", source.name());
        let reads = self.reads.get_or_create_owned(&[source]);
        match fault {
            None => reads.inc(),
            Some(fault) => (self
                .errors
                .get_or_create(&[source, ("cause", fault.cause())]))
            .inc(),
        };
        // Missing is not zero.
        if fault.is_none() || notices > 0 {
            let notices = notices.try_into().unwrap_or(i64::MAX);
            self.notices.get_or_create(&[source]).set(notices);
        }
    }

    pub(super) fn synced(&self, is_ok: bool) {
        count(&self.syncs, is_ok);
    }

    pub(super) fn rebooted(&self, is_ok: bool) {
        count(&self.reboots, is_ok);
    }

    /// Never returns.
    pub async fn serve(&self, listener: TcpListener) {
        let connections = stream::repeat(()).then(async |()| listener.accept().await);
        let handle = async |accepted: std::io::Result<_>| match accepted {
            Ok((stream, _peer)) => self.converse(stream).await,
            // Most likely out of file descriptors, for now.
            Err(_) => sleep(ACCEPT_PAUSE).await,
        };
        connections
            .for_each_concurrent(MAX_CONNECTIONS, handle)
            .await;
    }

    async fn converse(&self, stream: TcpStream) {
        let respond = |request: http::Request<_>| {
            ready(Ok::<_, Infallible>(self.respond(request.uri().path())))
        };
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service_fn(respond));
        if !matches!(timeout(CONNECTION_TIME, connection).await, Ok(Ok(()))) {
            debug!("a request for the metrics broke off");
        }
    }

    pub(super) fn respond(&self, path: &str) -> Response<String> {
        let mut response = Response::new(String::new());
        if path != "/metrics" {
            *response.status_mut() = StatusCode::NOT_FOUND;
        } else if encode(response.body_mut(), &self.registry).is_err() {
            *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        } else {
            let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
            (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(format));
        }
        response
    }
}

fn count(attempts: &By<1, Counter>, is_ok: bool) {
    let result = if is_ok { "ok" } else { "error" };
    attempts.get_or_create(&[("result", result)]).inc();
}
