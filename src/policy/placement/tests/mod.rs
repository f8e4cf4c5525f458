mod claims;
mod node;
mod topology;

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::model::keys::HOSTNAME_LABEL;
use crate::{
    cluster::from_json,
    model::{Node, Pod, placement::PlacementObjects},
};

const FITS: &str = "fits";

/// A node whose `zone` is the first letter of its name.
fn zoned_node(name: &str, pods: &[&Arc<Pod>]) -> NodeInfo {
    let node: Node = from_json(json!({
        "metadata": {"name": name, "labels": {"zone": name[..1], HOSTNAME_LABEL: name}},
        "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "10"}},
    }));
    NodeInfo::new(node.into(), pods.iter().map(|it| Arc::clone(it)))
}

/// What each node says to the pod, or the one reason why none is asked.
fn verdicts(objects: &PlacementObjects, nodes: &[NodeInfo], pod: &Arc<Pod>) -> Vec<String> {
    let mut snapshot = ClusterSnapshot::new(objects);
    let ids: Vec<_> = nodes
        .iter()
        .map(|it| snapshot.add_node(it.clone()))
        .collect();
    match snapshot.pre_filter(pod) {
        Ok(state) => (ids.iter())
            .map(|it| {
                snapshot
                    .check_fit(&state, *it)
                    .map_or_else(|it| it.to_string(), |()| FITS.into())
            })
            .collect(),
        Err(error) => vec![error.to_string()],
    }
}

#[track_caller]
fn assert_verdicts(found: &[String], expected: &[&str]) {
    let agree = found
        .iter()
        .zip(expected)
        .all(|(found, words)| found.contains(words));
    assert!(agree && found.len() == expected.len(), "{found:#?}");
}
