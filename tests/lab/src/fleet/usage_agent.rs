//! A simulated `plimsoll agent --usage`, which reports its node's meters.
//!
//! It has its own copy of the protocol's messages, so a change that would break an older agent
//! breaks the tests.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use prost::Message;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::sleep,
};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::{Node, PodSpec, meter::Moment, pod_spec::IDLE};
use crate::{Lab, Port, https::tls_config_for_any_server};

const WINDOW_MILLIS: u64 = 15_000;
const FULL_REPORT_SECONDS: u64 = 5;
/// As the real agent, it reports this long after each whole second.
const TICK_OFFSET_MILLIS: u64 = 800;

/// Dropping it closes its connections, as killing the agent does. Its pod stays.
pub struct UsageAgent {
    token: Arc<Mutex<String>>,
    _port: Arc<Port>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Message)]
struct AgentCredentials {
    #[prost(string, tag = "1")]
    token: String,
}

#[derive(Message)]
struct WatchRequest {
    #[prost(fixed64, repeated, tag = "1")]
    container_ids: Vec<u64>,
}

#[derive(Message)]
struct UsageReport {
    #[prost(uint64, tag = "1")]
    unix_milliseconds: u64,
    #[prost(message, repeated, tag = "2")]
    containers: Vec<ContainerReport>,
}

#[derive(Message)]
struct ContainerReport {
    #[prost(fixed64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    cpu_nanoseconds: u64,
    #[prost(uint64, tag = "3")]
    cpu_nanoseconds_in_window: u64,
    #[prost(uint64, tag = "4")]
    window_milliseconds: u64,
    #[prost(uint64, tag = "5")]
    working_set_bytes: u64,
}

impl UsageAgent {
    pub(crate) const NAME: &str = "plimsoll-agent";

    pub(super) async fn start(lab: &Lab, node: &Node, port: Arc<Port>) -> Result<Self> {
        let name = format!("usage-agent-{}", node.name());
        let pod = PodSpec::new("kube-system", &name)
            .label("app.kubernetes.io/name", Self::NAME)
            .container("agent", IDLE)
            .port("usage", port.number())
            .edit(|pod| {
                pod.spec.get_or_insert_default().service_account_name = Some(Self::NAME.into());
            });
        let listener =
            TcpListener::bind((node.run(pod).await?.address()?.ip(), port.number())).await?;
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": name});
        let spec = json!({"audiences": ["plimsoll.dev/agent-usage"], "boundObjectRef": pod, "expirationSeconds": 86_400});
        let token = Arc::new(Mutex::new(
            lab.request_token("kube-system", Self::NAME, &spec).await?,
        ));
        let mut tls = tls_config_for_any_server()?;
        tls.alpn_protocols = vec![b"plimsoll-usage/1".to_vec()];
        let (tls, node, current) = (
            TlsConnector::from(Arc::new(tls)),
            node.clone(),
            token.clone(),
        );
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(
                    stream,
                    tls.clone(),
                    node.clone(),
                    current.lock().clone(),
                ));
            }
        });
        Ok(Self {
            token,
            _port: port,
            _server: AbortOnDropHandle::new(server),
        })
    }

    pub fn token(&self) -> String {
        self.token.lock().clone()
    }

    /// For the connections from now on.
    pub fn set_token(&self, token: String) {
        *self.token.lock() = token;
    }
}

async fn serve(tcp: TcpStream, tls: TlsConnector, node: Node, token: String) -> Result<Infallible> {
    let (mut reader, mut writer) =
        tokio::io::split(tls.connect(tcp.peer_addr()?.ip().into(), tcp).await?);
    send(&mut writer, &AgentCredentials { token }).await?;
    let watched = Mutex::new(HashSet::new());
    let receive_requests = async {
        loop {
            let mut bytes = vec![0; reader.read_u32().await? as usize];
            reader.read_exact(&mut bytes).await?;
            *watched.lock() = WatchRequest::decode(&*bytes)?
                .container_ids
                .into_iter()
                .collect();
        }
    };
    let send_reports = async {
        loop {
            sleep(Duration::from_millis(
                1000 - (Moment::now().unix_millis - TICK_OFFSET_MILLIS) % 1000,
            ))
            .await;
            let report = next_report(&node, &watched.lock())?;
            if let Some(report) = report {
                send(&mut writer, &report).await?;
            }
        }
    };
    tokio::select! {
        ended = receive_requests => ended,
        ended = send_reports => ended,
    }
}

fn next_report(node: &Node, watched: &HashSet<u64>) -> Result<Option<UsageReport>> {
    let now = Moment::now();
    let ago = |millis| Moment {
        unix_millis: now.unix_millis - millis,
    };
    let is_full = (now.unix_millis / 1000).is_multiple_of(FULL_REPORT_SECONDS);
    let mut containers = Vec::new();
    for container in node.workload().pods.values().flat_map(|it| &it.containers) {
        let meter = &container.meter;
        let is_due = is_full || meter.has_changed_since(ago(WINDOW_MILLIS + 1000));
        if is_due && meter.was_running_at(ago(WINDOW_MILLIS)) && watched.contains(&container.id) {
            let (start, end) = (meter.cpu_time(ago(WINDOW_MILLIS)), meter.cpu_time(now));
            containers.push(ContainerReport {
                id: container.id,
                cpu_nanoseconds: end.as_nanos().try_into()?,
                cpu_nanoseconds_in_window: end.saturating_sub(start).as_nanos().try_into()?,
                window_milliseconds: WINDOW_MILLIS,
                working_set_bytes: meter.usage().memory.bytes,
            });
        }
    }
    Ok((is_full || !containers.is_empty()).then_some(UsageReport {
        unix_milliseconds: now.unix_millis,
        containers,
    }))
}

async fn send(writer: &mut (impl AsyncWrite + Unpin), message: &impl Message) -> Result<()> {
    let length = u32::try_from(message.encoded_len())?.to_be_bytes();
    writer
        .write_all(&[&length[..], &message.encode_to_vec()].concat())
        .await?;
    Ok(writer.flush().await?)
}
