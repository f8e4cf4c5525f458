//! Is each `Autoscaler` evaluated, and does its status say that it can scale?

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscalerCondition as Condition;
use kube::api::{ListParams, ObjectMeta};
use serde::Deserialize;

use super::{leader, no_value};
use crate::{
    model::{Controller, scaling::MetricReport},
    setup::doctor::{
        finding::{Finding, Severity},
        install::Install,
        probe::{Fact, Probe, Unknown},
        report::Activity,
        shell::Command,
    },
};

pub const NAME: &str = "autoscalers";
pub const NEEDS: &[&str] = leader::CONTROLLERS_NEED;

/// A new leader may take this long to write a first status.
const FIRST_STATUS_WITHIN: SignedDuration = SignedDuration::from_secs(30);
/// The controller renews each status every 5 minutes.
const RENEWED_WITHIN: SignedDuration = SignedDuration::from_mins(15);

#[derive(Deserialize)]
struct Autoscaler {
    metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    selector: Option<String>,
    conditions: Vec<Condition>,
    decision: Decision,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Decision {
    time: Option<Timestamp>,
    metrics: Vec<MetricReport>,
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let activity = install.activity(Controller::Autoscaler)?;
    let (path, all) = ("/apis/plimsoll.dev/v1/autoscalers", ListParams::default());
    let autoscalers: Vec<Autoscaler> = match probe.list_at(path, &all).await {
        Err(Unknown::Status { code: 404, .. }) if activity.is_off() => Vec::new(),
        Err(Unknown::Status { code: 404, .. }) => return Ok(vec![without_crd(install)]),
        listed => listed?,
    };
    if activity.is_off() && !autoscalers.is_empty() {
        return Ok(vec![switched_off(install, activity, &autoscalers)]);
    }
    Ok(autoscalers
        .iter()
        .flat_map(|it| it.judge(install))
        .collect())
}

fn without_crd(install: &Install) -> Finding {
    let cause = "The autoscaler controller is idle, since the CRD of Autoscalers is missing.";
    // Helm does not manage this CRD after the first install.
    let apply =
        Command::new("plimsoll manifests --crds-only").pipe(install.kubectl.run("apply -f -"));
    Finding::fault("autoscaler-crd-missing", cause).fix("apply it", apply)
}

/// Whoever uses the ConfigMap means to stop them. A flag that leaves them out is an oversight.
fn switched_off(install: &Install, activity: Activity, all: &[Autoscaler]) -> Finding {
    let severity = match activity {
        Activity::SWITCHED_OFF => Severity::Warning,
        _ => Severity::Fault,
    };
    let cause = "No Autoscaler scales its target, since the autoscaler controller is off.";
    let finding = Finding::new(severity, "autoscaler-controller-off", cause);
    let finding = finding.objects(all.iter().map(Autoscaler::title));
    install.with_switch_on(finding, Controller::Autoscaler)
}

impl Autoscaler {
    fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    fn title(&self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }

    fn command(&self, install: &Install, words: &'static str) -> Command {
        (install.kubectl.run_in(self.namespace(), words)).arg(self.name())
    }

    fn judge(&self, install: &Install) -> Vec<Finding> {
        let findings = if let Some(outdated) = self.judge_age(install) {
            vec![outdated]
        } else {
            let conditions = self.status.conditions.iter();
            let metrics = self.status.decision.metrics.iter();
            (conditions.filter_map(|it| self.judge_condition(install, it)))
                .chain(metrics.filter_map(|it| self.judge_metric(install, it)))
                .collect()
        };
        let titled = |finding: Finding| finding.objects([self.title()]);
        findings.into_iter().map(titled).collect()
    }

    fn judge_age(&self, install: &Install) -> Option<Finding> {
        let is_older = |time: Option<Timestamp>, limit| {
            time.is_some_and(|it| install.now.duration_since(it) > limit)
        };
        let created = self.metadata.creation_timestamp.as_ref().map(|it| it.0);
        let observed = self.status.observed_generation;
        let is_abandoned = is_older(self.status.decision.time, RENEWED_WITHIN)
            || (observed.is_none() && is_older(created, FIRST_STATUS_WITHIN));
        let severity = if is_abandoned {
            Severity::Fault
        } else if observed == self.metadata.generation {
            return None;
        } else {
            Severity::Warning
        };
        let cause = "An Autoscaler's status is missing or out of date.";
        let finding = Finding::new(severity, "autoscaler-not-evaluated", cause);
        let advice = "unless it was changed just now, read why in the log";
        Some(finding.fix(advice, install.show_log()).echo_of(NEEDS))
    }

