//! `metrics.k8s.io`: the CPU and memory of nodes and pods.

mod objects;
mod protobuf;
mod schema;

use std::{sync::Arc, time::Instant};

use axum::response::Response;

use self::{
    objects::{NodeMetrics, PodMetrics},
    protobuf::{Metrics, envelope},
};
use super::{
    Sources,
    catalog::{Group, Resource, Verbs},
    reply::{ApiError, Object, Renderer, Streams, prefers_protobuf},
    request::{Call, ResourcePath},
    select,
};
use crate::{
    model::{Node, Phase, Pod, WallTime},
    store::{Samples, Store},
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

pub async fn respond(
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let (index, store) = (&sources.index, sources.store.clone());
    let at = Moment {
        store: store.clone(),
        now: Instant::now(),
        wall: WallTime::now(),
    };
    let reply = Reply {
        call,
        path,
        streams,
    };
    let of_node = {
        let store = store.clone();
        move |node: Arc<Node>| Some((store.samples(&node.name)?, node))
    };
    let of_pod = move |pod: Arc<Pod>| Some((store.samples(pod.node.as_ref()?)?, pod));
    match (&*path.resource, &path.name) {
        ("nodes", None) => {
            let nodes = select::nodes(index, call)?.filter_map(of_node);
            reply.list(nodes, move |node| at.node(node)).await
        }
        ("nodes", Some(name)) => {
            let node = index.nodes.get(None, name);
            let node = node.ok_or_else(|| ApiError::not_found("", "node", name))?;
            let metrics = of_node(node).and_then(|node| at.node(&node));
            reply.one(&metrics.ok_or_else(|| ApiError::not_found(GROUP.name, "nodemetrics", name))?)
        }
        (_, None) => {
            let pods = select::pods(index, call, path)?.filter_map(of_pod);
            reply.list(pods, move |pod| at.pod(pod)).await
        }
        (_, Some(name)) => {
            let pod = index.pods.get(path.namespace.as_deref(), name);
            let pod = pod.filter(|pod| pod.phase == Phase::Running);
            let pod = pod.ok_or_else(|| ApiError::not_found("", "pods", name))?;
            let full_name = format!("{}/{name}", pod.namespace);
            let metrics = of_pod(pod).and_then(|pod| at.pod(&pod));
            reply.one(
                &metrics
                    .ok_or_else(|| ApiError::not_found(GROUP.name, "podmetrics", &full_name))?,
            )
        }
    }
}

/// Answers one call, in protobuf or in a form of JSON.
struct Reply<'a> {
    call: &'a Call,
    path: &'a ResourcePath,
    streams: &'a Streams,
}

impl Reply<'_> {
    fn is_protobuf(&self) -> bool {
        self.path.version == protobuf::VERSION && prefers_protobuf(&self.call.accept)
    }

    fn one<T: Metrics>(&self, object: &T) -> Result<Response, ApiError> {
        if self.is_protobuf() {
            return Ok(envelope(T::KIND).one(object));
        }
        Renderer::negotiate(self.call, self.path)?.one(object)
    }

    async fn list<S: Send + Sync + 'static, T: Metrics>(
        &self,
        subjects: impl Iterator<Item = S> + Send + 'static,
        measure: impl Fn(&S) -> Option<T> + Send + 'static,
    ) -> Result<Response, ApiError> {
        if self.is_protobuf() {
            return (envelope(T::LIST_KIND).list(subjects, measure, self.streams)).await;
        }
        let objects = subjects.filter_map(move |it| measure(&it));
        Renderer::negotiate(self.call, self.path)?.list(objects, self.streams)
    }
}

/// The time of one request.
struct Moment {
    store: Arc<Store>,
    now: Instant,
    wall: WallTime,
}

impl Moment {
    fn node(&self, (samples, node): &(Samples, Arc<Node>)) -> Option<NodeMetrics> {
        Some(NodeMetrics {
            usage: self.store.node_usage_in(samples, self.now)?,
            node: node.clone(),
            created: self.wall,
        })
    }

    fn pod(&self, (samples, pod): &(Samples, Arc<Pod>)) -> Option<PodMetrics> {
        Some(PodMetrics {
            usage: self.store.pod_usage_in(samples, pod, self.now)?,
            pod: pod.clone(),
            created: self.wall,
        })
    }
}
