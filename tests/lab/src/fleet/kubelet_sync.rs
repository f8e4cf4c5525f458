//! The part of a kubelet's work that the controllers and the scheduler rely on.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::{coordination::v1::Lease, core::v1 as core};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};

use super::{FleetShared, Node, load::Loads, objects, pod_spec::IDLE, workload::PodName};

const LEASE_RENEWAL: Duration = Duration::from_secs(10);

/// Keeps the nodes Ready.
pub async fn renew_leases(commons: Arc<FleetShared>) {
    let leases = Api::<Lease>::namespaced(commons.client.clone(), "kube-node-lease");
    let params = PatchParams::apply("kubelet").force();
    let mut renewals = tokio::time::interval(LEASE_RENEWAL);
    loop {
        renewals.tick().await;
        for name in commons.roster.all().iter().map(Node::name) {
            if let Err(error) = leases
                .patch(name, &params, &Patch::Apply(objects::lease(name)))
                .await
            {
                eprintln!("lab: cannot renew the lease of {name}: {error}");
            }
        }
    }
}

/// Starts the pods that are bound to the nodes, and finishes their deletion.
pub async fn run_bound_pods(commons: Arc<FleetShared>, loads: Arc<Loads>) {
    let (client, nodes) = (commons.client.clone(), &commons.roster);
    let node_of = |pod: &core::Pod| nodes.get(pod.spec.as_ref()?.node_name.as_deref()?);

    let mut events = pin!(watcher(Api::all(client), watcher::Config::default()).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(pod) | Event::InitApply(pod)) => {
                if let Some(node) = node_of(&pod)
                    && let Err(error) = reconcile(&node, &pod).await
                {
                    eprintln!(
                        "lab: {} cannot run {}: {error:#}",
                        node.name(),
                        pod.name_any()
                    );
                }
            }
            Ok(Event::Delete(pod)) => {
                if let Some(node) = node_of(&pod) {
                    node.stop_pod(&PodName::of(&pod), &pod.uid().unwrap_or_default());
                }
            }
            Ok(Event::Init | Event::InitDone) => {}
            Err(error) => eprintln!("lab: the fleet's watch of pods failed: {error}"),
        }
        loads.rebalance();
    }
}

async fn reconcile(node: &Node, pod: &core::Pod) -> Result<()> {
    let (name, uid) = (PodName::of(pod), pod.uid().unwrap_or_default());
    if pod.metadata.deletion_timestamp.is_some() {
        return node.delete_pod(&name, &uid).await;
    }
    if let Some(running) = node
        .workload()
        .pods
        .get_mut(&name)
        .filter(|running| running.uid == uid)
    {
        running.labels.clone_from(pod.labels());
        return Ok(());
    }
    if node.is_scripted(&name) {
        return Ok(());
    }
    node.start_pod(pod, |_| IDLE).await
}
