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
    cluster::{RequestError, with_request_timeout},
    model::{Name, Taint},
    policy::termination::TaintsAndAnnotations,
};

const NODES_PATH: &str = "/api/v1/nodes";
/// Events about cluster-scoped objects go in the `default` namespace.
const EVENTS_PATH: &str = "/apis/events.k8s.io/v1/namespaces/default/events";
/// A connection can be dropped silently, as it is when the machine hibernates.
const WATCH_TIMEOUT: Duration = Duration::from_mins(1);
const AGENT_NAME: &str = "plimsoll-agent";

#[derive(Clone)]
pub struct OwnNodeClient {
    client: Client,
    name: String,
}

#[derive(Clone, Deserialize)]
pub struct PartialNode {
    metadata: NodeMetadata,
    #[serde(default)]
    spec: NodeSpec,
    #[serde(default)]
    status: NodeStatus,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeMetadata {
    uid: String,
    resource_version: String,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
struct NodeSpec {
    /// Kept as raw JSON, since a patch must repeat the taints that others have set.
    #[serde(default)]
    taints: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    node_info: NodeSystemInfo,
}

#[derive(Clone, Default, Deserialize)]
struct NodeSystemInfo {
    #[serde(default, rename = "bootID")]
    boot: Name,
}

impl OwnNodeClient {
    pub fn new(client: Client, name: String) -> Self {
        Self { client, name }
    }

    pub(super) async fn get(&self) -> Result<PartialNode, RequestError> {
        self.send(Request::new(NODES_PATH).get(&self.name, &GetParams::default()))
            .await
    }

    /// Fails with a conflict unless the Node is still as in `read`.
    pub(super) async fn patch(
        &self,
        read: &PartialNode,
        marks: &TaintsAndAnnotations,
    ) -> Result<PartialNode, RequestError> {
        let params = PatchParams {
            field_manager: Some(AGENT_NAME.into()),
            ..PatchParams::default()
        };
        let patch = Patch::Merge(read.merge_patch_to(marks));
        self.send(Request::new(NODES_PATH).patch(&self.name, &params, &patch))
            .await
    }

    /// Returns once the Node may differ from `read`.
    pub(super) async fn wait_for_change(&self, read: &PartialNode) -> kube::Result<()> {
        (timeout(WATCH_TIMEOUT, self.watch(read)).await).unwrap_or(Ok(()))
    }

    async fn watch(&self, read: &PartialNode) -> kube::Result<()> {
        let only = WatchParams::default()
            .fields(&format!("metadata.name={}", self.name))
            .disable_bookmarks();
        // Start from the API server's cache: an idle Node's version may be too old to watch from.
        let request = Request::new(NODES_PATH).watch(&only, "0");
        let events = self
            .client
            .request_events::<PartialNode>(request.map_err(kube::Error::BuildRequest)?);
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
    pub(super) fn emit_event(
        &self,
        read: &PartialNode,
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

    /// Each Event is a new object, so the agent needs no permission to update one.
    pub(super) fn create_event(
        &self,
        read: &PartialNode,
        is_warning: bool,
        reason: &str,
        message: &str,
    ) -> impl Future<Output = Result<(), RequestError>> + use<> {
        let event = json!({
            "metadata": {"generateName": format!("{AGENT_NAME}-")},
            "eventTime": format!("{:.6}", Timestamp::now()),
            "regarding": {"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": read.metadata.uid},
            "reportingController": AGENT_NAME,
            "reportingInstance": self.name[..self.name.len().min(128)],
            "type": if is_warning { "Warning" } else { "Normal" },
            "action": "Mark",
            "reason": reason,
            "note": message,
        });
        let request =
            Request::new(EVENTS_PATH).create(&PostParams::default(), event.to_string().into());
        let node = self.clone();
        async move { node.send::<IgnoredAny>(request).await.map(drop) }
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T, RequestError> {
        let request = request.map_err(RequestError::other)?;
        with_request_timeout(self.client.request(request)).await
    }
}

impl PartialNode {
    pub fn boot_id(&self) -> &Name {
        &self.status.node_info.boot
    }

    pub fn taints_and_annotations(&self) -> TaintsAndAnnotations {
        TaintsAndAnnotations {
            taints: self.spec.taints.iter().filter_map(parse_taint).collect(),
            annotations: self.metadata.annotations.clone(),
        }
    }

    fn merge_patch_to(&self, wanted: &TaintsAndAnnotations) -> Value {
        let had = self.taints_and_annotations();
        let annotations: Map<_, _> = (had.annotations.keys())
            .chain(wanted.annotations.keys())
            .filter(|key| had.annotations.get(*key) != wanted.annotations.get(*key))
            .map(|key| (key.clone(), json!(wanted.annotations.get(key))))
            .collect();
        let version = &self.metadata.resource_version;
        let mut patch =
            json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
        if had.taints != wanted.taints {
            let stays =
                |raw: &&Value| parse_taint(raw).is_none_or(|it| wanted.taints.contains(&it));
            let new = wanted.taints.iter().filter(|it| !had.taints.contains(it));
            let new =
                new.map(|it| json!({"key": it.key, "value": it.value, "effect": it.effect.name()}));
            let kept = self.spec.taints.iter().filter(stays).cloned();
            patch["spec"]["taints"] = kept.chain(new).collect();
        }
        patch
    }
}

fn parse_taint(raw: &Value) -> Option<Taint> {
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
    async fn a_watch_on_a_silently_dropped_connection_times_out() {
        let node = OwnNodeClient::new(mock_client(|_| None), "n".into());
        let read = json!({"metadata": {"uid": "u", "resourceVersion": "1"}});
        let read = serde_json::from_value(read).unwrap();
        let ended = tokio::time::timeout(Duration::from_mins(2), node.wait_for_change(&read)).await;
        assert!(ended.is_ok());
    }
}
