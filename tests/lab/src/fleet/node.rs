//! One simulated node.

use std::{
    collections::{BTreeMap, HashSet},
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::{Context, Result};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
};
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

use super::{
    Fault, FleetShared, Pod, PodSpec, ServingCertificate,
    endpoint::{self, Endpoint, Kubelet},
    meter::{Meter, Moment},
    objects,
    workload::{Clock, PodName, RunningPod, Workload},
};
use crate::{Usage, access::ensure_account};

const FIRST_NODE_IP: u32 = Ipv4Addr::new(127, 1, 0, 1).to_bits();

/// A handle on a simulated node. Everything about it can be changed while it runs.
#[derive(Clone)]
pub struct Node(Arc<Inner>);

struct Inner {
    name: String,
    address: SocketAddr,
    commons: Arc<FleetShared>,
    kubelet: Arc<Kubelet>,
    endpoint: tokio::sync::Mutex<Endpoint>,
    /// The pods that [`Node::run`] starts, and that the watch of bound pods must therefore not start.
    scripted: Mutex<HashSet<PodName>>,
}

impl Node {
    pub(super) async fn start(commons: Arc<FleetShared>, index: u16) -> Result<Self> {
        // Neighbours differ, so that a mix-up of nodes shows.
        let step = u64::from(index % 50);
        let usage = Usage::new(500 + 100 * step, 2048 + 256 * step);
        Self::start_as(commons, index, format!("node-{index}"), usage, |_| ()).await
    }

    /// `shape` edits the Node before it is created.
    pub(super) async fn start_as(
        commons: Arc<FleetShared>,
        index: u16,
        name: String,
        usage: Usage,
        shape: impl FnOnce(&mut core::Node),
    ) -> Result<Self> {
        let ip = Ipv4Addr::from_bits(FIRST_NODE_IP + u32::from(index));
        let address = SocketAddr::from((ip, commons.port.number()));
        let kubelet = Arc::new(Kubelet::new(Workload {
            clock: Clock::default(),
            meter: Meter::start(usage, commons.refresh.period_of(&name), Moment::now()),
            pods: BTreeMap::new(),
        }));

        let identity =
            ServingCertificate::Valid.issue(&commons.authority, &name, &ip.to_string())?;
        let tls = endpoint::acceptor(&identity, &commons.authority)?;
        let endpoint = Endpoint::start(address, kubelet.clone(), tls).await?.into();
        let mut object = objects::node(&name, address)?;
        shape(&mut object);
        let node = Self(Arc::new(Inner {
            name,
            address,
            commons: commons.clone(),
            kubelet,
            endpoint,
            scripted: Mutex::default(),
        }));
        // First, since the scheduler may bind a pod as soon as the Node exists.
        commons.roster.add(&node);
        Api::all(commons.client.clone())
            .create(&PostParams::default(), &object)
            .await
            .inspect_err(|_| commons.roster.remove(node.name()))?;
        Ok(node)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Where its kubelet listens.
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    /// What the node as a whole uses. It is set on its own, and does not follow the pods.
    pub fn usage(&self) -> Usage {
        self.workload().meter.usage()
    }

    pub fn set_usage(&self, usage: Usage) {
        self.workload().meter.set_usage(usage, Moment::now());
    }

    /// How many authenticated requests for `/metrics/resource` have arrived.
    pub fn scrapes(&self) -> u64 {
        self.0.kubelet.scrapes.load(Relaxed)
    }

    /// How many TCP connections have been accepted.
    pub fn connections(&self) -> u64 {
        self.0.kubelet.connections.load(Relaxed)
    }

    pub async fn set_fault(&self, fault: Fault) -> Result<()> {
        self.0.endpoint.lock().await.set_fault(Some(fault)).await
    }

    pub async fn clear_fault(&self) -> Result<()> {
        self.0.endpoint.lock().await.set_fault(None).await
    }

    /// Presents another certificate, and closes the connections made under the old one.
    pub async fn set_certificate(&self, kind: ServingCertificate) -> Result<()> {
        let authority = &self.0.commons.authority;
        let identity = kind.issue(authority, self.name(), &self.address().ip().to_string())?;
        self.0
            .endpoint
            .lock()
            .await
            .set_tls(endpoint::acceptor(&identity, authority)?)
            .await
    }

    /// Steps the node's clock. As on a real node, running containers keep their start times.
    pub fn set_clock_offset(&self, offset: SignedDuration) {
        self.workload().clock = Clock { offset };
    }

    /// Passes every page through `rewrite` before it is sent, in place of any earlier hook.
    pub fn set_rewrite(&self, rewrite: impl FnMut(String) -> String + Send + 'static) {
        *self.0.kubelet.rewrite.lock() = Some(Box::new(rewrite));
    }

    /// Replaces the Node's addresses with these pairs of type and address. It starts with an
    /// `InternalIP` alone, since a client would look a `Hostname` up in the machine's DNS.
    pub async fn set_addresses(&self, addresses: &[(&str, &str)]) -> Result<()> {
        let addresses = addresses
            .iter()
            .map(|(kind, address)| json!({"type": kind, "address": address}));
        let patch = Patch::Merge(json!({"status": {"addresses": addresses.collect::<Vec<_>>()}}));
        let nodes = Api::<core::Node>::all(self.0.commons.client.clone());
        nodes
            .patch_status(self.name(), &PatchParams::default(), &patch)
            .await?;
        Ok(())
    }

    /// Deletes the Node object. The kubelet goes on answering.
    pub async fn leave(&self) -> Result<()> {
        let nodes = Api::<core::Node>::all(self.0.commons.client.clone());
        nodes.delete(self.name(), &DeleteParams::default()).await?;
        Ok(())
    }

    /// Creates the Node object anew, after [`Node::leave`].
    pub async fn rejoin(&self) -> Result<()> {
        let object = objects::node(self.name(), self.address())?;
        let nodes = Api::all(self.0.commons.client.clone());
        nodes.create(&PostParams::default(), &object).await?;
        Ok(())
    }

    /// Creates a pod that is bound to this node, and its namespace if need be, and starts it.
    pub async fn run(&self, spec: PodSpec) -> Result<Pod> {
        let object = spec.bound_to(self.name());
        let name = PodName::of(&object);
        let commons = &self.0.commons;
        if !commons.prepared_namespaces.lock().contains(&name.namespace) {
            ensure_account(&commons.client, &name.namespace, "default").await?;
            commons
                .prepared_namespaces
                .lock()
                .insert(name.namespace.clone());
        }
        self.0.scripted.lock().insert(name.clone());
        let created = self
            .pods(&name)
            .create(&PostParams::default(), &object)
            .await?;
        self.start_pod(&created, |container| spec.usage_of(container))
            .await?;
        Ok(Pod::new(self.clone(), name))
    }

    pub(super) fn workload(&self) -> MutexGuard<'_, Workload> {
        self.0.kubelet.workload.lock()
    }

