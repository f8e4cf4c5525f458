//! `metrics.k8s.io`: the CPU and memory of nodes and pods.

mod objects;
mod pod_queue;
mod protobuf;
mod schema;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use axum::response::Response;

use self::{
    objects::{NodeMetrics, PodMetrics},
    pod_queue::PodMetricsQueue,
    protobuf::{MetricsObject, envelope},
};
use super::{
    DataSources,
    catalog::{ApiGroup, GroupRoutes, ServedResource, Verbs},
    held_samples::find_held_samples,
    reply::{ApiError, ItemQueue, ObjectRenderer, ServedObject, StreamLimiter, prefers_protobuf},
    request::{RequestInfo, ResourcePath},
    select,
};
use crate::{
    cluster::ClusterCache,
    model::{
        Name, Node, Pod, PodPhase, WallTime,
        scaling::{HeldSample, HeldSamples},
    },
    policy::acceleration::current_values_suffice,
    store::{MetricStore, PodUsage},
};

pub const GROUP: ApiGroup = ApiGroup {
    name: "metrics.k8s.io",
    versions: &["v1", "v1beta1"],
    routes: GroupRoutes::Resources(&[
        ServedResource {
            plural: "nodes",
            kind: NodeMetrics::KIND,
            namespaced: false,
            verbs: Verbs::Read,
            schema: schema::node_metrics,
            handler: |it| Box::pin(serve_nodes(it.sources, it.call, it.path, it.streams)),
        },
        ServedResource {
            plural: "pods",
            kind: PodMetrics::KIND,
            namespaced: true,
            verbs: Verbs::Read,
            schema: schema::pod_metrics,
            handler: |it| Box::pin(serve_pods(it.sources, it.call, it.path, it.streams)),
        },
    ]),
};

async fn serve_nodes(
    sources: &DataSources,
    call: &RequestInfo,
    path: &ResourcePath,
    streams: &StreamLimiter,
) -> Result<Response, ApiError> {
    let (cache, at) = (&sources.cache, UsageReader::now(sources));
    let reply = MetricsResponder {
        call,
        path,
        streams,
    };
    let Some(name) = &path.name else {
        let items = select::matching_nodes(cache, call)?.filter_map(move |it| at.node_metrics(it));
        return reply.render_list(items, VecDeque::new()).await;
    };
    let node = cache.nodes.get(None, name);
    let node = node.ok_or_else(|| ApiError::not_found("", "node", name))?;
    let metrics = at.node_metrics(node);
    reply.render_one(&metrics.ok_or_else(|| ApiError::not_found(&path.group, "nodemetrics", name))?)
}

async fn serve_pods(
    sources: &DataSources,
    call: &RequestInfo,
    path: &ResourcePath,
    streams: &StreamLimiter,
) -> Result<Response, ApiError> {
    let (cache, at) = (&sources.cache, UsageReader::now(sources));
    let reply = MetricsResponder {
        call,
        path,
        streams,
    };
    if let Some(held) = held_pod_samples(cache, &at, call, path)? {
        let pods = select::matching_pods(cache, call, path)?;
        let items = pods.filter_map(move |pod| at.held_pod_metrics(&pod, held.get(&pod.name)?));
        return reply.render_list(items, VecDeque::new()).await;
    }
    let Some(name) = &path.name else {
        let queue = PodMetricsQueue::new(at.wall);
        let items = at.all_pod_metrics(select::matching_pods(cache, call, path)?);
        return reply.render_list(items, queue).await;
    };
    let pod = cache.pods.get(path.namespace.as_deref(), name);
    let pod = pod.filter(|pod| pod.phase == PodPhase::Running);
    let pod = pod.ok_or_else(|| ApiError::not_found("", "pods", name))?;
    let full_name = format!("{}/{name}", pod.namespace);
    let metrics = at.pod_metrics(pod);
    reply.render_one(
        &metrics.ok_or_else(|| ApiError::not_found(&path.group, "podmetrics", &full_name))?,
    )
}

