//! Checks the agent's pods, its RBAC and admission policies, and its metadata service access.

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::Pod};
use kube::ResourceExt;
use serde::de::IgnoredAny;

use super::{
    permissions,
    workload::{self, PodProblem, UnreadyPod},
};
use crate::setup::{
    agent_events,
    doctor::{
        expected::ExpectedManifests,
        finding::{Finding, Severity, pluralize},
        install::InstallInfo,
        reader::{CheckError, CheckResult, ClusterReader},
        report::ComponentMode,
    },
    manifests::AgentOptions,
};

pub const NAME: &str = "agent";
pub const DEPENDS_ON: &[&str] = &[];

pub fn agent_mode(install: &InstallInfo) -> CheckResult<ComponentMode> {
    let absent = ComponentMode::Off("there is no DaemonSet plimsoll-agent");
    Ok(install.agent()?.map_or(absent, |_| ComponentMode::On))
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let Some(daemon_set) = install.agent()? else {
        return Ok(Vec::new());
    };
    let (manifests, which) = (
        ExpectedManifests::for_agent(install)?,
        agent_events::list_params(),
    );
    let (mut findings, mut pods, events, policies) = tokio::try_join!(
        permissions::check_service_account(reader, install, AgentOptions::NAME, &manifests),
        reader.list::<Pod>(&install.namespace, AgentOptions::SELECTOR),
        reader.list_path(agent_events::NODE_EVENTS_PATH, &which),
        check_admission_policies(reader, install, &manifests),
    )?;
    pods.retain(workload::is_active_pod);
    findings.extend(policies);
    findings.extend(check_node_coverage(install, daemon_set));
    findings.extend(diagnose_pods(install, &pods));
    let failures = agent_events::metadata_failures(&pods, &events);
    findings.extend(check_metadata_access(install, &failures));
    Ok(findings)
}

async fn check_admission_policies(
    reader: &ClusterReader,
    install: &InstallInfo,
    manifests: &ExpectedManifests<'_>,
) -> CheckResult<Option<Finding>> {
    let mut missing = Vec::new();
    for (kind, plural) in [
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        (
            "ValidatingAdmissionPolicyBinding",
            "validatingadmissionpolicybindings",
        ),
    ] {
        for name in manifests.names_of_kind(kind) {
            let path = format!("/apis/admissionregistration.k8s.io/v1/{plural}/{name}");
            match reader.get_path::<IgnoredAny>(&path).await {
                Err(CheckError::Status { code: 404, .. }) => missing.push(format!("{kind}/{name}")),
                other => other.map(drop)?,
            }
        }
    }
    let cause = "An admission policy of the agent is missing, so its token is not confined to \
                 its own Node.";
    let finding = Finding::fault("agent-policy-missing", cause).with_objects(&missing);
    let help = install.kubectl.plimsoll_command("install").arg("--help");
    let advice = "install again with the same flags, which recreates the policies";
    Ok((!missing.is_empty()).then(|| install.with_restore_fix(finding, advice, help)))
}

fn check_node_coverage(install: &InstallInfo, daemon_set: &DaemonSet) -> Option<Finding> {
    let status = daemon_set.status.as_ref()?;
    let (wanted, scheduled) = (
        status.desired_number_scheduled,
        status.current_number_scheduled,
    );
    if wanted == 0 {
        let finding = Finding::warning("agent-no-nodes", "The agent's DaemonSet selects no node.");
        return Some(finding.with_fix(
            "correct its nodeSelector or affinity",
            install.edit_command("daemonset plimsoll-agent"),
        ));
    }
    // A rolling update leaves nodes without a pod for a moment.
    let severity = match scheduled {
        0 => Severity::Fault,
        _ => Severity::Warning,
    };
    let cause = format!("Only {scheduled} of the agent's {wanted} nodes have a pod of it.");
    (scheduled < wanted).then(|| {
        Finding::new(severity, "agent-pods-not-created", cause).with_fix(
            "lift the quota or policy that refuses them; Pod Security must allow hostNetwork and hostPath",
            install.kubectl_in_ns("events --types=Warning --for=daemonset/plimsoll-agent"),
        )
    })
}

fn diagnose_pods(install: &InstallInfo, pods: &[Pod]) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for pod in pods {
        if let Some(unready) = UnreadyPod::from_pod(pod, AgentOptions::CONTAINER) {
            let node = pod.spec.as_ref().and_then(|it| it.node_name.clone());
            let title = node.unwrap_or_else(|| pod.name_any());
            groups
                .entry(unready.problem)
                .or_default()
                .push((title, unready));
        }
    }
    let explain = |group: &Vec<(String, UnreadyPod)>| {
        let (_, example) = group.first()?;
        let finding = diagnose_pod(install, example).with_evidence(example.evidence.as_ref());
        Some(finding.with_objects(group.iter().map(|(title, _)| title)))
    };
    groups.values().filter_map(explain).collect()
}

fn diagnose_pod(install: &InstallInfo, pod: &UnreadyPod) -> Finding {
    let (workload, container) = ("daemonset/plimsoll-agent", AgentOptions::CONTAINER);
    let describe = install.kubectl_in_ns("describe pod").arg(&pod.name);
    match pod.problem {
        PodProblem::Unschedulable => Finding::fault(
            "agent-unschedulable",
            "The agent's pod cannot be scheduled on a node.",
        )
        .with_fix(
            "free CPU or memory on the node, or free the agent's port",
            describe,
        ),
        PodProblem::ImagePull => {
            let cause = "The agent's image cannot be pulled.";
            let finding = Finding::fault("agent-image-pull-failed", cause);
            workload::with_image_fix(finding, install, workload, container)
        }
        PodProblem::ImageNeverPull => {
            let cause = "The agent's image is not on the node, and its pull policy is Never.";
            let finding = Finding::fault("agent-image-pull-failed", cause);
            workload::with_pull_policy_fix(finding, install, workload, container)
        }
        PodProblem::OutOfMemory => {
            let finding = Finding::fault("agent-out-of-memory", "The agent runs out of memory.");
            workload::with_memory_fix(finding, install, workload, container, "agent.resources")
        }
        PodProblem::Crashing => Finding::fault("agent-crashing", "The agent keeps exiting.")
            .with_fix(
                "correct what its log names",
                install.kubectl_in_ns("logs --tail=50").arg(&pod.name),
            ),
        PodProblem::NotReady => Finding::warning("agent-not-ready", "An agent's pod is not ready.")
            .with_fix("if it is not just starting, read its events", describe),
    }
}

fn check_metadata_access(
    install: &InstallInfo,
    failures: &BTreeMap<&str, &str>,
) -> Option<Finding> {
    let (_, message) = failures.first_key_value()?;
    let cause = format!(
        "On {}, the agent cannot read the metadata service, and would miss a termination notice.",
        pluralize(failures.len(), "node")
    );
    let finding = Finding::fault("agent-metadata-unreadable", cause)
        .with_objects(failures.keys())
        .with_evidence(Some(message));
    Some(finding.with_fix(
        "let the node reach the service; or correct the agent's cloud or --metadata-url; or keep \
         it off machines that have none, with a nodeSelector",
        install.edit_command("daemonset plimsoll-agent"),
    ))
}
