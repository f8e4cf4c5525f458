//! `diagnostics.plimsoll.dev`: how each scrape goes.

mod node_target;
pub mod pod_target;

use std::{sync::Arc, time::Instant};

use axum::response::Response;

use self::node_target::NodeTarget;
use self::pod_target::PodTarget;
use super::{
    Sources,
    catalog::{Group, Resource, Verbs},
    reply::{ApiError, Object, Renderer, Streams},
    request::{Call, ResourcePath},
    select,
};
use crate::model::{Node, WallTime};

pub const GROUP: Group = Group {
    name: "diagnostics.plimsoll.dev",
    versions: &["v1"],
    resources: &[
        Resource {
            plural: "nodetargets",
            kind: NodeTarget::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: node_target::schema,
        },
        Resource {
            plural: "podtargets",
            kind: PodTarget::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: pod_target::schema,
        },
    ],
};

pub fn respond(
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let (Sources { index, store }, created) = (sources.clone(), WallTime::now());
    let target = move |node: Arc<Node>| {
        let status = store.node_status(&node.name, &index.pods.on_node(&node.name), Instant::now());
        NodeTarget {
            node,
            status,
            created,
        }
    };
    let renderer = Renderer::negotiate(call, path)?;
    let Some(name) = &path.name else {
        return renderer.list(select::nodes(&sources.index, call)?.map(target), streams);
    };
    let node = sources.index.nodes.get(None, name);
    renderer.one(&target(node.ok_or_else(|| {
        ApiError::not_found(GROUP.name, "nodetargets", name)
    })?))
}
