//! Replicas in proportion to the size of the cluster.

use std::collections::BTreeMap;

use crate::model::scaling::{ClusterSize, ProportionalMode, Replicas};

pub struct ProportionalReplicas {
    pub replicas: Replicas,
    pub explanation: String,
}

/// `None` when no node is counted. The cluster is then unhealthy, or the selector is wrong, and
/// neither is a reason to scale down.
pub fn compute_replicas(
    rule: &ProportionalMode,
    size: ClusterSize,
) -> Option<ProportionalReplicas> {
    if size.nodes == 0 {
        return None;
    }
    let (by_cores, by_nodes) = match rule {
        ProportionalMode::Linear {
            cores_per_replica,
            nodes_per_replica,
            min,
            max,
            prevents_single_point_of_failure,
        } => {
            let by = |count: u32, per_replica: &Option<f64>| {
                #[expect(
                    clippy::cast_possible_truncation,
                    clippy::cast_sign_loss,
                    reason = "positive, and saturates"
                )]
                let needed = |per_replica: f64| (f64::from(count) / per_replica).ceil() as Replicas;
                per_replica.map_or(1, |it| {
                    needed(it).clamp(*min, max.unwrap_or(i32::MAX.unsigned_abs()))
                })
            };
            // As upstream, this wins even over a `max` of 1.
            let floor = if *prevents_single_point_of_failure && size.nodes > 1 {
                2
            } else {
                0
            };
            (
                by(size.cores, cores_per_replica),
                by(size.nodes, nodes_per_replica).max(floor),
            )
        }
        ProportionalMode::Ladder { cores, nodes } => (
            ladder_replicas(cores, size.cores),
            ladder_replicas(nodes, size.nodes),
        ),
    };
    let ClusterSize { nodes, cores } = size;
    Some(ProportionalReplicas {
        replicas: by_cores.max(by_nodes),
        explanation: format!("{cores} cores call for {by_cores}, and {nodes} nodes for {by_nodes}"),
    })
}

/// Below the first threshold, the first entry applies.
fn ladder_replicas(ladder: &BTreeMap<u32, Replicas>, count: u32) -> Replicas {
    ladder
        .range(..=count)
        .next_back()
        .or(ladder.first_key_value())
        .map_or(0, |(_, replicas)| *replicas)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::scaling::ProportionalParams;

    #[test]
    fn the_counts_are_those_of_cluster_proportional_autoscaler() {
        for (mode, params, nodes, expected) in [
            (
                "linear",
                json!({"coresPerReplica": 256, "nodesPerReplica": 16, "min": 1}),
                33,
                3,
            ),
            (
                "linear",
                json!({"coresPerReplica": 52.5, "nodesPerReplica": 16}),
                33,
                10,
            ),
            (
                "linear",
                json!({"nodesPerReplica": 16, "max": 1, "preventSinglePointFailure": true}),
                2,
                2,
            ),
            ("linear", json!({"nodesPerReplica": 16, "min": 3}), 1, 3),
            (
                "ladder",
                json!({"nodesToReplicas": [[34, 9], [1, 1], [33, 7], [33, 4]]}),
                33,
                4,
            ),
            ("ladder", json!({"nodesToReplicas": [[5, 3]]}), 2, 3),
            ("ladder", json!({"nodesToReplicas": [[0, 0], [6, 1]]}), 5, 0),
            ("ladder", json!({"nodesToReplicas": [[0, 0], [6, 1]]}), 6, 1),
        ] {
            let (term, _) = ProportionalParams::parse(mode, &params).unwrap();
            let replicas = |nodes| {
                compute_replicas(&term.mode, ClusterSize { nodes, cores: 525 })
                    .map(|it| it.replicas)
            };
            assert_eq!(replicas(nodes), Some(expected), "{params}");
            assert_eq!(replicas(0), None, "{params}");
        }
    }
}
