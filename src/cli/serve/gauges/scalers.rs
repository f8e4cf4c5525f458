//! The scalers by kind, and the problems that `plimsoll status` shows.

use std::{collections::HashMap, fmt, sync::Arc};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder};
use serde::Deserialize;

use super::encoder::GaugeEncoder;
use crate::{
    cluster::ClusterCache,
    model::{
        Hpa, Name, WallTime,
        scaling::{
            AccelerationState,
            ScalerKind::{self, Autoscaler, HorizontalPodAutoscaler, ScaledObject},
            ScalerProblem, ScalerProblemKind, StoredStatus,
        },
        self_metrics,
    },
    policy::scaler_problems::{acceleration_problem, problems_in_conditions, quota_problem},
};

pub struct ScalerGauges(pub Arc<ClusterCache>);

impl Collector for ScalerGauges {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (mut page, cache) = (GaugeEncoder(encoder), &self.0);
        let (hpas, autoscalers) = (cache.hpas.list(), cache.autoscalers.list());
        let scaled_objects = cache.keda.scaled_objects.list();
        let counts = [
            (HorizontalPodAutoscaler, hpas.len()),
            (Autoscaler, autoscalers.len()),
            (ScaledObject, scaled_objects.len()),
        ]
        .map(|(kind, count)| ([("kind", format!("{kind:?}"))], count));
        page.gauge_family(self_metrics::SCALERS, counts)?;

        let accelerations = cache.hpa_accelerations.list();
        let by_state = [
            AccelerationState::Active,
            AccelerationState::DryRun,
            AccelerationState::Inactive,
        ]
        .map(|state| {
            (
                [("state", format!("{state:?}"))],
                accelerations
                    .iter()
                    .filter(|it| it.status.state == state)
                    .count(),
            )
        });
        page.gauge_family(self_metrics::ACCELERATED_HPAS, by_state)?;

        let mut series = Vec::new();
        for of_namespace in hpas.chunk_by(|a, b| a.namespace == b.namespace) {
            let mut by_quota = self.quota_problems(of_namespace);
            for hpa in of_namespace {
                let mut problems = problems_in_conditions(&hpa.status.conditions);
                problems.extend(by_quota.remove(&hpa.name));
                let acceleration = cache.hpa_accelerations.get(Some(&hpa.namespace), &hpa.name);
                problems.extend(acceleration.and_then(|it| acceleration_problem(&it.status)));
                series.extend(problem_labels(
                    HorizontalPodAutoscaler,
                    &hpa.namespace,
                    &hpa.name,
                    &problems,
                ));
            }
        }
        let problems = |status: &StoredStatus| {
            problems_in_conditions(
                &Vec::deserialize(&status.fields()["conditions"]).unwrap_or_default(),
            )
        };
        for it in autoscalers {
            series.extend(problem_labels(
                Autoscaler,
                &it.namespace,
                &it.name,
                &problems(&it.status),
            ));
        }
        for it in scaled_objects
            .iter()
            .filter_map(|it| cache.keda.report_on(it))
        {
            series.extend(problem_labels(
                ScaledObject,
                &it.namespace,
                &it.name,
                &problems(&it.status),
            ));
        }
        page.gauge_family(
            self_metrics::SCALER_PROBLEM,
            series.into_iter().map(|labels| (labels, 1_u32)),
        )
    }
}

impl ScalerGauges {
    /// By the name of the HPA. All must be of one namespace.
    fn quota_problems(&self, hpas: &[Arc<Hpa>]) -> HashMap<Name, ScalerProblem> {
        let (cache, namespace) = (&self.0, || hpas.first().map(|it| it.namespace.clone()));
        cache.quota.quotas.status.request_start();
        let quotas: Vec<_> = cache.quota.quotas.scan(namespace(), |_| true).collect();
        if quotas.is_empty() {
            return HashMap::new();
        }
        let pods: Vec<_> = cache.pods.scan(namespace(), |_| true).collect();
        let problem = |hpa: &Arc<Hpa>| {
            cache.workloads.ensure_current_for(&hpa.target).ok()?;
            let selector = cache.target_pod_selector(&hpa.namespace, &hpa.target, || None)?;
            let problem = quota_problem(
                &quotas,
                &pods,
                &selector,
                hpa.status.desired_replicas,
                WallTime::now(),
            )?;
            Some((hpa.name.clone(), problem))
        };
        hpas.iter().filter_map(problem).collect()
    }
}

/// Names are DNS subdomains, which need no escaping.
fn problem_labels(
    kind: ScalerKind,
    namespace: &str,
    name: &str,
    problems: &[ScalerProblem],
) -> Vec<[(&'static str, String); 4]> {
    let mut reasons: Vec<ScalerProblemKind> = problems.iter().map(|it| it.reason).collect();
    reasons.sort_unstable();
    reasons.dedup();
    let labels = |reason| {
        [
            ("kind", format!("{kind:?}")),
            ("namespace", namespace.into()),
            ("name", name.into()),
            ("problem", format!("{reason:?}")),
        ]
    };
    reasons.into_iter().map(labels).collect()
}

impl fmt::Debug for ScalerGauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScalerGauges").finish_non_exhaustive()
    }
}
