//! Holds nodes and pods in the API server's place, for a fleet that would exhaust etcd.
//!
//! It takes what a fleet writes as it starts, and lists that in pages of JSON. Its watches stay
//! silent. Every other request goes on to the real API server.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    net::{Ipv4Addr, SocketAddr},
    ops::Bound::{Excluded, Unbounded},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response, StatusCode, header::ACCEPT};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use kube::{Client, client::Body};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use crate::{Lab, api_proxy::plain_http_kubeconfig};

type Reply = Response<UnsyncBoxBody<Bytes, kube::Error>>;
type Query<'a> = HashMap<Cow<'a, str>, Cow<'a, str>>;

pub struct StandIn {
    address: SocketAddr,
    kubeconfig: PathBuf,
    _server: AbortOnDropHandle<()>,
}

struct State {
    real: Client,
    /// Each by `namespace/name`, as JSON.
    nodes: Mutex<BTreeMap<String, String>>,
    pods: Mutex<BTreeMap<String, String>>,
}

impl StandIn {
    pub async fn start(lab: &Lab) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let state = Arc::new(State {
            real: lab.client(),
            nodes: Mutex::default(),
            pods: Mutex::default(),
        });
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let state = state.clone();
                let service = service_fn(move |request| state.clone().answer(request));
                connections
                    .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self {
            address,
            kubeconfig: plain_http_kubeconfig(lab, address)?,
            _server: AbortOnDropHandle::new(server),
        })
    }

    /// For a server's `--kubeconfig`.
    pub fn flag(&self) -> String {
        format!("--kubeconfig={}", self.kubeconfig.display())
    }

    pub(crate) fn client(&self) -> Result<Client> {
        Ok(kube::Config::new(format!("http://{}", self.address).parse()?).try_into()?)
    }
}

impl State {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let path = head.uri.path().to_owned();
        let json = match (
            &head.method,
            &path.split('/').skip(3).collect::<Vec<_>>()[..],
        ) {
            (&Method::POST, ["nodes"]) => create(&self.nodes, "", &body)?,
            (&Method::POST, ["namespaces", namespace, "pods"]) => {
                create(&self.pods, namespace, &body)?
            }
            (&Method::PATCH, ["namespaces", namespace, "pods", name, "status"]) => {
                let mut pods = self.pods.lock();
                let stored = pods
                    .get_mut(&format!("{namespace}/{name}"))
                    .context("no such pod")?;
                let mut pod: Value = serde_json::from_str(stored)?;
                pod["status"] = serde_json::from_slice::<Value>(&body)?["status"].take();
                *stored = pod.to_string();
                stored.clone()
            }
            (&Method::GET, [kind @ ("nodes" | "pods")]) => {
                let accept = head.headers.get(ACCEPT).and_then(|it| it.to_str().ok());
                if accept.is_some_and(|it| !it.contains("json")) {
                    return Ok(Response::builder()
                        .status(StatusCode::NOT_ACCEPTABLE)
                        .body(Body::empty().boxed_unsync())?);
                }
                let query = head.uri.query().unwrap_or_default();
                let query: Query = form_urlencoded::parse(query.as_bytes()).collect();
                if query.contains_key("watch") {
                    return Ok(silent_watch(&query));
                }
                let objects = if *kind == "nodes" {
                    &self.nodes
                } else {
                    &self.pods
                };
                list(objects, &query)
            }
            _ => {
                head.headers.remove(http::header::AUTHORIZATION);
                head.headers.remove(http::header::HOST);
                let reply = self.real.send(Request::from_parts(head, body.into()));
                return Ok(reply.await?.map(BodyExt::boxed_unsync));
            }
        };
        Ok(Response::new(Body::from(json.into_bytes()).boxed_unsync()))
    }
}

fn create(
    objects: &Mutex<BTreeMap<String, String>>,
    namespace: &str,
    body: &[u8],
) -> Result<String> {
    let mut object: Value = serde_json::from_slice(body)?;
    let name = object["metadata"]["name"].as_str().context("no name")?;
    let (key, mut objects) = (format!("{namespace}/{name}"), objects.lock());
    object["metadata"]["uid"] = format!("00000000-0000-4000-9000-{:012x}", objects.len()).into();
    objects.insert(key, object.to_string());
    Ok(object.to_string())
}

fn number(query: &Query, name: &str) -> Option<u32> {
    query.get(name)?.parse().ok()
}

/// Sends the headers at once, since controllers wait until their watches are open.
fn silent_watch(query: &Query) -> Reply {
    let length = Duration::from_secs(number(query, "timeoutSeconds").unwrap_or(300).into());
    let end = stream::once(tokio::time::sleep(length)).map(|()| Ok(Frame::data(Bytes::new())));
    Response::new(StreamBody::new(end).boxed_unsync())
}

fn list(objects: &Mutex<BTreeMap<String, String>>, query: &Query) -> String {
    let (after, limit) = (
        query.get("continue").map_or("", |it| it),
        number(query, "limit").unwrap_or(u32::MAX),
    );
    let objects = objects.lock();
    let page: Vec<_> = objects
        .range::<str, _>((Excluded(after), Unbounded))
        .take(limit as usize)
        .collect();
    let next = page
        .last()
        .filter(|_| page.len() == limit as usize)
        .map(|(key, _)| key);
    let items: Vec<_> = page.iter().map(|(_, object)| object.as_str()).collect();
    let metadata = json!({"resourceVersion": "1", "continue": next});
    format!(r#"{{"metadata":{metadata},"items":[{}]}}"#, items.join(","))
}
