//! One connection to one agent: authenticate it, send what to watch, and publish its reports.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::{Semaphore, watch},
    time::{error::Elapsed, sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tracing::debug;

use super::plan::AgentPod;
use crate::{
    cluster::{Cache, RequestError, review_token},
    model::{Backoff, Name, Node, keys::AGENT_NAME, with_jitter},
    runner::now,
    store::{AgentConnection, MetricStore, WatchedContainer},
    usage_protocol::{
        AgentCredentials, TIMEOUT, TOKEN_AUDIENCE, UsageReport, WatchRequest, read_message,
        write_message,
    },
};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(15);
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// An agent reports once a second. One that sends more is read no faster than this.
const MIN_REPORT_INTERVAL: Duration = Duration::from_millis(200);
const MAX_CONCURRENT_REVIEWS: usize = 16;

type WatchedContainers = watch::Receiver<Arc<[WatchedContainer]>>;

pub struct AgentConnector {
    /// Where the agents' pods are, which is the server's own namespace.
    pub(super) namespace: Name,
    pub(super) store: Arc<MetricStore>,
    nodes: Arc<Cache<Node>>,
    client: kube::Client,
    tls: TlsAcceptor,
    reviews: Semaphore,
}

#[derive(Debug, thiserror::Error)]
enum AgentError {
    #[error("cannot connect to it: {0}")]
    Unreachable(io::Error),
    #[error("the TLS handshake failed; it may not have the server's fingerprint yet: {0}")]
    Handshake(io::Error),
    #[error("its token is not that of the agent's pod on this node")]
    WrongToken,
    #[error("cannot review its token: {0}")]
    Review(#[from] RequestError),
    #[error("it did not answer in time")]
    TimedOut(#[from] Elapsed),
    #[error("the connection broke: {0}")]
    Broken(#[from] io::Error),
}

impl AgentConnector {
    pub fn new(
        namespace: Name,
        store: Arc<MetricStore>,
        nodes: Arc<Cache<Node>>,
        client: kube::Client,
        tls: ServerConfig,
    ) -> Self {
        Self {
            namespace,
            store,
            nodes,
            client,
            tls: Arc::new(tls).into(),
            reviews: Semaphore::new(MAX_CONCURRENT_REVIEWS),
        }
    }

    /// Runs until it is cancelled.
    pub(super) async fn stay_connected(
        self: Arc<Self>,
        agent: AgentPod,
        watched: WatchedContainers,
    ) {
        // At the start, every node's task is new.
        sleep(with_jitter(FIRST_RETRY)).await;
        self.store
            .set_agent_connection(&agent.node, AgentConnection::Connecting);
        let mut backoff = Backoff::new(FIRST_RETRY, SLOWEST_RETRY);
        loop {
            // Boxed, so that the task does not keep the memory of the handshake.
            let Err(error) = match Box::pin(self.connect(&agent)).await {
                Ok(stream) => {
                    backoff.reset();
                    let (mut reader, mut writer) = tokio::io::split(stream);
                    tokio::select! {
                        ended = send_watch_requests(&mut writer, watched.clone()) => ended,
                        ended = self.publish_reports(&mut reader, &agent.node, &watched) => ended,
                    }
                }
                Err(error) => Err(error),
            };
            // The node's `NodeTarget` has the error, and its pods fall back to the kubelet.
            debug!(%error, "lost an agent");
            let message = format!("the agent at {}: {error}", agent.address);
            self.store
                .set_agent_connection(&agent.node, AgentConnection::Failed(message.into()));
            sleep(backoff.next_delay()).await;
        }
    }

    async fn connect(&self, agent: &AgentPod) -> Result<Box<TlsStream<TcpStream>>, AgentError> {
        let handshake = async {
            let tcp = TcpStream::connect(agent.address)
                .await
                .map_err(AgentError::Unreachable)?;
            tcp.set_nodelay(true)?;
            let mut stream = Box::new(self.tls.accept(tcp).await.map_err(AgentError::Handshake)?);
            let credentials: AgentCredentials = read_message(&mut stream).await?;
            Ok::<_, AgentError>((stream, credentials))
        };
        let (stream, credentials) = timeout(TIMEOUT, handshake).await??;
        let _permit = self.reviews.acquire().await;
        let owner = review_token(self.client.clone(), credentials.token, TOKEN_AUDIENCE).await?;
        let account = format!("system:serviceaccount:{}:{AGENT_NAME}", self.namespace);
        // The pod's UID ties the token to this node, whoever answers at that address.
        let is_agent =
            owner.is_some_and(|it| it.username == account && it.pod.as_ref() == Some(&agent.uid));
        is_agent.then_some(stream).ok_or(AgentError::WrongToken)
    }

    async fn publish_reports(
        &self,
        reader: &mut (impl AsyncRead + Unpin),
        node: &str,
        watched: &WatchedContainers,
    ) -> Result<Infallible, AgentError> {
        let mut last_report = None;
        loop {
            let report: UsageReport = timeout(MAX_SILENCE, read_message(reader)).await??;
            if let Some(node) = self.nodes.get(None, node) {
                self.store
                    .publish_agent_report(&node, report, &watched.borrow(), now());
            }
            if last_report
                .replace(now())
                .is_some_and(|it| now() - it < MIN_REPORT_INTERVAL)
            {
                sleep(MIN_REPORT_INTERVAL).await;
            }
        }
    }
}

async fn send_watch_requests(
    writer: &mut (impl AsyncWrite + Unpin),
    mut watched: WatchedContainers,
) -> Result<Infallible, AgentError> {
    let mut sent = None;
    loop {
        let container_ids = watched
            .borrow_and_update()
            .iter()
            .map(|it| it.id.0.get())
            .collect();
        let request = WatchRequest { container_ids };
        if sent.as_ref() != Some(&request) {
            timeout(TIMEOUT, write_message(writer, &request)).await??;
            sent = Some(request);
        }
        if watched.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
