//! The target, as its `/scale` shows it.

use std::sync::Arc;

use anyhow::{Context, Result};
use kube::Client;

use crate::{
    cluster::{Writer, list_pods},
    model::{
        Pod, Selector,
        scaling::{Replicas, ScalingSpec},
    },
};

pub struct Workload {
    pub replicas: Replicas,
    pub selector: Selector,
    pub pods: Vec<Arc<Pod>>,
}

impl Workload {
    pub async fn read(client: &Client, namespace: &str, spec: &ScalingSpec) -> Result<Self> {
        let scaler = Writer::new(client.clone())
            .scaler(namespace, &spec.target_api_version, &spec.target)
            .await?;
        let scale = scaler.read().await?;
        let selector = scale.selector.context("its /scale has no valid selector")?;
        Ok(Self {
            replicas: scale.replicas,
            pods: list_pods(client.clone(), namespace, &selector).await?,
            selector,
        })
    }
}
