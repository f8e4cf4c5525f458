//! Checks that each `Autoscaler` has a current status, and that this reports no failure.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscalerCondition as Condition;
use kube::api::{ListParams, ObjectMeta};
use serde::Deserialize;

use super::{leader, no_value};
use crate::{
    model::{Controller, scaling::MetricReport},
    setup::doctor::{
        finding::{Finding, Severity},
        install::InstallInfo,
        reader::{CheckError, CheckResult, ClusterReader},
        report::ComponentMode,
        shell::ShellCommand,
    },
};

pub const NAME: &str = "autoscalers";
pub const DEPENDS_ON: &[&str] = leader::CONTROLLERS_NEED;

/// A new leader may take this long to write a first status.
const FIRST_STATUS_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
/// The controller renews each status every 5 minutes.
const MAX_STATUS_AGE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Deserialize)]
struct Autoscaler {
    metadata: ObjectMeta,
    #[serde(default)]
    status: AutoscalerStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AutoscalerStatus {
    observed_generation: Option<i64>,
    selector: Option<String>,
    conditions: Vec<Condition>,
    decision: LastDecision,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LastDecision {
    time: Option<Timestamp>,
    metrics: Vec<MetricReport>,
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let activity = install.controller_mode(Controller::Autoscaler)?;
    let (path, all) = ("/apis/plimsoll.dev/v1/autoscalers", ListParams::default());
    let autoscalers: Vec<Autoscaler> = match reader.list_path(path, &all).await {
        Err(CheckError::Status { code: 404, .. }) if activity.is_off() => Vec::new(),
        Err(CheckError::Status { code: 404, .. }) => return Ok(vec![missing_crd_finding(install)]),
        listed => listed?,
    };
    if activity.is_off() && !autoscalers.is_empty() {
        return Ok(vec![controller_off_finding(
            install,
            activity,
            &autoscalers,
        )]);
    }
    Ok(autoscalers
        .iter()
        .flat_map(|it| it.diagnose(install))
        .collect())
}

fn missing_crd_finding(install: &InstallInfo) -> Finding {
    let cause = "The autoscaler controller is idle, since the CRD of Autoscalers is missing.";
    Finding::fault("autoscaler-crd-missing", cause)
        .with_fix("apply it", apply_crds_command(install))
}

/// Helm does not manage the CRDs after the first install.
pub fn apply_crds_command(install: &InstallInfo) -> ShellCommand {
    ShellCommand::new("plimsoll manifests --crds-only").pipe(install.kubectl.command("apply -f -"))
}

/// The ConfigMap is a deliberate choice, so only a warning. The flag is probably an oversight.
fn controller_off_finding(
    install: &InstallInfo,
    activity: ComponentMode,
    all: &[Autoscaler],
) -> Finding {
    let severity = match activity {
        ComponentMode::OFF_BY_CONFIG_MAP => Severity::Warning,
        _ => Severity::Fault,
    };
    let cause = "No Autoscaler scales its target, since the autoscaler controller is off.";
    let finding = Finding::new(severity, "autoscaler-controller-off", cause);
    let finding = finding.with_objects(all.iter().map(Autoscaler::namespaced_name));
    install.with_enable_fix(finding, Controller::Autoscaler)
}

impl Autoscaler {
    fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    fn namespaced_name(&self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }

    fn kubectl_command(&self, install: &InstallInfo, words: &'static str) -> ShellCommand {
        (install.kubectl.command_in(self.namespace(), words)).arg(self.name())
    }

    fn diagnose(&self, install: &InstallInfo) -> Vec<Finding> {
        let findings = if let Some(outdated) = self.check_status_age(install) {
            vec![outdated]
        } else {
            let conditions = self.status.conditions.iter();
            let metrics = self.status.decision.metrics.iter();
            (conditions.filter_map(|it| self.check_condition(install, it)))
                .chain(metrics.filter_map(|it| self.check_metric(install, it)))
                .collect()
        };
        let titled = |finding: Finding| finding.with_objects([self.namespaced_name()]);
        findings.into_iter().map(titled).collect()
    }

    fn check_status_age(&self, install: &InstallInfo) -> Option<Finding> {
        let is_older = |time: Option<Timestamp>, limit| {
            time.is_some_and(|it| install.now.duration_since(it) > limit)
        };
        let created = self.metadata.creation_timestamp.as_ref().map(|it| it.0);
        let observed = self.status.observed_generation;
        let is_abandoned = is_older(self.status.decision.time, MAX_STATUS_AGE)
            || (observed.is_none() && is_older(created, FIRST_STATUS_TIMEOUT));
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
        Some(
            finding
                .with_fix(advice, install.logs_command())
                .inhibited_by(DEPENDS_ON),
        )
    }

    fn check_condition(&self, install: &InstallInfo, condition: &Condition) -> Option<Finding> {
        if condition.status != "False"
            || ["ScalingLimited", "Active", "Fallback"].contains(&&*condition.type_)
        {
            return None;
        }
        let edit = self.kubectl_command(install, "edit autoscalers.plimsoll.dev");
        let here = |words| install.kubectl.command_in(self.namespace(), words);
        let has_failed_metric =
            (self.status.decision.metrics.iter()).any(|it| it.failure.is_some());
        let finding = match condition.reason.as_deref().unwrap_or_default() {
            // Its target was scaled to zero, which pauses it.
            "ScalingDisabled" => return None,
            reason if reason.ends_with("Metric") && has_failed_metric => return None,
            "AmbiguousSelector" => {
                let cause = "An Autoscaler is not scaling, since something else scales its target.";
                Finding::fault("autoscaler-conflict", cause)
                    .with_fix(
                        "delete one of the two",
                        here("get hpa,autoscalers.plimsoll.dev"),
                    )
                    .with_fix(
                        "to compare them, make the Autoscaler a dry run",
                        (self.kubectl_command(install, "patch autoscalers.plimsoll.dev"))
                            .merge_patch(&serde_json::json!({"spec": {"dryRun": true}})),
                    )
            }
            "FailedGetScale" => {
                let cause = "An Autoscaler's target cannot be read.";
                Finding::fault("autoscaler-target-missing", cause)
                    .with_fix("correct its scaleTargetRef", edit)
            }
            "FailedWatch" => {
                let cause = "An Autoscaler is paused, since a watch that it needs has failed.";
                Finding::fault("autoscaler-watch-failed", cause)
                    .with_fix("read why in the log", install.logs_command())
            }
            "InvalidSpec" => {
                Finding::fault("autoscaler-invalid", "An Autoscaler's spec is invalid.")
                    .with_fix("correct it", edit)
            }
            "QuotaExceeded" => {
                let cause = "A ResourceQuota is too small for the pods that an Autoscaler wants.";
                Finding::warning("autoscaler-over-quota", cause).with_fix(
                    "raise the quota, or claim more",
                    here("describe resourcequotas"),
                )
            }
            _ => Finding::fault("autoscaler-not-scaling", "An Autoscaler cannot scale.").with_fix(
                "correct what its conditions and Events name",
                self.kubectl_command(install, "describe autoscalers.plimsoll.dev"),
            ),
        };
        Some(finding.with_evidence(condition.message.as_ref()))
    }

    /// One metric can fail while the others keep `ScalingActive` true. That stops scaling down.
    fn check_metric(&self, install: &InstallInfo, metric: &MetricReport) -> Option<Finding> {
        let cause = format!("An Autoscaler's metric {} has no value.", metric.name);
        let finding = Finding::fault("autoscaler-metric-no-value", cause);
        let scaler = no_value::AffectedScaler {
            namespace: self.namespace(),
            pod_selector: self.status.selector.as_deref(),
            edit_command: self.kubectl_command(install, "edit autoscalers.plimsoll.dev"),
        };
        Some(no_value::add_fixes(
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

    use super::*;
    use crate::setup::doctor::checks::{finding_ids, from_json};

    fn findings_for(status: &Value) -> Vec<Finding> {
        let metadata = json!({"generation": 2, "creationTimestamp": "2020-01-01T00:00:00Z"});
        let autoscaler: Autoscaler = from_json(json!({"metadata": metadata, "status": status}));
        autoscaler.diagnose(&InstallInfo::example(&[], &[]))
    }

    #[test]
    fn a_missing_or_stale_status_is_reported() {
        let old = json!({"observedGeneration": 2, "decision": {"time": "2020-01-01T00:00:00Z"}});
        for (status, severity) in [
            (json!({}), Severity::Fault),
            (old, Severity::Fault),
            (json!({"observedGeneration": 1}), Severity::Warning),
        ] {
            let findings = findings_for(&status);
            assert_eq!(finding_ids(&findings), ["autoscaler-not-evaluated"]);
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
            let findings =
                findings_for(&json!({"observedGeneration": 2, "conditions": [condition]}));
            assert_eq!(finding_ids(&findings), Vec::from_iter(expected));
        }
    }

    #[test]
    fn a_failed_metric_is_named_beside_one_that_works() {
        let metrics = json!([{"name": "cpu"}, {"name": "queue", "failure": "no such series"}]);
        let findings =
            findings_for(&json!({"observedGeneration": 2, "decision": {"metrics": metrics}}));
        assert_eq!(finding_ids(&findings), ["autoscaler-metric-no-value"]);
    }
}