    pub(super) fn is_scripted(&self, name: &PodName) -> bool {
        self.0.scripted.lock().contains(name)
    }

    pub(super) fn with_pod<T>(
        &self,
        name: &PodName,
        change: impl FnOnce(&mut RunningPod) -> Result<T>,
    ) -> Result<T> {
        let mut workload = self.workload();
        let pod = workload.pods.get_mut(name);
        change(pod.with_context(|| format!("{} does not run on {}", name.name, self.name()))?)
    }

    pub(super) async fn start_pod(
        &self,
        pod: &core::Pod,
        usage_of: impl Fn(&str) -> Usage,
    ) -> Result<()> {
        let commons = &self.0.commons;
        let ip = Ipv4Addr::from_bits(commons.next_pod_ip.fetch_add(1, Relaxed));
        let clock = self.workload().clock;
        let running = RunningPod::start(pod, usage_of, ip, clock, commons.refresh)?;
        let name = PodName::of(pod);
        self.workload().pods.insert(name.clone(), running);
        self.report_status(&name).await
    }

    pub(super) async fn report_status(&self, name: &PodName) -> Result<()> {
        let patch = self.with_pod(name, |pod| {
            Ok(objects::pod_status(pod, self.address().ip()))
        })?;
        self.pods(name)
            .patch_status(&name.name, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
        Ok(())
    }

    /// Stops measuring a pod, unless another has taken its name.
    pub(super) fn stop_pod(&self, name: &PodName, uid: &str) {
        let pods = &mut self.workload().pods;
        if pods.get(name).is_some_and(|pod| pod.uid == uid) {
            pods.remove(name);
        }
    }

    /// Stops a pod and removes its object at once.
    pub(super) async fn delete_pod(&self, name: &PodName, uid: &str) -> Result<()> {
        self.stop_pod(name, uid);
        let this_pod = Preconditions {
            uid: Some(uid.to_owned()),
            resource_version: None,
        };
        let params = DeleteParams::default()
            .grace_period(0)
            .preconditions(this_pod);
        match self.pods(name).delete(&name.name, &params).await {
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {
                Ok(())
            }
            deleted => Ok(deleted.map(drop)?),
        }
    }

    fn pods(&self, name: &PodName) -> Api<core::Pod> {
        Api::namespaced(self.0.commons.client.clone(), &name.namespace)
    }
}
