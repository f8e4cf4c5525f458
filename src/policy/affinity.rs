//! Which pods must leave a node that no longer matches them, and how fast they may.

use std::{
    fmt,
    time::{Duration, Instant},
};

use super::placement::{Mismatch, Room, mismatch};
use crate::model::{Enforcement, Name, Node, Pod, Unmodelled, marks};

/// How long a node must not have matched. Labels flap while tools rewrite them.
pub const SETTLING_TIME: Duration = Duration::from_secs(10);
const BURST: u32 = 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// It has not opted in, is on its way out, or matches.
    Fine,
    /// Its owner meant something that cannot be acted on.
    Unclear(Stay<'a>),
    Astray(Mismatch<'a>),
}

/// Why a pod is not evicted.
#[derive(Debug, PartialEq, Eq)]
pub enum Stay<'a> {
    UnknownValue(&'a str),
    Malformed,
    Unmodelled(Unmodelled),
    NoRoom,
}

pub fn judge<'a>(pod: &'a Pod, node: &'a Node) -> Standing<'a> {
    // Evicting a mirror pod stops nothing: the kubelet makes it again.
    let is_movable = !(pod.is_terminating() || pod.has_ended() || pod.is_mirror);
    match pod.needs.enforcement.as_ref().filter(|_| is_movable) {
        None => Standing::Fine,
        Some(Enforcement::Unknown(value)) => Standing::Unclear(Stay::UnknownValue(value)),
        Some(_) => match mismatch(&pod.needs.node_rules, node) {
            None => Standing::Fine,
            Some(Mismatch::Malformed) => Standing::Unclear(Stay::Malformed),
            Some(mismatch) => Standing::Astray(mismatch),
        },
    }
}

/// The node whose room an astray pod counts on, if it asks for one.
pub fn destination(
    pod: &Pod,
    mut rooms: impl Iterator<Item = Room>,
) -> Result<Option<Name>, Stay<'static>> {
    if pod.needs.enforcement != Some(Enforcement::EvictIfReplaceable) {
        return Ok(None);
    }
    if let Some(constraint) = pod.needs.unmodelled {
        return Err(Stay::Unmodelled(constraint));
    }
    let takes = |room: &Room| room.node().is_ready() && !room.node().is_deleting && room.fits(pod);
    let room = rooms.find(takes).ok_or(Stay::NoRoom)?;
    Ok(Some(room.node().name.clone()))
}

/// Allows a burst of evictions, and then one for each interval.
pub struct Allowance {
    interval: Duration,
    /// When all that was spent has been earned back.
    full_at: Instant,
}

impl Allowance {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self {
            interval,
            full_at: now,
        }
    }

    /// How long it is until the next eviction is allowed.
    pub fn wait(&self, now: Instant) -> Duration {
        (self.full_at.duration_since(now)).saturating_sub(self.interval * (BURST - 1))
    }

    pub fn spend(&mut self, now: Instant) {
        self.full_at = self.full_at.max(now) + self.interval;
    }
}

impl fmt::Display for Stay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownValue(value) => write!(
                f,
                "{} is {value:?}, and must be {} or {}",
                marks::NODE_AFFINITY,
                Enforcement::EVICT,
                Enforcement::EVICT_IF_REPLACEABLE
            ),
            Self::Malformed => Mismatch::Malformed.fmt(f),
            Self::Unmodelled(constraint) => write!(
                f,
                "it has {constraint}, so only the scheduler can tell whether another node fits"
            ),
            Self::NoRoom => f.write_str("no other node can take it"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::{cluster::from_json, model::Phase};

    fn node(name: &str, disk: &str, ready: &str) -> Arc<Node> {
        Arc::new(from_json(json!({
            "metadata": {"name": name, "labels": {"disk": disk}},
            "status": {"allocatable": {"pods": "1"}, "conditions": [{"type": "Ready", "status": ready}]},
        })))
    }

    fn pod(annotation: &str, mut spec: Value) -> Pod {
        spec["nodeSelector"] = json!({"disk": "ssd"});
        let metadata = json!({"annotations": {marks::NODE_AFFINITY: annotation}});
        from_json(json!({"metadata": metadata, "spec": spec}))
    }

    #[test]
    fn only_a_live_pod_that_asks_for_it_is_astray() {
        let (matching, other) = (node("a", "ssd", "True"), node("a", "hdd", "True"));
        let typed = pod(" 'requiredduringexecution'\r\n", json!({}));
        assert!(matches!(judge(&typed, &other), Standing::Astray(_)));
        assert_eq!(judge(&typed, &matching), Standing::Fine);
        let (mut ended, mut mirror) = (typed.clone(), typed);
        (ended.phase, mirror.is_mirror) = (Phase::Failed, true);
        for exempt in [ended, mirror] {
            assert_eq!(judge(&exempt, &other), Standing::Fine);
        }
        assert_eq!(
            judge(&pod("true", json!({})), &other),
            Standing::Unclear(Stay::UnknownValue("true"))
        );
    }

    #[test]
    fn a_replaceable_pod_needs_a_ready_matching_node_with_room() {
        let web = pod(Enforcement::EVICT_IF_REPLACEABLE, json!({}));
        let rooms = [
            Room::new(node("other", "hdd", "True"), []),
            Room::new(node("unready", "ssd", "Unknown"), []),
            Room::new(node("full", "ssd", "True"), [Arc::new(web.clone())]),
            Room::new(node("free", "ssd", "True"), []),
        ];
        let among = |pod: &Pod, count| destination(pod, rooms.iter().take(count).cloned());
        assert_eq!(among(&web, 3), Err(Stay::NoRoom));
        assert_eq!(among(&web, 4), Ok(Some("free".into())));
        assert_eq!(among(&pod(Enforcement::EVICT, json!({})), 0), Ok(None));
        let volumes = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]});
        assert_eq!(
            among(&pod(Enforcement::EVICT_IF_REPLACEABLE, volumes), 4),
            Err(Stay::Unmodelled(Unmodelled::PersistentVolume))
        );
    }

    #[test]
    fn ten_go_at_once_and_a_long_calm_saves_up_no_more() {
        let (interval, mut now) = (Duration::from_secs(10), Instant::now());
        let mut allowance = Allowance::new(interval, now);
        for (calm, allowed) in [(0, 10), (25, 2), (3600, 10)] {
            now += Duration::from_secs(calm);
            for _ in 0..allowed {
                assert_eq!(allowance.wait(now), Duration::ZERO);
                allowance.spend(now);
            }
            assert!(allowance.wait(now) > Duration::ZERO);
        }
    }
}
