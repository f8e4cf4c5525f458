//! The target, as its `/scale` shows it.

use std::sync::Arc;

use anyhow::{Context, Result};
use kube::Client;

use super::Kind;
use crate::{
    cluster::{ScalePath, list_pods, list_replica_sets},
    model::{
        Pod, PodOwnership, Selector,
        scaling::{Replicas, ScalingSpec},
    },
};

pub struct Workload {
    pub replicas: Replicas,
    pub selector: Selector,
    /// Those that the autoscaler counts.
    pub pods: Vec<Arc<Pod>>,
    /// One of them that is another workload's, as only an HPA counts it.
    pub foreign_pod: Option<Arc<Pod>>,
}

impl Workload {
    pub async fn read(
        client: &Client,
        namespace: &str,
        spec: &ScalingSpec,
        kind: Kind,
    ) -> Result<Self> {
        let path = ScalePath::find(client, namespace, &spec.target_api_version, &spec.target);
        let scale = path.await?.get(client.clone()).await?;
        let selector = scale.selector.context("its /scale has no valid selector")?;
        let mut pods = list_pods(client.clone(), namespace, &selector).await?;
        // A user who may not list ReplicaSets still learns of pods that other kinds control.
        let replica_sets = list_replica_sets(client.clone(), namespace).await;
        let ownership = PodOwnership::of(&spec.target, &selector, replica_sets.unwrap_or_default());
        if kind == Kind::Autoscaler {
            pods.retain(|it| ownership.includes(it) && !it.has_ended() && !it.is_terminating());
        }
        Ok(Self {
            replicas: scale.replicas,
            foreign_pod: pods.iter().find(|it| !ownership.includes(it)).cloned(),
            pods,
            selector,
        })
    }
}
