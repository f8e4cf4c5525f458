//! The conditions of a Pod or a Node.

use serde::Deserialize;

use crate::model::{Readiness, WallTime};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    last_transition_time: Option<WallTime>,
}

pub fn readiness(conditions: &[Condition]) -> Option<Readiness> {
    let ready = conditions.iter().find(|it| it.kind == "Ready")?;
    Some(Readiness {
        is_ready: ready.status.to_ascii_lowercase().parse().ok(),
        since: ready.last_transition_time.unwrap_or_default(),
    })
}

pub fn has_reason(conditions: &[Condition], kind: &str, reason: &str) -> bool {
    (conditions.iter()).any(|it| it.kind == kind && it.reason == reason)
}
