//! Which pods to evict because their node no longer matches their affinity, and at what rate.

use std::{
    fmt,
    time::{Duration, Instant},
};

use super::placement::{AffinityMismatch, NodeInfo, find_affinity_mismatch};
use crate::model::{AffinityEnforcement, Name, Node, Pod, UnmodelledConstraint, keys};

/// Labels can flap while tools rewrite them, so a shorter mismatch is ignored.
pub const MIN_MISMATCH_TIME: Duration = Duration::from_secs(10);
const EVICTION_BURST: u32 = 10;

#[derive(Debug, PartialEq, Eq)]
pub enum AffinityStatus<'a> {
    /// The pod has not opted in, is terminating or finished, or matches its node.
    Compliant,
    /// The pod has opted in, but its annotation or its affinity is invalid.
    Invalid(SkipReason<'a>),
    Violated(AffinityMismatch<'a>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum SkipReason<'a> {
    UnknownValue(&'a str),
    Malformed,
    Unmodelled(UnmodelledConstraint),
    NoNodeFits,
}

pub fn check_node_affinity<'a>(pod: &'a Pod, node: &'a Node) -> AffinityStatus<'a> {
    // Evicting a mirror pod stops nothing, because the kubelet recreates it.
    let is_movable = !(pod.is_terminating() || pod.is_finished() || pod.is_mirror);
    match pod
        .constraints
        .affinity_enforcement
        .as_ref()
        .filter(|_| is_movable)
    {
        None => AffinityStatus::Compliant,
        Some(AffinityEnforcement::Unknown(value)) => {
            AffinityStatus::Invalid(SkipReason::UnknownValue(value))
        }
        Some(_) => match find_affinity_mismatch(&pod.constraints.node_affinity, node) {
            None => AffinityStatus::Compliant,
            Some(AffinityMismatch::Malformed) => AffinityStatus::Invalid(SkipReason::Malformed),
            Some(mismatch) => AffinityStatus::Violated(mismatch),
        },
    }
}

/// Returns `Ok(None)` for a pod that may be evicted even if no other node fits it.
pub fn find_replacement_node(
    pod: &Pod,
    mut nodes: impl Iterator<Item = NodeInfo>,
) -> Result<Option<Name>, SkipReason<'static>> {
    if pod.constraints.affinity_enforcement != Some(AffinityEnforcement::EvictIfReplaceable) {
        return Ok(None);
    }
    if let Some(constraint) = pod.constraints.unmodelled {
        return Err(SkipReason::Unmodelled(constraint));
    }
    let takes =
        |info: &NodeInfo| info.node().is_ready() && !info.node().is_deleting && info.fits(pod);
    let info = nodes.find(takes).ok_or(SkipReason::NoNodeFits)?;
    Ok(Some(info.node().name.clone()))
}

/// Allows a burst of evictions, and then one per interval.
pub struct EvictionTokenBucket {
    interval: Duration,
    /// When the bucket will be full again.
    full_at: Instant,
}

impl EvictionTokenBucket {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self {
            interval,
            full_at: now,
        }
    }

    pub fn time_until_token(&self, now: Instant) -> Duration {
        (self.full_at.duration_since(now)).saturating_sub(self.interval * (EVICTION_BURST - 1))
    }

    pub fn take_token(&mut self, now: Instant) {
        self.full_at = self.full_at.max(now) + self.interval;
    }
}

impl fmt::Display for SkipReason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownValue(value) => write!(
                f,
                "{} is {value:?}, and must be {} or {}",
                keys::NODE_AFFINITY,
                AffinityEnforcement::EVICT,
                AffinityEnforcement::EVICT_IF_REPLACEABLE
            ),
            Self::Malformed => AffinityMismatch::Malformed.fmt(f),
            Self::Unmodelled(constraint) => write!(
                f,
                "it has {constraint}, so only the scheduler can tell whether another node fits"
            ),
            Self::NoNodeFits => f.write_str("no other node can take it"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{cluster::from_json, model::PodPhase};

    fn node(name: &str, disk: &str, ready: &str) -> Arc<Node> {
        Arc::new(from_json(json!({
            "metadata": {"name": name, "labels": {"disk": disk}},
            "status": {"allocatable": {"pods": "1"}, "conditions": [{"type": "Ready", "status": ready}]},
        })))
    }

    fn pod(annotation: &str, mut spec: Value) -> Pod {
        spec["nodeSelector"] = json!({"disk": "ssd"});
        let metadata = json!({"annotations": {keys::NODE_AFFINITY: annotation}});
        from_json(json!({"metadata": metadata, "spec": spec}))
    }

    #[test]
    fn only_a_live_pod_that_opts_in_violates_its_affinity() {
        let (matching, other) = (node("a", "ssd", "True"), node("a", "hdd", "True"));
        let typed = pod(" 'requiredduringexecution'\r\n", json!({}));
        assert!(matches!(
            check_node_affinity(&typed, &other),
            AffinityStatus::Violated(_)
        ));
        assert_eq!(
            check_node_affinity(&typed, &matching),
            AffinityStatus::Compliant
        );
        let (mut ended, mut mirror) = (typed.clone(), typed);
        (ended.phase, mirror.is_mirror) = (PodPhase::Failed, true);
        for exempt in [ended, mirror] {
            assert_eq!(
                check_node_affinity(&exempt, &other),
                AffinityStatus::Compliant
            );
        }
        assert_eq!(
            check_node_affinity(&pod("true", json!({})), &other),
            AffinityStatus::Invalid(SkipReason::UnknownValue("true"))
        );
    }

    #[test]
    fn a_replaceable_pod_needs_a_ready_matching_node_that_it_fits() {
        let web = pod(AffinityEnforcement::EVICT_IF_REPLACEABLE, json!({}));
        let nodes = [
            NodeInfo::new(node("other", "hdd", "True"), []),
            NodeInfo::new(node("unready", "ssd", "Unknown"), []),
            NodeInfo::new(node("full", "ssd", "True"), [Arc::new(web.clone())]),
            NodeInfo::new(node("free", "ssd", "True"), []),
        ];
        let among =
            |pod: &Pod, count| find_replacement_node(pod, nodes.iter().take(count).cloned());
        assert_eq!(among(&web, 3), Err(SkipReason::NoNodeFits));
        assert_eq!(among(&web, 4), Ok(Some("free".into())));
        assert_eq!(
            among(&pod(AffinityEnforcement::EVICT, json!({})), 0),
            Ok(None)
        );
        let volumes = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]});
        assert_eq!(
            among(&pod(AffinityEnforcement::EVICT_IF_REPLACEABLE, volumes), 4),
            Err(SkipReason::Unmodelled(
                UnmodelledConstraint::PersistentVolume
            ))
        );
    }

    #[test]
    fn the_bucket_never_holds_more_than_ten_tokens() {
        let (interval, mut now) = (Duration::from_secs(10), Instant::now());
        let mut bucket = EvictionTokenBucket::new(interval, now);
        for (pause, allowed) in [(0, 10), (25, 2), (3600, 10)] {
            now += Duration::from_secs(pause);
            for _ in 0..allowed {
                assert_eq!(bucket.time_until_token(now), Duration::ZERO);
                bucket.take_token(now);
            }
            assert!(bucket.time_until_token(now) > Duration::ZERO);
        }
    }
}
