//! Mocks of the clouds' metadata services, on loopback. Each refuses what its vendor's would.

mod aws;
mod azure;
mod gce;

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Result, bail};
use bytes::Bytes;
use http::{StatusCode, request::Parts};
use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use crate::{Lab, host::network::Network};

type Response = http::Response<Full<Bytes>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Gce,
    Aws,
    Azure,
}

/// What a cloud can announce. One that has no such notice says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A spot machine is taken back: in 30 s, or in 120 s on AWS.
    Preemption,
    /// Maintenance that stops the machine, this far ahead. GCE does not tell the time.
    Maintenance(Duration),
    /// The machine's group shrinks: Auto Scaling on AWS, and in 5 min on Azure.
    ScaleIn,
    /// Auto Scaling on AWS returns the machine to a warm pool, in this state, such as `Stopped`.
    WarmPool(&'static str),
    /// A reboot that began 5 min ago and is still listed: `active` on AWS, `Started` on Azure.
    PastReboot,
    /// AWS's advice that an interruption has become likely.
    Rebalance,
    /// No reason to leave: a live migration, a cancelled event, a freeze, a neighbour's preemption.
    Harmless,
}

/// What a mock does with every request, in place of answering it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetadataFault {
    Status(u16),
    /// A 200 with this body.
    Body(String),
    /// Closes the connection.
    Hangup,
    /// Says nothing for as long as the fault lasts.
    Silence,
}

/// One machine's metadata service. Dropping it closes its port.
pub struct Metadata {
    cloud: Cloud,
    address: SocketAddr,
    state: watch::Sender<State>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
struct State {
    /// Each with its deadline.
    notices: Vec<(Notice, Timestamp)>,
    fault: Option<MetadataFault>,
    is_preemptible: bool,
    /// Grows with each change.
    version: u64,
    /// Only AWS tokens of this generation are valid.
    token_generation: u64,
}

impl Cloud {
    pub const ALL: [Self; 3] = [Self::Gce, Self::Aws, Self::Azure];
}

/// As `--cloud` takes it.
impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gce => "gce",
            Self::Aws => "aws",
            Self::Azure => "azure",
        })
    }
}

impl Lab {
    /// A mock on the loopback that this lab's programs, and host-network pods, see.
    pub fn metadata(&self, cloud: Cloud) -> Result<Metadata> {
        Metadata::on(&self.site.network, cloud)
    }
}

impl Metadata {
    /// A mock on the machine's own loopback, for a test that needs no cluster.
    pub fn start(cloud: Cloud) -> Result<Self> {
        Self::on(&Network::Host, cloud)
    }

    fn on(network: &Network, cloud: Cloud) -> Result<Self> {
        let listener = network.listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let (address, state) = (listener.local_addr()?, watch::Sender::default());
        let server = tokio::spawn(serve(listener, cloud, state.subscribe()));
        Ok(Self {
            cloud,
            address,
            state,
            _listener: AbortOnDropHandle::new(server),
        })
    }

    pub fn cloud(&self) -> Cloud {
        self.cloud
    }

    /// The value for `--metadata-url`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Adds a notice to those that stand, and returns when the machine would go.
    pub fn give(&self, notice: Notice) -> Timestamp {
        let warning = match (notice, self.cloud) {
            (Notice::Preemption, Cloud::Aws) => Duration::from_mins(2),
            (Notice::Preemption, _) => Duration::from_secs(30),
            (Notice::Maintenance(ahead), _) => ahead,
            _ => Duration::from_mins(5),
        };
        let now = Timestamp::UNIX_EPOCH
            + Duration::from_secs(Timestamp::now().as_second().unsigned_abs());
        let deadline = match notice {
            Notice::PastReboot => now - warning,
            _ => now + Duration::from_secs(warning.as_secs()),
        };
        self.change(|state| state.notices.push((notice, deadline)));
        deadline
    }

    pub fn withdraw(&self, notice: Notice) {
        self.change(|state| state.notices.retain(|(given, _)| *given != notice));
    }

    pub fn set_fault(&self, fault: MetadataFault) {
        self.change(|state| state.fault = Some(fault));
    }

    pub fn clear_fault(&self) {
        self.change(|state| state.fault = None);
    }

    /// What GCE says of the machine. It is a regular one at first.
    pub fn set_preemptible(&self, is_preemptible: bool) {
        self.change(|state| state.is_preemptible = is_preemptible);
    }

    /// Makes AWS refuse every token issued so far.
    pub fn expire_tokens(&self) {
        self.change(|state| state.token_generation += 1);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            change(state);
            state.version += 1;
        });
    }
}

impl State {
    fn deadline_of(&self, is_wanted: impl Fn(Notice) -> bool) -> Option<Timestamp> {
        let found = self.notices.iter().find(|(notice, _)| is_wanted(*notice));
        found.map(|(_, deadline)| *deadline)
    }

    fn has(&self, notice: Notice) -> bool {
        self.deadline_of(|it| it == notice).is_some()
    }
}

async fn serve(listener: TcpListener, cloud: Cloud, states: watch::Receiver<State>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let states = states.clone();
        let service = service_fn(move |request: http::Request<_>| {
            respond(cloud, request.into_parts().0, states.clone())
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

async fn respond(
    cloud: Cloud,
    request: Parts,
    mut states: watch::Receiver<State>,
) -> Result<Response> {
    if cloud == Cloud::Gce {
        gce::hold(&request, &mut states).await;
    }
    let speaks = |state: &State| state.fault != Some(MetadataFault::Silence);
    let state = states.wait_for(speaks).await?.clone();
    Ok(match (&state.fault, cloud) {
        (Some(MetadataFault::Status(code)), _) => refusal(StatusCode::from_u16(*code)?),
        (Some(MetadataFault::Body(body)), _) => ok(body.clone()),
        (Some(MetadataFault::Hangup | MetadataFault::Silence), _) => bail!("hanging up"),
        (None, Cloud::Gce) => gce::respond(&request, &state),
        (None, Cloud::Aws) => aws::respond(&request, &state),
        (None, Cloud::Azure) => azure::respond(&request, &state),
    })
}

fn ok(body: impl Into<Bytes>) -> Response {
    Response::new(Full::new(body.into()))
}

fn refusal(status: StatusCode) -> Response {
    let mut response = ok(status.to_string());
    *response.status_mut() = status;
    response
}

fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    request.headers.get(name)?.to_str().ok()
}

fn parameter<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    let mut pairs = request.uri.query()?.split('&');
    pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
