//! Why an `Autoscaler` or an HPA wants the count that it does. Only reads, with the user's rights.

mod metrics;
mod quota;
mod subject;
mod terminal;
mod warnings;
mod workload;

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use kube::Client;
use serde::{Deserialize, Serialize};

pub use self::subject::{Kind, Subject};
use self::{metrics::MetricsApis, subject::Object, warnings::Warning, workload::Workload};
use crate::{
    model::{
        Text, WallTime,
        scaling::{Decision, Replicas, ScalingSpec},
    },
    policy::replicas::{Cadence, Facts, Memory, decide},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    kind: Kind,
    namespace: String,
    name: String,
    target: String,
    min_replicas: Replicas,
    max_replicas: Replicas,
    decided_at: Option<WallTime>,
    decision: Option<Decision>,
    /// As the object's controller reports them.
    conditions: Vec<Condition>,
    /// What this explanation cannot know.
    notes: Vec<String>,
    warnings: Vec<Warning>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    message: String,
}

pub async fn explain(client: Client, namespace: &str, subject: &Subject) -> Result<Explanation> {
    let (kind, object) = subject.find(&client, namespace).await?;
    let spec = ScalingSpec::parse(&namespace.into(), &object.spec)
        .map_err(|mistake| anyhow!("its spec is not valid: {}", Text::new(mistake)))?;
    let workload = Workload::read(&client, namespace, &spec, kind).await;
    let mut explanation = Explanation {
        kind,
        namespace: namespace.to_owned(),
        name: subject.name.clone(),
        target: format!("{}/{}", spec.target.kind, spec.target.name),
        min_replicas: spec.min,
        max_replicas: spec.max,
        decided_at: None,
        decision: None,
        conditions: Vec::deserialize(&object.status["conditions"]).unwrap_or_default(),
        notes: Vec::new(),
        warnings: warnings::about(&spec, workload.as_ref().ok()),
    };
    match &workload {
        Ok(workload) => match quota::warning(&client, namespace, &spec, workload).await {
            Ok(warning) => explanation.warnings.extend(warning),
            Err(error) => explanation.note(format!("The quotas could not be looked at: {error}")),
        },
        Err(error) => {
            explanation.note(format!("The target's pods could not be looked at: {error}"));
        }
    }
    match (kind, workload) {
        (Kind::Autoscaler, _) => explanation.read_status(&object),
        (Kind::HorizontalPodAutoscaler, Ok(workload)) => {
            explanation.decided_at = Some(WallTime::now());
            explanation.decision = Some(work_out(&client, namespace, spec, workload).await);
            explanation.note_what_the_hpa_remembers(&object);
        }
        (Kind::HorizontalPodAutoscaler, Err(_)) => {}
    }
    Ok(explanation)
}

/// What the HPA's rules make of the present values, without their history.
async fn work_out(
    client: &Client,
    namespace: &str,
    mut spec: ScalingSpec,
    workload: Workload,
) -> Decision {
    let apis = MetricsApis {
        client,
        namespace,
        workload: &workload,
    };
    let mut metrics = Vec::new();
    for metric in &spec.metrics {
        metrics.push(apis.observe(metric).await);
    }
    let facts = Facts {
        cadence: Cadence::Hpa,
        now: Instant::now(),
        unchanged_until: None,
        wall: WallTime::now(),
        replicas: workload.replicas,
        pods: workload.pods,
        metrics,
        cluster_size: None,
    };
    // With an empty memory, a window or an end time would be made up.
    spec.behavior.up.stabilization = Duration::ZERO;
    spec.behavior.down.stabilization = Duration::ZERO;
    let mut decision = decide(&spec, &facts, &mut Memory::default());
    for hold in &mut decision.holds {
        hold.until = None;
    }
    decision
}

impl Explanation {
    fn read_status(&mut self, object: &Object) {
        let Object {
            metadata, status, ..
        } = object;
        self.decision = Decision::deserialize(&status["decision"]).ok();
        self.decided_at = WallTime::deserialize(&status["decision"]["time"]).ok();
        match status["observedGeneration"].as_i64() {
            None => {
                self.note("Plimsoll has not evaluated it yet. If that lasts, run plimsoll doctor.");
            }
            seen if seen != metadata.generation => {
                self.note("This is from before the last edit of its spec.");
            }
            Some(_) => {}
        }
    }

    fn note_what_the_hpa_remembers(&mut self, object: &Object) {
        self.note(
            "This is worked out from the present values. The HPA's earlier proposals and changes \
             are only in its controller's memory, so what its stabilization windows and policies \
             hold back, and until when, is not included.",
        );
        let Some(desired) = object.status["desiredReplicas"]
            .as_u64()
            .filter(|_| !self.conditions.is_empty())
        else {
            return self.note("The HPA controller has not evaluated it yet.");
        };
        let cause = self.conditions.iter().find_map(|it| match &*it.reason {
            "ScaleDownStabilized" => {
                Some(", held up by a higher proposal in its scale-down window")
            }
            "ScaleUpStabilized" => Some(", held down by a lower proposal in its scale-up window"),
            "ScaleUpLimit" | "ScaleDownLimit" => Some(", limited by its policies"),
            _ => None,
        });
        self.note(format!(
            "The HPA itself last wanted {desired}{}.",
            cause.unwrap_or_default()
        ));
    }

    fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }
}