    fn judge_condition(&self, install: &Install, condition: &Condition) -> Option<Finding> {
        if condition.status != "False" || condition.type_ == "ScalingLimited" {
            return None;
        }
        let edit = self.command(install, "edit autoscalers.plimsoll.dev");
        let here = |words| install.kubectl.run_in(self.namespace(), words);
        let has_failed_metric =
            (self.status.decision.metrics.iter()).any(|it| it.failure.is_some());
        let finding = match condition.reason.as_deref().unwrap_or_default() {
            // Its target was scaled to zero, which pauses it.
            "ScalingDisabled" => return None,
            reason if reason.ends_with("Metric") && has_failed_metric => return None,
            "AmbiguousSelector" => {
                let cause = "An Autoscaler stands back, since something else scales its target.";
                Finding::fault("autoscaler-conflict", cause)
                    .fix(
                        "delete one of the two",
                        here("get hpa,autoscalers.plimsoll.dev"),
                    )
                    .fix(
                        "to compare them, make the Autoscaler a dry run",
                        (self.command(install, "patch autoscalers.plimsoll.dev"))
                            .merge_patch(&serde_json::json!({"spec": {"dryRun": true}})),
                    )
            }
            "FailedGetScale" => {
                let cause = "An Autoscaler's target cannot be read.";
                Finding::fault("autoscaler-target-missing", cause)
                    .fix("correct its scaleTargetRef", edit)
            }
            "FailedWatch" => {
                let cause = "An Autoscaler is paused, since a watch that it needs has failed.";
                Finding::fault("autoscaler-watch-failed", cause)
                    .fix("read why in the log", install.show_log())
            }
            "InvalidSpec" => Finding::fault("autoscaler-invalid", "An Autoscaler has a mistake.")
                .fix("mend it", edit),
            "QuotaExceeded" => {
                let cause = "A quota has no room for the pods that an Autoscaler wants.";
                Finding::warning("autoscaler-over-quota", cause).fix(
                    "raise the quota, or claim more",
                    here("describe resourcequotas"),
                )
            }
            _ => Finding::fault("autoscaler-not-scaling", "An Autoscaler cannot scale.").fix(
                "correct what its conditions and Events name",
                self.command(install, "describe autoscalers.plimsoll.dev"),
            ),
        };
        Some(finding.evidence(condition.message.as_ref()))
    }

    /// One metric can fail while the others keep `ScalingActive` true. That stops scaling down.
    fn judge_metric(&self, install: &Install, metric: &MetricReport) -> Option<Finding> {
        let cause = format!("An Autoscaler's metric {} has no value.", metric.name);
        let finding = Finding::fault("autoscaler-metric-no-value", cause);
        let scaler = no_value::Scaler {
            namespace: self.namespace(),
            pods: self.status.selector.as_deref(),
            edit: self.command(install, "edit autoscalers.plimsoll.dev"),
        };
        Some(no_value::explain(
            finding,
            install,
            scaler,
            metric.failure.as_ref()?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{
        super::{ids, object},
        *,
    };

    fn judged(status: &Value) -> Vec<Finding> {
        let metadata = json!({"generation": 2, "creationTimestamp": "2020-01-01T00:00:00Z"});
        let autoscaler: Autoscaler = object(json!({"metadata": metadata, "status": status}));
        autoscaler.judge(&Install::example(&[], &[]))
    }

    #[test]
    fn a_status_that_nobody_keeps_is_not_believed() {
        let old = json!({"observedGeneration": 2, "decision": {"time": "2020-01-01T00:00:00Z"}});
        for (status, severity) in [
            (json!({}), Severity::Fault),
            (old, Severity::Fault),
            (json!({"observedGeneration": 1}), Severity::Warning),
        ] {
            let findings = judged(&status);
            assert_eq!(ids(&findings), ["autoscaler-not-evaluated"]);
            assert_eq!(findings[0].severity, severity);
        }
    }

    #[test]
    fn each_false_condition_but_a_pause_is_named() {
        for (kind, reason, expected) in [
            ("ScalingLimited", "DesiredWithinRange", None),
            ("ScalingActive", "ScalingDisabled", None),
            ("ScalingActive", "InvalidSpec", Some("autoscaler-invalid")),
            ("FitsQuota", "QuotaExceeded", Some("autoscaler-over-quota")),
            (
                "AbleToScale",
                "FromTheFuture",
                Some("autoscaler-not-scaling"),
            ),
        ] {
            let condition = json!({"type": kind, "status": "False", "reason": reason});
            let findings = judged(&json!({"observedGeneration": 2, "conditions": [condition]}));
            assert_eq!(ids(&findings), Vec::from_iter(expected));
        }
    }

    #[test]
    fn a_failed_metric_is_named_beside_one_that_works() {
        let metrics = json!([{"name": "cpu"}, {"name": "queue", "failure": "no such series"}]);
        let findings = judged(&json!({"observedGeneration": 2, "decision": {"metrics": metrics}}));
        assert_eq!(ids(&findings), ["autoscaler-metric-no-value"]);
    }
}