/// `None` unless the request is an accelerated HPA's, which has yet to read the cause of a raise,
/// and the current usage is lower.
fn held_pod_samples(
    cache: &Arc<ClusterCache>,
    reader: &UsageReader,
    call: &RequestInfo,
    path: &ResourcePath,
) -> Result<Option<HashMap<Name, HeldSample>>, ApiError> {
    let (Some(namespace), None) = (&path.namespace, &path.name) else {
        return Ok(None);
    };
    // The selector is parsed only while samples are held. The list itself refuses an invalid one.
    let answers = |held: &HeldSamples| {
        (call.label_selector("labelSelector")).is_ok_and(|it| held.answers_pod_metrics(&it))
    };
    let Some(held) = find_held_samples(cache, &namespace.as_str().into(), answers) else {
        return Ok(None);
    };
    let current_value = |pod: Arc<Pod>| {
        let usage = reader.store.pod_usage(&pod, reader.now)?;
        Some((
            pod.name.clone(),
            held.resource_value(usage.cpu_and_memory())?,
        ))
    };
    let current = select::matching_pods(cache, call, path)?
        .filter_map(current_value)
        .collect();
    let is_needed = !current_values_suffice(&held.values(), &current);
    Ok(is_needed.then(|| {
        held.items
            .into_iter()
            .map(|it| (it.name.clone(), it))
            .collect()
    }))
}

/// Answers one request, in protobuf or in a form of JSON.
struct MetricsResponder<'a> {
    call: &'a RequestInfo,
    path: &'a ResourcePath,
    streams: &'a StreamLimiter,
}

impl MetricsResponder<'_> {
    fn is_protobuf(&self) -> bool {
        self.path.version == protobuf::VERSION && prefers_protobuf(&self.call.accept)
    }

    fn render_one<T: MetricsObject>(&self, object: &T) -> Result<Response, ApiError> {
        if self.is_protobuf() {
            return Ok(envelope(T::KIND).render_one(object));
        }
        ObjectRenderer::negotiate(self.call, self.path)?.render_one(object)
    }

    async fn render_list<T: MetricsObject>(
        &self,
        items: impl Iterator<Item = T> + Send + 'static,
        queue: impl ItemQueue<T>,
    ) -> Result<Response, ApiError> {
        if self.is_protobuf() {
            return (envelope(T::LIST_KIND).render_list(items, queue, self.streams)).await;
        }
        ObjectRenderer::negotiate(self.call, self.path)?.render_list(items, self.streams)
    }
}

/// Reads the clocks once for all the items of a response.
struct UsageReader {
    store: Arc<MetricStore>,
    now: Instant,
    wall: WallTime,
}

impl UsageReader {
    fn now(sources: &DataSources) -> Self {
        Self {
            store: sources.store.clone(),
            now: Instant::now(),
            wall: WallTime::now(),
        }
    }

    fn node_metrics(&self, node: Arc<Node>) -> Option<NodeMetrics> {
        Some(NodeMetrics {
            usage: self.store.node_usage(&node.name, self.now)?,
            node,
            created: self.wall,
        })
    }

    fn held_pod_metrics(&self, pod: &Arc<Pod>, held: &HeldSample) -> Option<PodMetrics> {
        Some(PodMetrics {
            usage: PodUsage::from_held(held, self.now)?,
            pod: pod.clone(),
            created: self.wall,
        })
    }

    fn all_pod_metrics(
        self,
        pods: impl Iterator<Item = Arc<Pod>>,
    ) -> impl Iterator<Item = PodMetrics> {
        let created = self.wall;
        (self.store).map_pod_usages(pods, self.now, move |pod, usage| PodMetrics {
            pod,
            usage,
            created,
        })
    }

    fn pod_metrics(&self, pod: Arc<Pod>) -> Option<PodMetrics> {
        Some(PodMetrics {
            usage: self.store.pod_usage(&pod, self.now)?,
            pod,
            created: self.wall,
        })
    }
}
