//! Builds the report, leaving out findings that are only consequences of an earlier fault.

use serde::Serialize;

use super::{
    finding::{Finding, Severity},
    reader::CheckResult,
};
use crate::model::SanitizedText;

pub struct CheckOutput {
    pub check: &'static str,
    pub findings: CheckResult<Vec<Finding>>,
    /// The earlier checks whose faults can keep this one from running.
    pub needs: &'static [&'static str],
    /// Only for a part of Plimsoll that can be off.
    pub activity: Option<ComponentMode>,
}

/// The configured mode of a controller or of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComponentMode {
    On,
    DryRun,
    /// With the reason.
    Off(&'static str),
}

impl ComponentMode {
    pub const OFF_BY_FLAG: Self = Self::Off("it is not in --controllers");
    pub const OFF_BY_CONFIG_MAP: Self = Self::Off("it is switched off in the ConfigMap plimsoll");

    pub fn is_off(self) -> bool {
        matches!(self, Self::Off(_))
    }
}

#[derive(Debug, Serialize)]
pub struct DoctorReport {
    pub verdict: OverallHealth,
    pub(super) namespace: SanitizedText,
    pub(super) checks: Vec<CheckReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum OverallHealth {
    /// Every check ran, and found at most warnings.
    Healthy,
    Faulty,
    /// No fault was found, but some check could not run.
    Incomplete,
}

#[derive(Debug, Serialize)]
pub(super) struct CheckReport {
    pub name: &'static str,
    #[serde(flatten)]
    pub status: CheckStatus,
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "camelCase")]
pub(super) enum CheckStatus {
    Ok,
    Off {
        reason: &'static str,
    },
    DryRun,
    Warning,
    Fault,
    /// The check fails only because the check named in `by` has a fault.
    Blocked {
        by: &'static str,
    },
    NotChecked {
        reason: SanitizedText,
    },
}

impl DoctorReport {
    pub(super) fn new(namespace: &str, outcomes: Vec<CheckOutput>) -> Self {
        let mut checks = Vec::new();
        for outcome in outcomes {
            checks.push(CheckReport::new(outcome, &checks));
        }
        let any = |holds: fn(&CheckStatus) -> bool| checks.iter().any(|it| holds(&it.status));
        let verdict = if any(|it| *it == CheckStatus::Fault) {
            OverallHealth::Faulty
        } else if any(|it| matches!(it, CheckStatus::NotChecked { .. })) {
            OverallHealth::Incomplete
        } else {
            OverallHealth::Healthy
        };
        Self {
            verdict,
            namespace: SanitizedText::new(namespace),
            checks,
        }
    }
}

impl CheckReport {
    fn new(outcome: CheckOutput, earlier: &[Self]) -> Self {
        let root_among = |names: &[&str]| {
            let mut named = earlier.iter().filter(|it| names.contains(&it.name));
            named.find_map(Self::root_cause_check)
        };
        let (status, findings) = match outcome.findings {
            Err(unknown) => {
                let reason = SanitizedText::new(unknown);
                let blocked = root_among(outcome.needs).map(|by| CheckStatus::Blocked { by });
                (
                    blocked.unwrap_or(CheckStatus::NotChecked { reason }),
                    Vec::new(),
                )
            }
            Ok(mut findings) => {
                let root = findings.iter().find_map(|it| root_among(it.caused_by));
                // A controller that cannot run is blocked, even if its own check found nothing.
                let root = root.or(outcome.activity.and_then(|_| root_among(outcome.needs)));
                findings.retain(|it| root_among(it.caused_by).is_none());
                let worst = findings.iter().map(|it| it.severity).max();
                let status = match (worst, outcome.activity, root) {
                    (Some(Severity::Fault), ..) => CheckStatus::Fault,
                    (_, Some(ComponentMode::Off(reason)), _) => CheckStatus::Off { reason },
                    (.., Some(by)) => CheckStatus::Blocked { by },
                    (_, Some(ComponentMode::DryRun), None) => CheckStatus::DryRun,
                    (Some(Severity::Warning), ..) => CheckStatus::Warning,
                    (None, ..) => CheckStatus::Ok,
                };
                (status, findings)
            }
        };
        Self {
            name: outcome.check,
            status,
            findings,
        }
    }

    fn root_cause_check(&self) -> Option<&'static str> {
        match self.status {
            CheckStatus::Fault => Some(self.name),
            CheckStatus::Blocked { by } => Some(by),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::doctor::reader::CheckError;

    fn check_output(check: &'static str, findings: CheckResult<Vec<Finding>>) -> CheckOutput {
        CheckOutput {
            check,
            findings,
            needs: &["second"],
            activity: None,
        }
    }

    fn three_checks_after(first: Finding) -> DoctorReport {
        let effect = Finding::fault("echo", "").inhibited_by(&["first"]);
        let outcomes = vec![
            check_output("first", Ok(vec![first])),
            check_output("second", Ok(vec![effect])),
            check_output("third", Err(CheckError::TimedOut)),
        ];
        DoctorReport::new("kube-system", outcomes)
    }

    #[test]
    fn dependent_checks_are_blocked_by_the_root_cause() {
        let report = three_checks_after(Finding::fault("root", ""));
        for check in &report.checks[1..] {
            assert_eq!(check.status, CheckStatus::Blocked { by: "first" });
            assert!(check.findings.is_empty());
        }
    }

    #[test]
    fn a_controller_is_ok_only_if_it_is_on_and_can_run() {
        for (activity, needs, expected) in [
            (ComponentMode::On, &[][..], CheckStatus::Ok),
            (ComponentMode::DryRun, &[], CheckStatus::DryRun),
            (
                ComponentMode::On,
                &["leader"],
                CheckStatus::Blocked { by: "leader" },
            ),
            (
                ComponentMode::Off("why"),
                &["leader"],
                CheckStatus::Off { reason: "why" },
            ),
        ] {
            let controller = CheckOutput {
                needs,
                activity: Some(activity),
                ..check_output("controller", Ok(Vec::new()))
            };
            let leader = check_output("leader", Ok(vec![Finding::fault("no-leader", "")]));
            assert_eq!(
                DoctorReport::new("a", vec![leader, controller]).checks[1].status,
                expected
            );
        }
    }

    #[test]
    fn a_warning_does_not_hide_a_later_fault() {
        let report = three_checks_after(Finding::warning("minor", ""));
        assert_eq!(report.checks[1].status, CheckStatus::Fault);
        assert_eq!(report.verdict, OverallHealth::Faulty);
    }

    #[test]
    fn what_was_not_checked_is_not_healthy() {
        let report = DoctorReport::new("a", vec![check_output("first", Err(CheckError::TimedOut))]);
        assert_eq!(report.verdict, OverallHealth::Incomplete);
    }
}
