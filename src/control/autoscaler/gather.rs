//! Collects the facts for one evaluation. Only external metrics need a call, every 15 s.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{suggestions::NameSuggestions, target::POLL_PERIOD};
use crate::{
    control::Context,
    model::{
        CustomMetric, Milli, Name, Pod, Selector, WallTime,
        custom::Kind,
        scaling::{Metric, Proportional, Replicas, Resource, ScalingSpec, Source},
    },
    policy::replicas::{Cadence, Facts, Observed, PodFacts, Sample},
    store::{
        KUBELET_REFRESH,
        custom::{Value, View},
    },
};

/// What the rates of an `Autoscaler`'s custom metrics cover.
pub const RATE_WINDOW: Duration = Duration::from_secs(3);

/// The last reading of each external metric, by its place in the spec.
#[derive(Default)]
pub struct Externals(HashMap<usize, (Instant, Result<Sample, String>)>);

impl Externals {
    pub async fn refresh(&mut self, context: &Context, namespace: &Name, spec: &ScalingSpec) {
        let is_due = |at| {
            self.0
                .get(&at)
                .is_none_or(|(read, _)| read.elapsed() >= POLL_PERIOD)
        };
        let reads =
            spec.metrics
                .iter()
                .enumerate()
                .filter_map(|(at, metric)| match &metric.source {
                    Source::External { name, selector } if is_due(at) => Some(async move {
                        let (taken, wall) = (Instant::now(), WallTime::now());
                        let value = context
                            .writer
                            .external_metric(namespace, name, selector.as_ref())
                            .await;
                        let sample = |value| Sample {
                            value,
                            at: wall,
                            taken,
                            window: Duration::ZERO,
                            is_slow: true,
                        };
                        (
                            at,
                            (taken, value.map(sample).map_err(|error| error.to_string())),
                        )
                    }),
                    _ => None,
                });
        let readings = futures::future::join_all(reads).await;
        self.0.extend(readings);
    }
}

pub struct Gatherer<'a> {
    pub context: &'a Context,
    pub externals: &'a Externals,
    pub suggestions: &'a NameSuggestions,
    pub has_custom_metrics: bool,
    pub now: Instant,
    pub wall: WallTime,
}

impl Gatherer<'_> {
    pub fn facts(&self, spec: &ScalingSpec, replicas: Replicas, pods: Vec<Arc<Pod>>) -> Facts {
        let index = &self.context.index;
        let view = self
            .context
            .store
            .custom
            .view(RATE_WINDOW, self.now, self.wall);
        let measure = |(term, nodes): &(Proportional, Selector)| {
            term.measure(index.nodes.scan(None, |node| nodes.matches(&node.labels)))
        };
        Facts {
            cadence: Cadence::EverySample,
            now: self.now,
            wall: self.wall,
            replicas,
            metrics: spec
                .metrics
                .iter()
                .enumerate()
                .map(|(at, metric)| self.observe(at, metric, &pods, &view))
                .collect(),
            pods,
            cluster_size: spec.proportional.as_ref().map(measure),
        }
    }

    fn observe(&self, at: usize, metric: &Metric, pods: &[Arc<Pod>], view: &View) -> Observed {
        let single =
            |result: Result<Sample, String>| result.map_or_else(Observed::Failed, Observed::Single);
        match &metric.source {
            Source::Resource {
                resource,
                container,
            } => Observed::PerPod(
                pods.iter()
                    .map(|pod| self.usage(pod, *resource, container.as_ref()))
                    .collect(),
            ),
            Source::Custom(_) if !self.has_custom_metrics => {
                single(Err("custom metrics are switched off".into()))
            }
            Source::Custom(CustomMetric::OfPods(query)) => {
                let of_pod = |pod: &Arc<Pod>| {
                    view.value(Kind::Pod, &pod.name, std::slice::from_ref(pod), query)
                };
                let sample = |pod| {
                    of_pod(pod)
                        .map(|value| self.sample(value, query.is_cadvisors()))
                        .map_err(|missing| self.suggestions.explain(query, &missing))
                };
                Observed::PerPod(pods.iter().map(sample).collect())
            }
            Source::Custom(CustomMetric::OfObject(want)) => {
                single(match &self.context.index.subjects(&want.scope)[..] {
                    [it] => (view.value(want.scope.kind, &it.name, &it.pods, &want.query))
                        .map(|value| self.sample(value, want.query.is_cadvisors()))
                        .map_err(|missing| self.suggestions.explain(&want.query, &missing)),
                    _ => Err(format!("there is no such {}", want.scope.kind.name())),
                })
            }
            Source::External { .. } => single(
                self.externals
                    .0
                    .get(&at)
                    .map_or(Err("not read yet".into()), |(_, it)| it.clone()),
            ),
            Source::Unmeasured(reason) => single(Err((*reason).into())),
        }
    }

    fn usage(&self, pod: &Pod, resource: Resource, container: Option<&Name>) -> PodFacts {
        let usage = self
            .context
            .store
            .pod_usage(pod, self.now)
            .ok_or("its kubelet has given no current sample")?;
        let wanted = usage
            .containers()
            .iter()
            .filter(|(name, _)| container.is_none_or(|it| it == name));
        // Like the HPA, round each container up.
        let amounts = wanted.map(|(_, it)| {
            if resource == Resource::Cpu {
                Milli::from(it.cpu)
            } else {
                it.memory.into()
            }
        });
        let value = amounts
            .reduce(|sum, next| sum + next)
            .ok_or("that container does not run")?;
        let total = usage.total();
        let window = if resource == Resource::Cpu {
            total.window
        } else {
            Duration::ZERO
        };
        Ok(Sample {
            value,
            at: total.at,
            taken: self.taken(total.at, total.seen),
            window,
            is_slow: true,
        })
    }

    fn sample(&self, value: Value, is_kubelets: bool) -> Sample {
        let taken = if is_kubelets {
            self.taken(value.at, value.seen)
        } else {
            value.seen
        };
        Sample {
            value: Milli::from_float(value.number),
            at: value.at,
            taken,
            window: value.window,
            is_slow: is_kubelets,
        }
    }

    /// A kubelet's sample is older than its scrape. Its timestamp says by how much, but is believed
    /// only as far as a kubelet can lag, since the node's clock may be off.
    fn taken(&self, at: WallTime, seen: Instant) -> Instant {
        let lag = self
            .wall
            .since(at)
            .saturating_sub(self.now.duration_since(seen));
        seen.checked_sub(lag.min(KUBELET_REFRESH)).unwrap_or(seen)
    }
}
