//! Simulated nodes: real Node and Pod objects, and a kubelet endpoint whose usage is known exactly.

mod aws;
mod backdate;
mod endpoint;
mod kubelet_sync;
mod load;
mod meter;
mod node;
mod node_list;
mod objects;
mod page;
mod pod;
mod pod_page;
mod pod_server;
mod pod_spec;
mod provider;
mod removal;
mod usage_agent;
mod workload;

use std::{
    collections::{BTreeMap, HashSet},
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU16, AtomicU32},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;

pub(crate) use self::endpoint::acceptor;
pub use self::{
    aws::{AutoScalingGroup, AutoScalingGroupSpec, AwsCloud, AwsFault, AwsIdentity},
    endpoint::{Fault, ServingCertificate},
    meter::Refresh,
    node::Node,
    pod::Pod,
    pod_page::{PodFault, PodPage},
    pod_server::PodServer,
    pod_spec::PodSpec,
    provider::{Boot, ClusterApiVersion, Group, GroupSpec, Provider},
    usage_agent::UsageAgent,
};
use self::{load::Loads, node_list::NodeList};
use crate::{Authority, Cpu, Lab, access::ensure_account, host::port::Port};

/// How many objects are written at once.
const WRITERS: usize = 16;

/// What a fleet starts with. By default: one node, whose samples refresh every 250 ms.
#[must_use]
pub struct FleetBuilder<'a> {
    lab: &'a Lab,
    client: Client,
    nodes: u16,
    first_pod_ip: Ipv4Addr,
    refresh: Refresh,
}

/// The nodes `node-0`, `node-1` and so on. Dropping the fleet closes their endpoints.
pub struct Fleet {
    nodes: Arc<[Node]>,
    commons: Arc<FleetShared>,
    loads: Arc<Loads>,
    _tasks: JoinSet<()>,
}

/// What the nodes of a fleet have in common.
struct FleetShared {
    client: Client,
    authority: Authority,
    port: Port,
    refresh: Refresh,
    prepared_namespaces: Mutex<HashSet<String>>,
    next_pod_ip: AtomicU32,
    nodes_started: AtomicU16,
    roster: NodeList,
}

impl<'a> FleetBuilder<'a> {
    pub(crate) fn new(lab: &'a Lab) -> Self {
        Self {
            lab,
            client: lab.client(),
            nodes: 1,
            // On loopback, so that whatever dials a pod stays on this machine.
            first_pod_ip: Ipv4Addr::new(127, 128, 0, 1),
            refresh: Refresh::every(Duration::from_millis(250)),
        }
    }

    pub fn nodes(self, nodes: u16) -> Self {
        Self { nodes, ..self }
    }

    /// Keeps the nodes and pods out of the API server. They cannot be changed afterwards.
    pub fn held_by(self, stand_in: &crate::StandIn) -> Result<Self> {
        let client = stand_in.client()?;
        Ok(Self { client, ..self })
    }

    pub fn refresh(self, refresh: Refresh) -> Self {
        Self { refresh, ..self }
    }

    /// Gives pods addresses that a Service's endpoints may hold, which loopback's are not. They are
    /// from a range reserved for documentation, with room for 254, and must never be dialled.
    pub fn with_endpoints(self) -> Self {
        Self {
            first_pod_ip: Ipv4Addr::new(192, 0, 2, 1),
            ..self
        }
    }

    pub async fn start(self) -> Result<Fleet> {
        let options = &self.lab.site.options;
        ensure!(
            !options.real_node,
            "a fleet is out of reach of a real node's sealed network"
        );
        // Each node takes a listener and a connection, and the usual soft limit is 1,024 files.
        let files = getrlimit(Resource::Nofile);
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: files.maximum,
                ..files
            },
        )?;

        let commons = Arc::new(FleetShared {
            client: self.client,
            authority: self.lab.pki().cluster.clone(),
            port: Port::reserve()?,
            refresh: self.refresh,
            prepared_namespaces: Mutex::default(),
            next_pod_ip: AtomicU32::new(self.first_pod_ip.to_bits()),
            nodes_started: AtomicU16::new(self.nodes),
            roster: NodeList::default(),
        });
        let nodes = stream::iter(0..self.nodes).map(|index| Node::start(commons.clone(), index));
        let nodes: Arc<[Node]> = nodes
            .buffered(WRITERS)
            .try_collect::<Vec<_>>()
            .await?
            .into();

        let loads = Arc::new(Loads::new(commons.clone()));
        let mut tasks = JoinSet::new();
        if options.controllers {
            tasks.spawn(kubelet_sync::renew_leases(commons.clone()));
            tasks.spawn(kubelet_sync::run_bound_pods(commons.clone(), loads.clone()));
        }
        Ok(Fleet {
            nodes,
            commons,
            loads,
            _tasks: tasks,
        })
    }
}

/// The nodes and the roster hold each other.
impl Drop for Fleet {
    fn drop(&mut self) {
        self.commons.roster.clear();
    }
}

impl Fleet {
    pub fn node(&self, index: usize) -> &Node {
        &self.nodes[index]
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The port on which pods may listen. Other fleets have the same addresses, but other ports.
    pub fn port(&self) -> u16 {
        self.commons.port.number()
    }

    /// Where each running pod with this label may listen, by its name.
    pub fn addresses_of(&self, label: &str, value: &str) -> BTreeMap<String, SocketAddr> {
        let mut addresses = BTreeMap::new();
        for node in self.commons.roster.all() {
            for (name, pod) in &node.workload().pods {
                if pod.labels.get(label).is_some_and(|it| it == value) {
                    addresses.insert(name.name.clone(), (pod.ip, self.port()).into());
                }
            }
        }
        addresses
    }

    /// Runs the pods, dealing them out to the nodes in turn, and returns them in order.
    pub async fn run(&self, pods: impl IntoIterator<Item = PodSpec>) -> Result<Vec<Pod>> {
        let started = self
            .nodes
            .iter()
            .cycle()
            .zip(pods)
            .map(|(node, pod)| node.run(pod));
        stream::iter(started).buffered(WRITERS).try_collect().await
    }

    /// Starts a simulated `plimsoll agent --usage` on each node. The servers need [`Lab::grant_agent_usage`].
    pub async fn start_usage_agents(&self, lab: &Lab) -> Result<Vec<UsageAgent>> {
        let port = Arc::new(Port::reserve()?);
        ensure_account(&lab.client(), "kube-system", UsageAgent::NAME).await?;
        let started = self
            .nodes
            .iter()
            .map(|node| UsageAgent::start(lab, node, port.clone()));
        stream::iter(started).buffered(WRITERS).try_collect().await
    }

    /// Spreads `total` evenly over the running pods that have this label, replacing the label's
    /// earlier load. In a lab with controllers, it stays even as pods come and go.
    pub fn spread_load(&self, label: &str, value: &str, total: Cpu) {
        self.loads.set(label, value, total);
    }
}
