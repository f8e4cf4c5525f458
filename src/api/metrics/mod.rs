//! `metrics.k8s.io`: the CPU and memory of nodes and pods.

mod objects;
mod schema;

use std::{sync::Arc, time::Instant};

use axum::response::Response;

use self::objects::{NodeMetrics, PodMetrics};
use super::{
    Sources,
    catalog::{Group, Resource, Verbs},
    reply::{ApiError, Object, Renderer, Streams},
    request::{Call, ResourcePath},
    select,
};
use crate::{
    model::{Node, Phase, Pod, WallTime},
    store::Store,
};

pub const GROUP: Group = Group {
    name: "metrics.k8s.io",
    versions: &["v1", "v1beta1"],
    resources: &[
        Resource {
            plural: "nodes",
            kind: NodeMetrics::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: schema::node,
        },
        Resource {
            plural: "pods",
            kind: PodMetrics::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: schema::pod,
        },
    ],
};

pub fn respond(
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let at = Moment {
        store: sources.store.clone(),
        now: Instant::now(),
        wall: WallTime::now(),
    };
    match (&*path.resource, &path.name) {
        ("nodes", None) => {
            let nodes = select::nodes(&sources.index, call)?;
            Renderer::negotiate(call, path)?
                .list(nodes.filter_map(move |node| at.node(node)), streams)
        }
        ("nodes", Some(name)) => {
            let node = sources.index.nodes.get(None, name);
            let node = node.ok_or_else(|| ApiError::not_found("", "node", name))?;
            let metrics = at
                .node(node)
                .ok_or_else(|| ApiError::not_found(GROUP.name, "nodemetrics", name))?;
            Renderer::negotiate(call, path)?.one(&metrics)
        }
        (_, None) => {
            let pods = select::pods(&sources.index, call, path)?;
            Renderer::negotiate(call, path)?.list(pods.filter_map(move |pod| at.pod(pod)), streams)
        }
        (_, Some(name)) => {
            let pod = sources.index.pods.get(path.namespace.as_deref(), name);
            let pod = pod.filter(|pod| pod.phase == Phase::Running);
            let pod = pod.ok_or_else(|| ApiError::not_found("", "pods", name))?;
            let full_name = format!("{}/{name}", pod.namespace);
            let metrics = at
                .pod(pod)
                .ok_or_else(|| ApiError::not_found(GROUP.name, "podmetrics", &full_name))?;
            Renderer::negotiate(call, path)?.one(&metrics)
        }
    }
}

/// The store as of one request.
struct Moment {
    store: Arc<Store>,
    now: Instant,
    wall: WallTime,
}

impl Moment {
    fn node(&self, node: Arc<Node>) -> Option<NodeMetrics> {
        Some(NodeMetrics {
            usage: self.store.node_usage(&node.name, self.now)?,
            node,
            created: self.wall,
        })
    }

    fn pod(&self, pod: Arc<Pod>) -> Option<PodMetrics> {
        Some(PodMetrics {
            usage: self.store.pod_usage(&pod, self.now)?,
            pod,
            created: self.wall,
        })
    }
}
