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
    catalog::{Group, Resource, Routes, Verbs},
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
    routes: Routes::Resources(&[
        Resource {
            plural: "nodes",
            kind: NodeMetrics::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: schema::node,
            handler: |it| Box::pin(nodes(it.sources, it.call, it.path, it.streams)),
        },
        Resource {
            plural: "pods",
            kind: PodMetrics::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: schema::pod,
            handler: |it| Box::pin(pods(it.sources, it.call, it.path, it.streams)),
        },
    ]),
};

async fn nodes(
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let (Sources { index, store }, at) = (sources.clone(), Moment::now(sources));
    let reply = Reply {
        call,
        path,
        streams,
    };
    let with_samples = move |node: Arc<Node>| Some((store.samples(&node.name)?, node));
    let Some(name) = &path.name else {
        let nodes = select::nodes(&index, call)?.filter_map(with_samples);
        return reply.list(nodes, move |node| at.node(node)).await;
    };
    let node = index.nodes.get(None, name);
    let node = node.ok_or_else(|| ApiError::not_found("", "node", name))?;
    let metrics = with_samples(node).and_then(|node| at.node(&node));
    reply.one(&metrics.ok_or_else(|| ApiError::not_found(&path.group, "nodemetrics", name))?)
}

async fn pods(
    sources: &Sources,
    call: &Call,
    path: &ResourcePath,
    streams: &Streams,
) -> Result<Response, ApiError> {
    let (Sources { index, store }, at) = (sources.clone(), Moment::now(sources));
    let reply = Reply {
        call,
        path,
        streams,
    };
    let with_samples = move |pod: Arc<Pod>| Some((store.samples(pod.node.as_ref()?)?, pod));
    let Some(name) = &path.name else {
        let pods = select::pods(&index, call, path)?.filter_map(with_samples);
        return reply.list(pods, move |pod| at.pod(pod)).await;
    };
    let pod = index.pods.get(path.namespace.as_deref(), name);
    let pod = pod.filter(|pod| pod.phase == Phase::Running);
    let pod = pod.ok_or_else(|| ApiError::not_found("", "pods", name))?;
    let full_name = format!("{}/{name}", pod.namespace);
    let metrics = with_samples(pod).and_then(|pod| at.pod(&pod));
    reply.one(&metrics.ok_or_else(|| ApiError::not_found(&path.group, "podmetrics", &full_name))?)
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
    fn now(sources: &Sources) -> Self {
        Self {
            store: sources.store.clone(),
            now: Instant::now(),
            wall: WallTime::now(),
        }
    }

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
