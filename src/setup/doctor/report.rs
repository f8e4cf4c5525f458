//! From what the checks found to what the user is told: causes without their echoes.

use serde::Serialize;

use super::{
    finding::{Finding, Severity},
    probe::Fact,
};
use crate::model::Text;

/// What one check returned.
pub struct Outcome {
    pub check: &'static str,
    pub findings: Fact<Vec<Finding>>,
    /// The earlier checks whose faults can keep this one from getting its facts.
    pub needs: &'static [&'static str],
    /// Only for a part of Plimsoll that can be off.
    pub activity: Option<Activity>,
}

/// Whether a controller, or the agent, is meant to be at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    On,
    DryRun,
    /// With the reason.
    Off(&'static str),
}

impl Activity {
    pub const LEFT_OUT: Self = Self::Off("it is not in --controllers");
    pub const SWITCHED_OFF: Self = Self::Off("the ConfigMap plimsoll says so");

    pub fn is_off(self) -> bool {
        matches!(self, Self::Off(_))
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub(super) namespace: Text,
    pub(super) checks: Vec<CheckReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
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
    pub status: Status,
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status", rename_all = "camelCase")]
pub(super) enum Status {
    Ok,
    Off {
        reason: &'static str,
    },
    DryRun,
    Warning,
    Fault,
    /// It fails too, as it must while that check has a fault.
    Blocked {
        by: &'static str,
    },
    NotChecked {
        reason: Text,
    },
}

impl Report {
    pub(super) fn new(namespace: &str, outcomes: Vec<Outcome>) -> Self {
        let mut checks = Vec::new();
        for outcome in outcomes {
            checks.push(CheckReport::new(outcome, &checks));
        }
        let any = |holds: fn(&Status) -> bool| checks.iter().any(|it| holds(&it.status));
        let verdict = if any(|it| *it == Status::Fault) {
            Verdict::Faulty
        } else if any(|it| matches!(it, Status::NotChecked { .. })) {
            Verdict::Incomplete
        } else {
            Verdict::Healthy
        };
        Self {
            verdict,
            namespace: Text::new(namespace),
            checks,
        }
    }
}

impl CheckReport {
    fn new(outcome: Outcome, earlier: &[Self]) -> Self {
        let root_among = |names: &[&str]| {
            let mut named = earlier.iter().filter(|it| names.contains(&it.name));
            named.find_map(Self::root_fault)
        };
        let (status, findings) = match outcome.findings {
            Err(unknown) => {
                let reason = Text::new(unknown);
                let blocked = root_among(outcome.needs).map(|by| Status::Blocked { by });
                (blocked.unwrap_or(Status::NotChecked { reason }), Vec::new())
            }
            Ok(mut findings) => {
                let root = findings.iter().find_map(|it| root_among(it.echo_of));
                // A controller that cannot run is not ok for having nothing to do.
                let root = root.or(outcome.activity.and_then(|_| root_among(outcome.needs)));
                findings.retain(|it| root_among(it.echo_of).is_none());
                let worst = findings.iter().map(|it| it.severity).max();
                let status = match (worst, outcome.activity, root) {
                    (Some(Severity::Fault), ..) => Status::Fault,
                    (_, Some(Activity::Off(reason)), _) => Status::Off { reason },
                    (.., Some(by)) => Status::Blocked { by },
                    (_, Some(Activity::DryRun), None) => Status::DryRun,
                    (Some(Severity::Warning), ..) => Status::Warning,
                    (None, ..) => Status::Ok,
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

    fn root_fault(&self) -> Option<&'static str> {
        match self.status {
            Status::Fault => Some(self.name),
            Status::Blocked { by } => Some(by),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::probe::Unknown, *};

    fn outcome(check: &'static str, findings: Fact<Vec<Finding>>) -> Outcome {
        Outcome {
            check,
            findings,
            needs: &["second"],
            activity: None,
        }
    }

    fn three_checks_after(first: Finding) -> Report {
        let echo = Finding::fault("echo", "").echo_of(&["first"]);
        let outcomes = vec![
            outcome("first", Ok(vec![first])),
            outcome("second", Ok(vec![echo])),
            outcome("third", Err(Unknown::TimedOut)),
        ];
        Report::new("kube-system", outcomes)
    }

    #[test]
    fn echoes_lead_back_to_the_root_cause() {
        let report = three_checks_after(Finding::fault("root", ""));
        for check in &report.checks[1..] {
            assert_eq!(check.status, Status::Blocked { by: "first" });
            assert!(check.findings.is_empty());
        }
    }

    #[test]
    fn a_controller_is_ok_only_if_it_is_on_and_can_run() {
        for (activity, needs, expected) in [
            (Activity::On, &[][..], Status::Ok),
            (Activity::DryRun, &[], Status::DryRun),
            (Activity::On, &["leader"], Status::Blocked { by: "leader" }),
            (
                Activity::Off("why"),
                &["leader"],
                Status::Off { reason: "why" },
            ),
        ] {
            let controller = Outcome {
                needs,
                activity: Some(activity),
                ..outcome("controller", Ok(Vec::new()))
            };
            let leader = outcome("leader", Ok(vec![Finding::fault("no-leader", "")]));
            assert_eq!(
                Report::new("a", vec![leader, controller]).checks[1].status,
                expected
            );
        }
    }

    #[test]
    fn a_warning_explains_no_fault() {
        let report = three_checks_after(Finding::warning("minor", ""));
        assert_eq!(report.checks[1].status, Status::Fault);
        assert_eq!(report.verdict, Verdict::Faulty);
    }

    #[test]
    fn what_was_not_checked_is_not_healthy() {
        let report = Report::new("a", vec![outcome("first", Err(Unknown::TimedOut))]);
        assert_eq!(report.verdict, Verdict::Incomplete);
    }
}
