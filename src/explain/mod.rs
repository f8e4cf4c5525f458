//! Explains the desired replicas of an `Autoscaler`, a `ScaledObject` or an HPA, why a pod has no
//! node, and what keeps a node. Read-only, with the user's rights.

mod events;
mod fit;
mod metrics;
mod node_scaling;
mod object;
mod placement;
mod placement_terminal;
mod quota;
mod scaler;
mod terminal;
mod warnings;
mod workload;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use kube::Client;
use serde::{Deserialize, Serialize};

use self::{
    metrics::MetricsApiClient, object::RawObject, warnings::ConfigWarning, workload::TargetWorkload,
};
pub use self::{
    placement::{explain_node, explain_pod},
    scaler::ScalerRef,
};
use crate::{
    model::{
        SanitizedText, WallTime,
        scaling::{
            AccelerationStatus, Replicas, ScalerCondition, ScalerKind, ScalingDecision, ScalingSpec,
        },
    },
    policy::replicas::{EvaluationMode, ScalingHistory, ScalingInput, decide},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    kind: ScalerKind,
    namespace: String,
    name: String,
    target: String,
    min_replicas: Replicas,
    max_replicas: Replicas,
    decided_at: Option<WallTime>,
    decision: Option<ScalingDecision>,
    /// As the object's controller reports them.
    conditions: Vec<ScalerCondition>,
    /// For an HPA that has opted in.
    #[serde(skip_serializing_if = "Option::is_none")]
    acceleration: Option<AccelerationStatus>,
    /// What this explanation cannot know.
    notes: Vec<String>,
    warnings: Vec<ConfigWarning>,
}

pub async fn explain(client: Client, namespace: &str, subject: &ScalerRef) -> Result<Explanation> {
    let (kind, mut object) = subject.fetch(&client, namespace).await?;
    if kind == ScalerKind::ScaledObject {
        object.status = scaler::fetch_report(&client, &object.metadata)
            .await
            .context("cannot read its ScaledObjectReport")?;
    }
    let spec = kind
        .parse_spec(&object.metadata, &object.spec)
        .map_err(|error| {
            anyhow!(
                "the spec of {}/{} is not valid: {}",
                kind.short_name(),
                subject.name,
                SanitizedText::new(error)
            )
        })?;
    let workload = TargetWorkload::fetch(&client, namespace, &spec, kind).await;
    let mut explanation = Explanation {
        kind,
        namespace: namespace.to_owned(),
        name: subject.name.clone(),
        target: format!("{}/{}", spec.target.kind, spec.target.name),
        min_replicas: spec.lowest_replicas(),
        max_replicas: spec.max,
        decided_at: None,
        decision: None,
        conditions: Vec::deserialize(&object.status["conditions"]).unwrap_or_default(),
        acceleration: None,
        notes: Vec::new(),
        warnings: warnings::find_warnings(&spec, workload.as_ref().ok()),
    };
    match &workload {
        Ok(workload) => match quota::check_quota(&client, namespace, &spec, workload).await {
            Ok(warning) => explanation.warnings.extend(warning),
            Err(error) => {
                explanation.add_note(format!("The quotas could not be checked: {error}"));
            }
        },
        Err(error) => {
            explanation.add_note(format!("The target's pods could not be checked: {error}"));
        }
    }
    if kind == ScalerKind::HorizontalPodAutoscaler {
        match scaler::fetch_acceleration(&client, namespace, &subject.name).await {
            Ok(status) => explanation.acceleration = status,
            Err(error) => {
                explanation.add_note(format!("Its acceleration could not be checked: {error}"));
            }
        }
    }
    match (kind, workload) {
        (ScalerKind::Autoscaler | ScalerKind::ScaledObject, _) => explanation.read_status(&object),
        (ScalerKind::HorizontalPodAutoscaler, Ok(workload)) => {
            explanation.decided_at = Some(WallTime::now());
            explanation.decision = Some(simulate_hpa(&client, namespace, spec, workload).await);
            explanation.add_hpa_history_notes(&object);
        }
        (ScalerKind::HorizontalPodAutoscaler, Err(_)) => {}
    }
    Ok(explanation)
}

/// Applies the HPA's rules to the current values, without the HPA controller's history.
async fn simulate_hpa(
    client: &Client,
    namespace: &str,
    mut spec: ScalingSpec,
    workload: TargetWorkload,
) -> ScalingDecision {
    let apis = MetricsApiClient {
        client,
        namespace,
        workload: &workload,
    };
    let mut metrics = Vec::new();
    for metric in &spec.metrics {
        metrics.push(apis.fetch_metric(metric).await);
    }
    let input = ScalingInput {
        mode: EvaluationMode::Hpa,
        now: Instant::now(),
        unchanged_until: None,
        wall: WallTime::now(),
        replicas: workload.replicas,
        pods: workload.pods,
        metrics,
        cluster_size: None,
    };
    // There is no history, so a stabilization window or its end time would be invented.
    spec.behavior.up.stabilization_window = Duration::ZERO;
    spec.behavior.down.stabilization_window = Duration::ZERO;
    let mut decision = decide(&spec, &input, &mut ScalingHistory::default());
    for hold in &mut decision.holds {
        hold.until = None;
    }
    decision
}

impl Explanation {
    fn read_status(&mut self, object: &RawObject) {
        let RawObject {
            metadata, status, ..
        } = object;
        self.decision = ScalingDecision::deserialize(&status["decision"]).ok();
        self.decided_at = WallTime::deserialize(&status["decision"]["time"]).ok();
        match status["observedGeneration"].as_i64() {
            None => {
                self.add_note(
                    "Plimsoll has not evaluated it yet. If that lasts, run plimsoll doctor.",
                );
            }
            seen if seen != metadata.generation => {
                self.add_note("This status is from before the last edit of its spec.");
            }
            Some(_) => {}
        }
    }

    fn add_hpa_history_notes(&mut self, object: &RawObject) {
        self.add_note(
            "This is calculated from the present values. The HPA's earlier proposals and changes \
             are only in its controller's memory, so what its stabilization windows and policies \
             hold back, and until when, is not included.",
        );
        let Some(desired) = object.status["desiredReplicas"]
            .as_u64()
            .filter(|_| !self.conditions.is_empty())
        else {
            return self.add_note("The HPA controller has not evaluated it yet.");
        };
        let cause = self.conditions.iter().find_map(|it| match &*it.reason {
            "ScaleDownStabilized" => {
                Some(", held up by a higher proposal in its scale-down stabilization window")
            }
            "ScaleUpStabilized" => {
                Some(", held down by a lower proposal in its scale-up stabilization window")
            }
            "ScaleUpLimit" | "ScaleDownLimit" => Some(", limited by its policies"),
            _ => None,
        });
        self.add_note(format!(
            "The HPA itself last wanted {desired}{}.",
            cause.unwrap_or_default()
        ));
    }

    fn add_note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }
}
