//! One notice for one full node.

use std::{
    collections::HashMap,
    fmt::Debug,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use plimsoll_lab::{Lab, Metadata, Node, Notice, PATIENCE, PodSpec, Usage, eventually, objects};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

pub const PODS: usize = 110;
/// What the pods ask for, by turns, in seconds.
pub const LONG_GRACE: i64 = 60;
pub const SHORT_GRACE: i64 = 10;
/// Lets the control plane get over the pods' creation.
const SETTLING: Duration = Duration::from_secs(2);

pub struct Trial<'a> {
    pub lab: &'a Lab,
    pub node: &'a Node,
    pub metadata: &'a Metadata,
    pub namespace: String,
    /// Whether one budget, which allows every eviction, covers all the pods.
    pub has_budget: bool,
    pub delay: Duration,
}

/// Times are from the notice.
pub struct Outcome {
    pub marked: Duration,
    pub terminating: Duration,
    pub graces: Vec<Grace>,
}

/// One pod's grace period, in seconds.
pub struct Grace {
    pub asked: i64,
    pub granted: i64,
}

impl Trial<'_> {
    pub async fn run(&self) -> Result<Outcome> {
        self.fill().await?;
        sleep(SETTLING + self.delay).await;
        let nodes = Api::<core::Node>::all(self.lab.client());
        let pods = Api::<core::Pod>::namespaced(self.lab.client(), &self.namespace);
        let mut graces = HashMap::new();
        let is_marked = |node: core::Node| {
            node.name_any() == self.node.name()
                && node
                    .annotations()
                    .contains_key("plimsoll.dev/terminates-at")
        };
        let is_last = |pod: core::Pod| {
            let asked = pod
                .spec
                .as_ref()
                .and_then(|it| it.termination_grace_period_seconds);
            if let Some((asked, granted)) = asked.zip(pod.metadata.deletion_grace_period_seconds) {
                graces
                    .entry(pod.name_any())
                    .or_insert(Grace { asked, granted });
            }
            graces.len() == PODS
        };
        let (marked, terminating) = (
            watch(&nodes, is_marked).await?,
            watch(&pods, is_last).await?,
        );

        let notice = Instant::now();
        self.metadata.give(Notice::Preemption);
        let both = async { tokio::try_join!(marked, terminating) };
        let (marked, terminating) = timeout(PATIENCE, both).await.context("no drain")??;

        self.await_node("is drained", |it| {
            it.annotations().contains_key("plimsoll.dev/drained")
        })
        .await?;
        self.metadata.withdraw(Notice::Preemption);
        self.await_node("is open again", |it| {
            !it.annotations().contains_key("plimsoll.dev/drain")
        })
        .await?;
        Ok(Outcome {
            marked: marked - notice,
            terminating: terminating - notice,
            graces: graces.into_values().collect(),
        })
    }

    async fn fill(&self) -> Result<()> {
        let namespace = &self.namespace;
        let pod = |(number, grace)| {
            let pod = PodSpec::new(namespace, &format!("web-{number}")).label("app", "web");
            self.node
                .run(pod.container("app", Usage::new(1, 16)).grace(grace))
        };
        let graces = [LONG_GRACE, SHORT_GRACE].into_iter().cycle();
        let pods = stream::iter((0..PODS).zip(graces)).map(pod);
        pods.buffer_unordered(8).try_collect::<Vec<_>>().await?;
        if !self.has_budget {
            return Ok(());
        }
        self.lab
            .apply(&objects::budget(namespace, "web", 0))
            .await?;
        let path = format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/web");
        eventually("the budget counts every pod", PATIENCE, async || {
            ensure!(self.lab.get(&path).await?["status"]["disruptionsAllowed"] == PODS);
            Ok(())
        })
        .await
    }

    async fn await_node(&self, description: &str, holds: fn(&core::Node) -> bool) -> Result<()> {
        let nodes = Api::<core::Node>::all(self.lab.client());
        eventually(&format!("the node {description}"), PATIENCE, async || {
            ensure!(holds(&nodes.get(self.node.name()).await?));
            Ok(())
        })
        .await
    }
}

/// Opens a watch. The result ends with the time of the first change that `is_awaited`.
async fn watch<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static>(
    api: &Api<K>,
    mut is_awaited: impl FnMut(K) -> bool,
) -> Result<impl Future<Output = Result<Instant>>> {
    let listed = api.list_metadata(&ListParams::default().limit(1)).await?;
    let version = listed.metadata.resource_version.context("no version")?;
    let mut events = api.watch(&WatchParams::default(), &version).await?.boxed();
    Ok(async move {
        loop {
            let event = events.try_next().await?.context("a watch ended")?;
            if let WatchEvent::Modified(object) = event
                && is_awaited(object)
            {
                return Ok(Instant::now());
            }
        }
    })
}
