//! Checks where each node's usage comes from, on a cluster whose agent reads it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;

use super::{
    agent,
    nodes::{self, NodeTarget},
    permissions,
};
use crate::{
    model::{AgentState, TargetState, keys},
    setup::doctor::{
        expected::ExpectedManifests,
        finding::{Finding, pluralize},
        install::InstallInfo,
        reader::{CheckResult, ClusterReader},
        report::ComponentMode,
    },
};

pub const NAME: &str = "agent-usage";
pub const DEPENDS_ON: &[&str] = &[permissions::NAME, nodes::NAME, agent::NAME];

pub fn usage_mode(install: &InstallInfo) -> CheckResult<ComponentMode> {
    if install.agent_has_flag("--usage")? {
        return Ok(ComponentMode::On);
    }
    Ok(ComponentMode::Off(
        "all usage comes from the kubelets; see --agent-usage",
    ))
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    if usage_mode(install)?.is_off() {
        return Ok(Vec::new());
    }
    let name = keys::FINGERPRINTS_CONFIG_MAP;
    if reader
        .get::<ConfigMap>(&install.namespace, name)
        .await?
        .is_none()
    {
        let cause = format!("The ConfigMap {name} is missing, so no agent trusts the server.");
        let apply = ExpectedManifests::for_server(install)?.apply_command("ConfigMap", &[name]);
        return Ok(vec![install.with_restore_fix(
            Finding::fault("agent-fingerprints-missing", cause),
            "create it",
            apply,
        )]);
    }
    Ok(diagnose_sources(
        install,
        &NodeTarget::list(reader, install).await?,
    ))
}

/// All are warnings, since the kubelet's samples are used in the agent's place.
fn diagnose_sources(install: &InstallInfo, targets: &[NodeTarget]) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for target in targets
        .iter()
        .filter(|it| it.status.state != TargetState::NotSelected)
    {
        let problem = match target.status.agent.state {
            AgentState::Absent => (
                "agent-usage-absent",
                "no agent reads usage there",
                "let the DaemonSet select and tolerate them",
            ),
            AgentState::Failing | AgentState::Late => (
                "agent-usage-failing",
                "the agent's reports do not arrive",
                "let the server's pods reach the agents' usage port, and correct what the message names",
            ),
            AgentState::Connected if target.status.agent.unmeasurable_pods > 0 => (
                "agent-usage-unmeasurable",
                "the agent cannot measure some pods",
                "nothing, if they have a sandboxed runtime; else check the agent's mount of /sys/fs/cgroup",
            ),
            AgentState::Connected | AgentState::Connecting => continue,
        };
        groups.entry(problem).or_default().push(target);
    }
    let explain = |((id, cause, advice), nodes): ((&'static str, &str, &str), Vec<&NodeTarget>)| {
        let share = format!("{} of {}", nodes.len(), pluralize(targets.len(), "node"));
        Finding::warning(
            id,
            format!("On {share}, scalers get the kubelet's slower samples: {cause}."),
        )
        .with_objects(nodes.iter().map(|it| it.name()))
        .with_evidence(nodes.first().map(|it| &it.status.agent.message))
        .with_fix(advice, install.kubectl.command("get nodetargets -o wide"))
    };
    groups.into_iter().map(explain).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::{finding_ids, from_json};

    #[test]
    fn nodes_that_fall_back_to_the_kubelet_are_grouped_by_cause() {
        let targets = [
            ("a", "Healthy", json!({"state": "Connected"})),
            (
                "b",
                "Healthy",
                json!({"state": "Connected", "unmeasurablePods": 1}),
            ),
            ("c", "Healthy", json!({"state": "Failing"})),
            ("d", "Healthy", json!({"state": "Late"})),
            ("e", "NotSelected", json!({"state": "Absent"})),
        ]
        .map(|(name, state, agent)| {
            from_json(
                json!({"metadata": {"name": name}, "status": {"state": state, "agent": agent}}),
            )
        });
        let findings = diagnose_sources(&InstallInfo::example(&[], &[]), &targets);
        assert_eq!(
            finding_ids(&findings),
            ["agent-usage-failing", "agent-usage-unmeasurable"]
        );
        assert_eq!(findings[0].summarize_objects(), "c, d");
    }
}
