//! What the fleet really uses, to hold a server's answers against.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Fleet, Pod, Server, Usage};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use crate::RESOURCE_METRICS;

const TOLERANCE_PERCENT: u64 = 1;

#[derive(Clone, Copy)]
pub enum Kind {
    Nodes,
    Pods,
}

#[derive(Clone)]
pub struct ExpectedUsage {
    nodes: HashMap<String, Usage>,
    /// By `namespace/name`, then by container.
    pods: HashMap<String, BTreeMap<String, Usage>>,
}

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    #[serde(default)]
    namespace: String,
}

#[derive(Deserialize)]
struct NodeMetrics {
    metadata: Metadata,
    usage: Value,
}

#[derive(Deserialize)]
struct PodMetrics {
    metadata: Metadata,
    containers: Vec<ContainerMetrics>,
}

#[derive(Deserialize)]
struct ContainerMetrics {
    name: String,
    usage: Value,
}

impl ExpectedUsage {
    pub fn from_fleet(fleet: &Fleet, pods: &[Pod]) -> Result<Self> {
        let nodes = fleet
            .nodes()
            .iter()
            .map(|node| (node.name().to_owned(), node.usage()));
        let pods = pods
            .iter()
            .map(|pod| Ok((format!("{}/{}", pod.namespace(), pod.name()), pod.usage()?)));
        Ok(Self {
            nodes: nodes.collect(),
            pods: pods.collect::<Result<_>>()?,
        })
    }

    /// Fails unless the server lists as many as there are.
    pub async fn ensure_complete(&self, server: &Server, kind: Kind) -> Result<()> {
        let (resource, expected) = match kind {
            Kind::Nodes => ("nodes", self.nodes.len()),
            Kind::Pods => ("pods", self.pods.len()),
        };
        let listed = list::<IgnoredAny>(server, resource).await?.len();
        ensure!(
            listed == expected,
            "{listed} of {expected} {resource} are served"
        );
        Ok(())
    }

    /// Fails unless the server lists each node and container once, with its true usage.
    pub async fn verify(mut self, server: &Server) -> Result<()> {
        for NodeMetrics { metadata, usage } in list(server, "nodes").await? {
            let expected = self.nodes.remove(&metadata.name);
            compare(&usage, expected).with_context(|| format!("node {}", metadata.name))?;
        }
        for PodMetrics {
            metadata,
            containers,
        } in list(server, "pods").await?
        {
            let key = format!("{}/{}", metadata.namespace, metadata.name);
            let mut expected = self
                .pods
                .remove(&key)
                .with_context(|| format!("{key} is surplus"))?;
            for ContainerMetrics { name, usage } in containers {
                compare(&usage, expected.remove(&name))
                    .with_context(|| format!("{name} in {key}"))?;
            }
            ensure!(
                expected.is_empty(),
                "{key} lacks the containers {:?}",
                expected.keys()
            );
        }
        let (nodes, pods) = (self.nodes.len(), self.pods.len());
        ensure!(
            nodes + pods == 0,
            "{nodes} nodes and {pods} pods are missing"
        );
        Ok(())
    }
}

fn compare(served: &Value, expected: Option<Usage>) -> Result<()> {
    let expected = expected.context("it does not exist, or is listed twice")?;
    Usage::from_json(served)?.ensure_near(expected, TOLERANCE_PERCENT)
}

async fn list<T: DeserializeOwned>(server: &Server, resource: &str) -> Result<Vec<T>> {
    let client = server
        .https_as("bench")
        .header("x-remote-group", "system:masters");
    let reply = client
        .get(&format!("/apis/{RESOURCE_METRICS}/{resource}"))
        .await?
        .success()?;
    Ok(serde_json::from_slice::<List<T>>(&reply.body)?.items)
}
