//! The agent's own Node: all that it reads from the API server, and all that it writes.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use futures::TryStreamExt;
use jiff::Timestamp;
use kube::{
    Client,
    api::{GetParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams},
    core::Request,
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value, json};
use tokio::time::timeout;
use tracing::warn;

use crate::{
    cluster::{CallError, call},
    model::{Name, Taint},
    policy::marking::Marks,
};

const NODES: &str = "/api/v1/nodes";
/// Where Kubernetes keeps the Events of what has no namespace.
const EVENTS: &str = "/apis/events.k8s.io/v1/namespaces/default/events";
/// A connection can die in silence, as it does when the machine hibernates.
const LONGEST_WATCH: Duration = Duration::from_mins(1);
const AUTHOR: &str = "plimsoll-agent";

#[derive(Clone)]
pub struct OwnNode {
    client: Client,
    name: String,
}

/// The few fields of a Node that matter here.
#[derive(Clone, Deserialize)]
pub struct Snapshot {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    uid: String,
    resource_version: String,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
struct Spec {
    /// As they came, since a patch must repeat those of others.
    #[serde(default)]
    taints: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    node_info: NodeInfo,
}

#[derive(Clone, Default, Deserialize)]
struct NodeInfo {
    #[serde(default, rename = "bootID")]
    boot: Name,
}

impl OwnNode {
    pub fn new(client: Client, name: String) -> Self {
        Self { client, name }
    }

    pub(super) async fn read(&self) -> Result<Snapshot, CallError> {
        self.send(Request::new(NODES).get(&self.name, &GetParams::default()))
            .await
    }

    /// Fails with a conflict unless the Node is still as in `read`.
    pub(super) async fn write(
        &self,
        read: &Snapshot,
        marks: &Marks,
    ) -> Result<Snapshot, CallError> {
        let params = PatchParams {
            field_manager: Some(AUTHOR.into()),
            ..PatchParams::default()
        };
        let patch = Patch::Merge(read.patch_to(marks));
        self.send(Request::new(NODES).patch(&self.name, &params, &patch))
            .await
    }

    /// Returns once the Node may differ from `read`.
    pub(super) async fn changed(&self, read: &Snapshot) -> kube::Result<()> {
        (timeout(LONGEST_WATCH, self.watch(read)).await).unwrap_or(Ok(()))
    }

    async fn watch(&self, read: &Snapshot) -> kube::Result<()> {
        let only = WatchParams::default()
            .fields(&format!("metadata.name={}", self.name))
            .disable_bookmarks();
        // From the cache's present: the version of a quiet Node may be too old to watch from.
        let request = Request::new(NODES).watch(&only, "0");
        let events = self
            .client
            .request_events::<Snapshot>(request.map_err(kube::Error::BuildRequest)?);
        let mut events = pin!(events.await?);
        loop {
            match events.try_next().await? {
                Some(WatchEvent::Added(node) | WatchEvent::Modified(node))
                    if node.metadata.resource_version == read.metadata.resource_version => {}
                Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status)),
                _ => return Ok(()),
            }
        }
    }

    /// An Event that cannot be written is logged.
    pub(super) fn announce(
        &self,
        read: &Snapshot,
        is_warning: bool,
        reason: &str,
        message: &str,
    ) -> impl Future<Output = ()> + use<> {
        let creation = self.create_event(read, is_warning, reason, message);
        async move {
            if let Err(error) = creation.await {
                warn!(error = error.to_string(), "cannot write an Event");
            }
        }
    }

    /// Each Event is a new object, so the agent needs no right to change one.
    pub(super) fn create_event(
        &self,
        read: &Snapshot,
        is_warning: bool,
        reason: &str,
        message: &str,
    ) -> impl Future<Output = Result<(), CallError>> + use<> {
        let event = json!({
            "metadata": {"generateName": format!("{AUTHOR}-")},
            "eventTime": format!("{:.6}", Timestamp::now()),
            "regarding": {"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": read.metadata.uid},
            "reportingController": AUTHOR,
            "reportingInstance": self.name[..self.name.len().min(128)],
            "type": if is_warning { "Warning" } else { "Normal" },
            "action": "Mark",
            "reason": reason,
            "note": message,
        });
        let request = Request::new(EVENTS).create(&PostParams::default(), event.to_string().into());
        let node = self.clone();
        async move { node.send::<IgnoredAny>(request).await.map(drop) }
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T, CallError> {
        let request = request.map_err(CallError::other)?;
        call(self.client.request(request)).await
    }
}

impl Snapshot {
    pub fn boot(&self) -> &Name {
        &self.status.node_info.boot
    }

    pub fn marks(&self) -> Marks {
        Marks {
            taints: self.spec.taints.iter().filter_map(taint).collect(),
            annotations: self.metadata.annotations.clone(),
        }
    }

    fn patch_to(&self, wanted: &Marks) -> Value {
        let had = self.marks();
        let annotations: Map<_, _> = (had.annotations.keys())
            .chain(wanted.annotations.keys())
            .filter(|key| had.annotations.get(*key) != wanted.annotations.get(*key))
            .map(|key| (key.clone(), json!(wanted.annotations.get(key))))
            .collect();
        let version = &self.metadata.resource_version;
        let mut patch =
            json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
        if had.taints != wanted.taints {
            let stays = |raw: &&Value| taint(raw).is_none_or(|it| wanted.taints.contains(&it));
            let new = wanted.taints.iter().filter(|it| !had.taints.contains(it));
            let new =
                new.map(|it| json!({"key": it.key, "value": it.value, "effect": it.effect.name()}));
            let kept = self.spec.taints.iter().filter(stays).cloned();
            patch["spec"]["taints"] = kept.chain(new).collect();
        }
        patch
    }
}

fn taint(raw: &Value) -> Option<Taint> {
    Some(Taint {
        key: raw["key"].as_str()?.into(),
        value: raw["value"].as_str().unwrap_or_default().into(),
        effect: raw["effect"].as_str()?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::mock_client;

    #[tokio::test(start_paused = true)]
    async fn a_watch_whose_connection_has_died_in_silence_ends() {
        let node = OwnNode::new(mock_client(|_| None), "n".into());
        let read = json!({"metadata": {"uid": "u", "resourceVersion": "1"}});
        let read = serde_json::from_value(read).unwrap();
        let ended = tokio::time::timeout(Duration::from_mins(2), node.changed(&read)).await;
        assert!(ended.is_ok());
    }
}
