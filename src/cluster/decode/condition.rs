//! The conditions of a Pod or a Node.

use prost::Message;
use serde::Deserialize;

use super::metadata::WireTime;
use crate::model::ReadyCondition;

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    status: String,
    #[prost(message, optional, tag = "4")]
    last_transition_time: Option<WireTime>,
    #[prost(string, tag = "5")]
    reason: String,
}

pub fn parse_readiness(conditions: &[Condition]) -> Option<ReadyCondition> {
    let ready = conditions.iter().find(|it| it.kind == "Ready")?;
    Some(ReadyCondition {
        is_ready: ready.status.to_ascii_lowercase().parse().ok(),
        since: ready
            .last_transition_time
            .and_then(WireTime::to_wall_time)
            .unwrap_or_default(),
    })
}

pub fn has_reason(conditions: &[Condition], kind: &str, reason: &str) -> bool {
    (conditions.iter()).any(|it| it.kind == kind && it.reason == reason)
}
