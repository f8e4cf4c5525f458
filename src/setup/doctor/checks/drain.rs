//! Checks that each node with a termination notice is drained by its deadline.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::{ResourceExt, core::PartialObjectMeta};

use super::leader;
use crate::{
    model::{Controller, NodeDrainState, WallTime, keys},
    setup::doctor::{
        finding::Finding,
        install::InstallInfo,
        reader::{CheckResult, ClusterReader},
        report::ComponentMode,
    },
};

pub const NAME: &str = "drain";
pub const DEPENDS_ON: &[&str] = leader::CONTROLLERS_NEED;

/// After the deadline, the controller still has to delete the last pods and annotate the Node.
const TOLERATED_DELAY: Duration = Duration::from_mins(1);

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let activity = install.controller_mode(Controller::Drain)?;
    Ok(check_drains(
        install,
        activity,
        &reader.list_metadata().await?,
    ))
}

fn check_drains(
    install: &InstallInfo,
    activity: ComponentMode,
    nodes: &[PartialObjectMeta<Node>],
) -> Vec<Finding> {
    let deadline_of = |node: &PartialObjectMeta<Node>| {
        let annotation = |key: &str| node.annotations().get(key).map(String::as_str);
        let marks = NodeDrainState::from_annotations(annotation, |_| false)?;
        (marks.notice.is_some() && !marks.is_drained()).then(|| (node.name_any(), marks.deadline()))
    };
    let undrained: Vec<_> = nodes.iter().filter_map(deadline_of).collect();
    let names_where = |holds: &dyn Fn(Option<WallTime>) -> bool| -> Vec<_> {
        let chosen = undrained.iter().filter(|(_, deadline)| holds(*deadline));
        chosen.map(|(name, _)| name).collect()
    };

    if activity != ComponentMode::On {
        let has_agent = install.agent().is_ok_and(|it| it.is_some());
        let cause = "Termination notices drain no node, since the drain controller is not on.";
        let finding = Finding::warning("drain-not-on", cause).with_objects(names_where(&|_| true));
        let finding = install.with_enable_fix(finding, Controller::Drain);
        return Vec::from_iter((has_agent || !undrained.is_empty()).then_some(finding));
    }

    let mut findings = Vec::new();
    let unreadable = names_where(&|deadline| deadline.is_none());
    if let Some(example) = unreadable.first() {
        let cause = format!(
            "A node is not drained, since its {} is not an RFC 3339 time with a time zone.",
            keys::TERMINATES_AT
        );
        let edit = install.kubectl.command("edit node").arg(example);
        let finding = Finding::fault("drain-deadline-invalid", cause).with_objects(&unreadable);
        findings.push(finding.with_fix("correct the annotation, or remove it", edit));
    }
    let now = WallTime::from(install.now);
    let overdue = names_where(&|it| it.is_some_and(|it| now.since(it) > TOLERATED_DELAY));
    if let Some(example) = overdue.first() {
        let events = install.kubectl.command("events -A --for");
        let finding = Finding::fault(
            "drain-overdue",
            "A node is past its termination deadline, and is not drained.",
        )
        .with_objects(&overdue)
        .with_fix(
            "read what holds it up",
            events.arg(format!("node/{example}")),
        )
        .with_fix("if there is no Event, read the log", install.logs_command());
        findings.push(finding.inhibited_by(DEPENDS_ON));
    }
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::{finding_ids, from_json};

    #[test]
    fn a_notice_is_reported_only_if_it_is_not_being_drained() {
        let (past, future) = ("2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z");
        for (activity, deadline, drained, expected) in [
            (ComponentMode::On, future, "", None),
            (ComponentMode::On, past, past, None),
            (ComponentMode::On, past, "", Some("drain-overdue")),
            (
                ComponentMode::On,
                "soon",
                "",
                Some("drain-deadline-invalid"),
            ),
            (ComponentMode::DryRun, future, "", Some("drain-not-on")),
        ] {
            let annotations = json!({keys::TERMINATES_AT: deadline, keys::DRAINED: drained});
            let node = from_json(json!({"metadata": {"name": "a", "annotations": annotations}}));
            let findings = check_drains(&InstallInfo::example(&[], &[]), activity, &[node]);
            assert_eq!(finding_ids(&findings), Vec::from_iter(expected));
        }
    }
}
