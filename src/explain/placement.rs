//! Explains why a pod has no node, and what keeps a node.

use anyhow::{Context, Result, anyhow};
use kube::{Api, Client};
use serde::Serialize;
use serde_json::Value;

use super::{
    events::{RecentEvent, fetch_events},
    fit::NodeVerdicts,
    node_scaling::NodeScalingView,
    object::{RawObject, fetch_object},
};
use crate::model::SanitizedText;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlacementExplanation {
    #[serde(flatten)]
    pub(super) subject: Subject,
    /// `None` unless the leader has a current plan, and the user may read it.
    pub(super) node_scaling: Option<NodeScalingView>,
    pub(super) events: Vec<RecentEvent>,
    /// What this explanation cannot know.
    pub(super) notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub(super) enum Subject {
    Pod {
        namespace: String,
        name: String,
        phase: String,
        node: Option<String>,
        /// `None` until the scheduler has failed to place the pod.
        scheduler: Option<SchedulerCondition>,
        /// `None` for a pod that needs no node, or if the user may not list what this takes.
        existing_nodes: Option<NodeVerdicts>,
    },
    Node {
        name: String,
    },
}

#[derive(Serialize)]
pub(super) struct SchedulerCondition {
    pub reason: String,
    pub message: String,
}

pub async fn explain_pod(
    client: Client,
    namespace: &str,
    name: &str,
    plimsoll_namespace: Option<&str>,
) -> Result<PlacementExplanation> {
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    let pod = (fetch_subject(&client, &path, "pod", name).await?)
        .with_context(|| format!("there is no pod {name} in the namespace {namespace}"))?;
    let uid = pod.metadata.uid.as_deref().unwrap_or_default();
    let (node, phase) = (pod.spec["nodeName"].as_str(), text_of(&pod.status["phase"]));
    let needs_node = node.is_none() && phase == "Pending";
    let verdicts = async {
        if needs_node {
            NodeVerdicts::fetch(&client, &uid.into()).await.map(Some)
        } else {
            Ok(None)
        }
    };
    let (verdicts, plan, events) = tokio::join!(
        verdicts,
        NodeScalingView::fetch(&client, plimsoll_namespace, uid),
        fetch_events(Api::namespaced(client.clone(), namespace), uid),
    );
    let mut notes = Vec::new();
    if let Some(nominated) = pod.status["nominatedNodeName"]
        .as_str()
        .filter(|_| needs_node)
    {
        notes.push(format!(
            "The scheduler is preempting pods for it on {nominated}."
        ));
    }
    let subject = Subject::Pod {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
        phase,
        node: node.map(Into::into),
        scheduler: find_scheduler_condition(&pod),
        existing_nodes: or_note(
            verdicts,
            "The existing nodes could not be checked",
            &mut notes,
        )
        .flatten(),
    };
    // The plan concerns a pod that has a node only if that node is about to be drained.
    let is_relevant = needs_node || plan.as_ref().is_ok_and(|it| it.conclusion.is_some());
    Ok(PlacementExplanation::new(
        subject,
        is_relevant.then_some(plan),
        events,
        notes,
    ))
}

pub async fn explain_node(
    client: Client,
    name: &str,
    plimsoll_namespace: Option<&str>,
) -> Result<PlacementExplanation> {
    let node = (fetch_subject(&client, &format!("/api/v1/nodes/{name}"), "node", name).await?)
        .with_context(|| format!("there is no node {name}"))?;
    let uid = node.metadata.uid.as_deref().unwrap_or_default();
    let (mut plan, events) = tokio::join!(
        NodeScalingView::fetch(&client, plimsoll_namespace, uid),
        fetch_events(Api::all(client.clone()), uid),
    );
    if let Ok(NodeScalingView {
        groups, conclusion, ..
    }) = &mut plan
    {
        let own = conclusion.as_ref().and_then(|it| it.group.as_ref());
        groups.retain(|it| Some(&it.name) == own);
    }
    let subject = Subject::Node {
        name: name.to_owned(),
    };
    Ok(PlacementExplanation::new(
        subject,
        Some(plan),
        events,
        Vec::new(),
    ))
}

impl PlacementExplanation {
    fn new(
        subject: Subject,
        plan: Option<Result<NodeScalingView>>,
        events: Result<Vec<RecentEvent>>,
        mut notes: Vec<String>,
    ) -> Self {
        Self {
            subject,
            node_scaling: plan.and_then(|it| {
                or_note(it, "There is no plan for node scaling to show", &mut notes)
            }),
            events: or_note(events, "Its Events could not be read", &mut notes).unwrap_or_default(),
            notes,
        }
    }
}

async fn fetch_subject(
    client: &Client,
    path: &str,
    kind: &str,
    name: &str,
) -> Result<Option<RawObject>> {
    (fetch_object(client, path).await).map_err(|error| {
        anyhow!(
            "cannot read the {kind} {name}: {}",
            SanitizedText::new(error)
        )
    })
}

fn find_scheduler_condition(pod: &RawObject) -> Option<SchedulerCondition> {
    let mut conditions = pod.status["conditions"].as_array()?.iter();
    let condition =
        conditions.find(|it| it["type"] == "PodScheduled" && it["status"] == "False")?;
    Some(SchedulerCondition {
        reason: text_of(&condition["reason"]),
        message: text_of(&condition["message"]),
    })
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn or_note<T>(result: Result<T>, what: &str, notes: &mut Vec<String>) -> Option<T> {
    result
        .map_err(|error| notes.push(format!("{what}: {error:#}")))
        .ok()
}
