//! Computes the value of a metric for one object from the targets' samples.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    ActiveTargets, CustomMetricValue, MetricKey, aggregate::PartialAggregate,
    previously_exposed::PreviouslyExposedSeries,
};
use crate::model::{
    Pod, PodPhase, Uid, WallTime,
    custom::{MetricQuery, MissingReason, ObjectKind},
};

/// A pod that has been Ready for less than this may not have its first value yet.
const POD_WARM_UP: Duration = Duration::from_secs(30);
/// cAdvisor takes this long to produce two samples.
const CADVISOR_WARM_UP: Duration = Duration::from_mins(1);

/// The store at one moment, read with one window for rates.
pub struct CustomStoreView {
    pub(super) targets: Arc<ActiveTargets>,
    pub(super) known: Arc<PreviouslyExposedSeries>,
    pub(super) window: Duration,
    pub(super) now: Instant,
    pub(super) wall: WallTime,
}

impl CustomStoreView {
    /// The value for the object of `kind` that is called `name` and has these `pods`.
    pub fn object_value(
        &self,
        kind: ObjectKind,
        name: &str,
        pods: &[Arc<Pod>],
        query: &Arc<MetricQuery>,
    ) -> Result<CustomMetricValue, MissingReason> {
        let partial = match (kind, pods) {
            (ObjectKind::Pod, [pod]) => self.aggregate_pod(pod, query),
            (ObjectKind::Node, _) if query.is_cadvisor_metric() => {
                self.aggregate_cadvisor(name, None, query)
            }
            _ => self.sum_over_pods(kind, pods, query),
        };
        partial?.into_value()
    }

    /// A pod's own series overrides cAdvisor's of the same name, as in prometheus-adapter.
    fn aggregate_pod(
        &self,
        pod: &Pod,
        query: &Arc<MetricQuery>,
    ) -> Result<PartialAggregate, MissingReason> {
        let node = pod
            .node
            .as_ref()
            .filter(|_| pod.phase == PodPhase::Running)
            .ok_or(MissingReason::NotRunning)?;
        match self.aggregate_pod_endpoints(pod, query) {
            Err(missing) if missing.is_not_exposed() && query.is_cadvisor_metric() => {
                self.aggregate_cadvisor(node, Some(pod.uid.clone()), query)
            }
            own => own,
        }
    }

    fn aggregate_cadvisor(
        &self,
        node: &str,
        pod: Option<Uid>,
        query: &Arc<MetricQuery>,
    ) -> Result<PartialAggregate, MissingReason> {
        let target = self
            .targets
            .cadvisors
            .get(node)
            .ok_or(MissingReason::WarmingUp)?;
        target.aggregate(
            &MetricKey {
                pod,
                query: query.clone(),
            },
            self.window,
            self.now,
            &[],
        )
    }

    /// Fails if a pod has no value: the sum would be too low, and could cause a scale-down.
    fn sum_over_pods(
        &self,
        kind: ObjectKind,
        pods: &[Arc<Pod>],
        query: &Arc<MetricQuery>,
    ) -> Result<PartialAggregate, MissingReason> {
        let start = if query.is_cadvisor_metric() {
            CADVISOR_WARM_UP
        } else {
            POD_WARM_UP
        };
        // A namespace or a node has pods of many workloads, and only some export the metric.
        let are_alike = kind.is_namespaced();
        let (mut total, mut skip_reason): (Option<PartialAggregate>, Option<MissingReason>) =
            (None, None);
        for pod in pods {
            let Some(ready_since) = pod.ready_since() else {
                continue;
            };
            let with_pod = |missing| MissingReason::InPod(pod.name.clone(), Box::new(missing));
            match self.aggregate_pod(pod, query) {
                Ok(partial) => total = Some(PartialAggregate::merge(total, partial)?),
                Err(MissingReason::NoAnnotation) if !are_alike => {}
                // The pod has the metric, and the selector picks none of its series.
                Err(missing @ MissingReason::NoMatchingSeries) => {
                    skip_reason = Some(with_pod(missing));
                }
                Err(missing) if !are_alike && self.never_exports_metric(pod, query, &missing) => {
                    skip_reason = skip_reason.or(Some(with_pod(missing)));
                }
                Err(missing) if self.wall.since(ready_since) < start => {
                    skip_reason = Some(with_pod(missing));
                }
                Err(missing) => return Err(with_pod(missing)),
            }
        }
        total.ok_or_else(|| skip_reason.unwrap_or(MissingReason::NoPods))
    }

    /// If the pod's scrape fails, this holds only when no replica of it has exported the metric
    /// either. Every pod has cAdvisor's metrics.
    fn never_exports_metric(
        &self,
        pod: &Pod,
        query: &Arc<MetricQuery>,
        missing: &MissingReason,
    ) -> bool {
        let is_expected = || {
            query.is_cadvisor_metric() || !self.known.endpoints_with_series(pod, query).is_empty()
        };
        missing.is_not_exposed() && !(missing.is_scrape_failure() && is_expected())
    }

    /// Whether waiting a little could give the object, or any of its pods, a value.
    pub fn is_warming_up(
        &self,
        kind: ObjectKind,
        name: &str,
        pods: &[Arc<Pod>],
        query: &Arc<MetricQuery>,
    ) -> bool {
        let is_warming = |result| matches!(result, Err(MissingReason::WarmingUp));
        if kind == ObjectKind::Node && query.is_cadvisor_metric() {
            return is_warming(self.aggregate_cadvisor(name, None, query));
        }
        pods.iter()
            .any(|pod| is_warming(self.aggregate_pod(pod, query)))
    }
}
