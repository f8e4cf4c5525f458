//! Is each node that has a termination notice drained in time?

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::{ResourceExt, core::PartialObjectMeta};

use super::leader;
use crate::{
    model::{Controller, DrainMarks, WallTime, marks},
    setup::doctor::{
        finding::Finding,
        install::Install,
        probe::{Fact, Probe},
        report::Activity,
    },
};

pub const NAME: &str = "drain";
pub const NEEDS: &[&str] = leader::CONTROLLERS_NEED;

/// For the controller to end the last pods and say so, after the deadline.
const TOLERATED_DELAY: Duration = Duration::from_mins(1);

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let activity = install.activity(Controller::Drain)?;
    Ok(judge(install, activity, &probe.list_metadata().await?))
}

fn judge(install: &Install, activity: Activity, nodes: &[PartialObjectMeta<Node>]) -> Vec<Finding> {
    let deadline_of = |node: &PartialObjectMeta<Node>| {
        let annotation = |key: &str| node.annotations().get(key).map(String::as_str);
        let marks = DrainMarks::read(annotation, |_| false)?;
        (marks.notice.is_some() && !marks.is_drained()).then(|| (node.name_any(), marks.deadline()))
    };
    let undrained: Vec<_> = nodes.iter().filter_map(deadline_of).collect();
    let names_where = |holds: &dyn Fn(Option<WallTime>) -> bool| -> Vec<_> {
        let chosen = undrained.iter().filter(|(_, deadline)| holds(*deadline));
        chosen.map(|(name, _)| name).collect()
    };

    if activity != Activity::On {
        let has_agent = install.agent().is_ok_and(|it| it.is_some());
        let cause = "Termination notices drain no node, since the drain controller is not on.";
        let finding = Finding::warning("drain-not-on", cause).objects(names_where(&|_| true));
        let finding = install.with_switch_on(finding, Controller::Drain);
        return Vec::from_iter((has_agent || !undrained.is_empty()).then_some(finding));
    }

    let mut findings = Vec::new();
    let unreadable = names_where(&|deadline| deadline.is_none());
    if let Some(example) = unreadable.first() {
        let cause = format!(
            "A node is not drained, since its {} is no RFC 3339 time with a time zone.",
            marks::TERMINATES_AT
        );
        let edit = install.kubectl.run("edit node").arg(example);
        let finding = Finding::fault("drain-deadline-invalid", cause).objects(&unreadable);
        findings.push(finding.fix("correct the annotation, or remove it", edit));
    }
    let now = WallTime::from(install.now);
    let overdue = names_where(&|it| it.is_some_and(|it| now.since(it) > TOLERATED_DELAY));
    if let Some(example) = overdue.first() {
        let events = install.kubectl.run("events -A --for");
        let finding = Finding::fault("drain-overdue", "A node is past its deadline, undrained.")
            .objects(&overdue)
            .fix(
                "read what holds it up",
                events.arg(format!("node/{example}")),
            )
            .fix("if there is no Event, read the log", install.show_log());
        findings.push(finding.echo_of(NEEDS));
    }
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::{ids, object},
        *,
    };

    #[test]
    fn a_notice_is_a_finding_only_if_no_drain_answers_it() {
        let (past, future) = ("2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z");
        for (activity, deadline, drained, expected) in [
            (Activity::On, future, "", None),
            (Activity::On, past, past, None),
            (Activity::On, past, "", Some("drain-overdue")),
            (Activity::On, "soon", "", Some("drain-deadline-invalid")),
            (Activity::DryRun, future, "", Some("drain-not-on")),
        ] {
            let annotations = json!({marks::TERMINATES_AT: deadline, marks::DRAINED: drained});
            let node = object(json!({"metadata": {"name": "a", "annotations": annotations}}));
            let findings = judge(&Install::example(&[], &[]), activity, &[node]);
            assert_eq!(ids(&findings), Vec::from_iter(expected));
        }
    }
}
