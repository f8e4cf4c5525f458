//! A pod that a test put on a simulated node.

use std::{collections::BTreeMap, net::SocketAddr};

use anyhow::Result;

use super::{Node, PodPage, PodServer, workload::PodName};
use crate::Usage;

/// A handle on whichever pod has this name on this node. Dropping it leaves the pod running.
#[derive(Clone)]
pub struct Pod {
    node: Node,
    name: PodName,
}

impl Pod {
    pub(super) fn new(node: Node, name: PodName) -> Self {
        Self { node, name }
    }

    pub fn namespace(&self) -> &str {
        &self.name.namespace
    }

    pub fn name(&self) -> &str {
        &self.name.name
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Where it may listen: its own address, and [`crate::Fleet::port`].
    pub fn address(&self) -> Result<SocketAddr> {
        let port = self.node.address().port();
        self.node
            .with_pod(&self.name, |pod| Ok((pod.ip, port).into()))
    }

    /// Serves `page` over plain HTTP.
    pub async fn serve(&self, page: PodPage) -> Result<PodServer> {
        PodServer::http(self.address()?, page).await
    }

    /// What each running container uses now, by name.
    pub fn usage(&self) -> Result<BTreeMap<String, Usage>> {
        self.node.with_pod(&self.name, |pod| {
            Ok(pod
                .running()
                .map(|each| (each.name.clone(), each.meter.usage()))
                .collect())
        })
    }

    pub fn set_usage(&self, container: &str, usage: Usage) -> Result<()> {
        self.node
            .with_pod(&self.name, |pod| pod.set_usage(container, usage))
    }

    /// Restarts a container: its counter falls to zero, and it gets a new start time.
    pub async fn restart(&self, container: &str) -> Result<()> {
        let clock = self.node.workload().clock;
        self.node.with_pod(&self.name, |pod| {
            pod.container(container).map(|it| it.restart(clock))
        })?;
        self.node.report_status(&self.name).await
    }

    /// Deletes the pod without a grace period.
    pub async fn delete(&self) -> Result<()> {
        let uid = self.node.with_pod(&self.name, |pod| Ok(pod.uid.clone()))?;
        self.node.delete_pod(&self.name, &uid).await
    }
}
