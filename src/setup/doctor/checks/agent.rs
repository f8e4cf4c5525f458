//! Does the agent run on each of its nodes, with its rights, and can it read the metadata service?

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::Pod};
use kube::ResourceExt;
use serde::de::IgnoredAny;

use super::{
    permissions,
    workload::{self, SickPod, Trouble},
};
use crate::setup::{
    agent_events,
    doctor::{
        finding::{Finding, Severity, count},
        install::Install,
        probe::{Fact, Probe, Unknown},
        report::Activity,
        shipped::Shipped,
    },
    manifests::AgentOptions,
};

pub const NAME: &str = "agent";
pub const NEEDS: &[&str] = &[];

pub fn activity(install: &Install) -> Fact<Activity> {
    let absent = Activity::Off("there is no DaemonSet plimsoll-agent");
    Ok(install.agent()?.map_or(absent, |_| Activity::On))
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let Some(daemon_set) = install.agent()? else {
        return Ok(Vec::new());
    };
    let (shipped, which) = (Shipped::agent(install)?, agent_events::selector());
    let (mut findings, mut pods, events, policies) = tokio::try_join!(
        permissions::check_account(probe, install, AgentOptions::NAME, &shipped),
        probe.list::<Pod>(&install.namespace, AgentOptions::SELECTOR),
        probe.list_at(agent_events::PATH, &which),
        check_policies(probe, install, &shipped),
    )?;
    pods.retain(workload::is_current);
    findings.extend(policies);
    findings.extend(judge_coverage(install, daemon_set));
    findings.extend(judge_pods(install, &pods));
    let failures = agent_events::metadata_failures(&pods, &events);
    findings.extend(judge_metadata(install, &failures));
    Ok(findings)
}

async fn check_policies(
    probe: &Probe,
    install: &Install,
    shipped: &Shipped<'_>,
) -> Fact<Option<Finding>> {
    let mut missing = Vec::new();
    for (kind, plural) in [
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        (
            "ValidatingAdmissionPolicyBinding",
            "validatingadmissionpolicybindings",
        ),
    ] {
        for name in shipped.names_of(kind) {
            let path = format!("/apis/admissionregistration.k8s.io/v1/{plural}/{name}");
            match probe.path::<IgnoredAny>(&path).await {
                Err(Unknown::Status { code: 404, .. }) => missing.push(format!("{kind}/{name}")),
                other => other.map(drop)?,
            }
        }
    }
    let cause = "An admission policy of the agent is missing, so its token is not confined to \
                 its own Node.";
    let finding = Finding::fault("agent-policy-missing", cause).objects(&missing);
    let help = install.kubectl.plimsoll("install").arg("--help");
    let advice = "install again with the same flags, which the policies follow";
    Ok((!missing.is_empty()).then(|| install.with_restore(finding, advice, help)))
}

fn judge_coverage(install: &Install, daemon_set: &DaemonSet) -> Option<Finding> {
    let status = daemon_set.status.as_ref()?;
    let (wanted, scheduled) = (
        status.desired_number_scheduled,
        status.current_number_scheduled,
    );
    if wanted == 0 {
        let finding = Finding::warning("agent-no-nodes", "The agent's DaemonSet selects no node.");
        return Some(finding.fix(
            "correct its nodeSelector or affinity",
            install.edit("daemonset plimsoll-agent"),
        ));
    }
    // A rolling update leaves nodes without a pod for a moment.
    let severity = match scheduled {
        0 => Severity::Fault,
        _ => Severity::Warning,
    };
    let cause = format!("Only {scheduled} of the agent's {wanted} nodes have a pod of it.");
    (scheduled < wanted).then(|| {
        Finding::new(severity, "agent-pods-not-created", cause).fix(
            "lift the quota or policy that refuses them; Pod Security must allow hostNetwork",
            install.here("events --types=Warning --for=daemonset/plimsoll-agent"),
        )
    })
}

fn judge_pods(install: &Install, pods: &[Pod]) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for pod in pods {
        if let Some(sick) = SickPod::of(pod, AgentOptions::CONTAINER) {
            let node = pod.spec.as_ref().and_then(|it| it.node_name.clone());
            let title = node.unwrap_or_else(|| pod.name_any());
            groups.entry(sick.trouble).or_default().push((title, sick));
        }
    }
    let explain = |group: &Vec<(String, SickPod)>| {
        let (_, example) = group.first()?;
        let finding = explain(install, example).evidence(example.evidence.as_ref());
        Some(finding.objects(group.iter().map(|(title, _)| title)))
    };
    groups.values().filter_map(explain).collect()
}

fn explain(install: &Install, pod: &SickPod) -> Finding {
    let (workload, container) = ("daemonset/plimsoll-agent", AgentOptions::CONTAINER);
    let describe = install.here("describe pod").arg(&pod.name);
    match pod.trouble {
        Trouble::Unschedulable => Finding::fault(
            "agent-unschedulable",
            "A node does not take the agent's pod.",
        )
        .fix("make room on the node, or free the agent's port", describe),
        Trouble::ImagePull => {
            let cause = "The agent's image cannot be pulled.";
            let finding = Finding::fault("agent-image-pull-failed", cause);
            workload::with_image_fix(finding, install, workload, container)
        }
        Trouble::OutOfMemory => {
            let finding = Finding::fault("agent-out-of-memory", "The agent runs out of memory.");
            workload::with_memory_fix(finding, install, workload, container, "agent.resources")
        }
        Trouble::Crashing => Finding::fault("agent-crashing", "The agent keeps exiting.").fix(
            "correct what its log names",
            install.here("logs --tail=50").arg(&pod.name),
        ),
        Trouble::NotReady => Finding::warning("agent-not-ready", "An agent's pod is not ready.")
            .fix("if it is not just starting, read its events", describe),
    }
}

fn judge_metadata(install: &Install, failures: &BTreeMap<&str, &str>) -> Option<Finding> {
    let (_, words) = failures.first_key_value()?;
    let cause = format!(
        "On {}, the agent cannot read the metadata service, and would miss a termination notice.",
        count(failures.len(), "node")
    );
    let finding = Finding::fault("agent-metadata-unreadable", cause)
        .objects(failures.keys())
        .evidence(Some(words));
    Some(finding.fix(
        "let the node reach the service; or correct the agent's cloud or --metadata-url; or keep \
         it off machines that have none, with a nodeSelector",
        install.edit("daemonset plimsoll-agent"),
    ))
}
