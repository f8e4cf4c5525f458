//! What the leader publishes about node scaling, for `plimsoll explain` to read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{WallTime, scaling::Replicas};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeScalingReport {
    /// The writer's identity in the Lease.
    pub leader: String,
    pub time: WallTime,
    #[serde(flatten)]
    pub status: NodeScalingStatus,
}

impl NodeScalingReport {
    /// In Plimsoll's namespace.
    pub const CONFIG_MAP: &str = "plimsoll-nodes-status";
    /// The key in it, whose value is JSON.
    pub const KEY: &str = "status.json";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state")]
pub enum NodeScalingStatus {
    On(PlanSummary),
    DryRun(PlanSummary),
    Off,
    /// A watch that plans rest on is behind.
    Paused {
        cause: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanSummary {
    pub groups: Vec<GroupSummary>,
    pub pods: Vec<SharedConclusion>,
    pub nodes: Vec<SharedConclusion>,
    /// Whether some were left out, so that the report fits a ConfigMap.
    pub is_truncated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupSummary {
    pub name: String,
    pub size: Replicas,
    pub min_size: Option<Replicas>,
    pub max_size: Option<Replicas>,
    pub ready: Replicas,
    pub upcoming: Replicas,
    pub unready: Replicas,
    /// How many nodes this plan orders.
    pub increase: Replicas,
    /// Completes "the group …".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// A conclusion with the UIDs of all the pods, or nodes, that it holds for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedConclusion {
    #[serde(flatten)]
    pub conclusion: ScalingExplanation,
    pub uids: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScalingExplanation {
    pub outcome: Outcome,
    /// The group that a node is in, or that a pod's new node comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub reasons: Arc<[String]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    WaitsForNode,
    /// There is one reason for each group.
    NoGroupFits,
    NoScaleUp,
    Kept,
    BeingRemoved,
}
