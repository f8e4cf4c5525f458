//! Checks that the Deployment exists and that its pods are Ready.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::{permissions, secret};
use crate::setup::doctor::{
    finding::{Finding, Severity},
    install::{self, InstallInfo},
    reader::{CheckError, CheckResult, ClusterReader},
    server::ServerDeployment,
};

pub const NAME: &str = "workload";
pub const DEPENDS_ON: &[&str] = &[];

const PREREQUISITES: &[&str] = &[permissions::NAME, secret::NAME];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodProblem {
    Unschedulable,
    ImagePull,
    /// The node lacks the image, and the pull policy is `Never`.
    ImageNeverPull,
    OutOfMemory,
    Crashing,
    NotReady,
}

pub struct UnreadyPod {
    pub name: String,
    pub problem: PodProblem,
    pub evidence: Option<String>,
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let server = match install.server() {
        Err(CheckError::NotInstalled) => return Ok(vec![not_installed_finding(install)]),
        server => server?,
    };
    let labels = server.selector.iter().map(|(k, v)| format!("{k}={v}"));
    let labels = labels.collect::<Vec<_>>().join(",");
    let mut pods: Vec<Pod> = reader.list(&install.namespace, &labels).await?;
    pods.retain(is_active_pod);

    let container = &server.container.name;
    let unready: Vec<_> = (pods
        .iter()
        .filter_map(|it| UnreadyPod::from_pod(it, container)))
    .collect();
    Ok(diagnose_deployment(
        install,
        server,
        pods.len() - unready.len(),
        &unready,
    ))
}

/// Evicted pods linger, although their replacements run.
pub fn is_active_pod(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
    pod.metadata.deletion_timestamp.is_none() && !matches!(phase, Some("Failed" | "Succeeded"))
}

/// `log` is the termination message, which the Deployment has the kubelet take from the log.
fn last_error_line(log: &str) -> Option<String> {
    let lines = || log.lines().map(str::trim).filter(|it| !it.is_empty());
    let error = lines().rfind(|it| it.starts_with("error"));
    error.or_else(|| lines().next_back()).map(str::to_owned)
}

fn not_installed_finding(install: &InstallInfo) -> Finding {
    let cause = format!("There is no Deployment plimsoll in {}.", install.namespace);
    let finding = Finding::fault("not-installed", cause);
    let registered = install.api_services().unwrap_or_default().iter();
    let mut own = registered.filter(|it| it.service == install::APP_NAME);
    if let Some(elsewhere) = own.find(|it| it.namespace != install.namespace) {
        let doctor = install.kubectl.plimsoll_command("doctor");
        let doctor = doctor.args(["-n", &elsewhere.namespace]);
        return finding.with_fix("check the namespace that the APIServices point at", doctor);
    }
    // Suggest `install`: `manifests` would take an API from its provider before Plimsoll is up.
    let command = install.kubectl.plimsoll_command("install");
    let command = command.args(["--namespace", &install.namespace, "--image"]);
    let finding = install.with_restore_fix(
        finding,
        "set IMAGE to your image of Plimsoll, and install it",
        command.append_unquoted(r#" "${IMAGE:?}""#),
    );
    let left = install.own_api_services().unwrap_or_default();
    if left.is_empty() {
        return finding;
    }
    let delete = install.kubectl.command("delete apiservice");
    finding.with_fix(
        "remove the APIServices that it left, which keep namespaces from being deleted",
        delete.args(left.iter().map(|it| &it.name)),
    )
}

fn diagnose_deployment(
    install: &InstallInfo,
    server: &ServerDeployment,
    ready: usize,
    unready: &[UnreadyPod],
) -> Vec<Finding> {
    if server.replicas == 0 {
        let cause = "The Deployment is scaled to zero, so no HPA gets metrics from it.";
        let scale = match &install.release {
            Some(release) => release.set_value("replicas", 2),
            None => install.kubectl_in_ns("scale deployment plimsoll --replicas=2"),
        };
        return vec![Finding::fault("scaled-to-zero", cause).with_fix("scale it up", scale)];
    }
    let severity = match ready {
        0 => Severity::Fault,
        _ => Severity::Warning,
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for pod in unready {
        groups.entry(pod.problem).or_default().push(pod);
    }
    let explain = |pods: &Vec<&UnreadyPod>| {
        let finding = pods.first()?.to_finding(install, server, severity);
        Some(finding.with_objects(pods.iter().map(|it| &it.name)))
    };
    let mut findings: Vec<_> = groups.values().filter_map(explain).collect();
    if server.creation_failure.is_some() || ready + unready.len() == 0 {
        let finding = Finding::new(severity, "pods-not-created", "Pods are not being created.");
        let events = install.kubectl_in_ns("events --types=Warning");
        let finding = finding.with_evidence(server.creation_failure.as_ref());
        let finding = finding.with_fix("lift the quota or policy that refuses them", events);
        findings.push(finding.inhibited_by(&[permissions::NAME]));
    }
    findings
}

pub fn with_image_fix(
    finding: Finding,
    install: &InstallInfo,
    workload: &str,
    container: &str,
) -> Finding {
    if let Some(release) = &install.release {
        return finding.with_fix(
            "push it, add imagePullSecrets, or set REPOSITORY and TAG to what the nodes can pull",
            release.set_image(),
        );
    }
    let set = (install.kubectl_in_ns("set image")).args([workload, &format!("{container}=")]);
    finding.with_fix(
        "push it, add an imagePullSecret, or set IMAGE to one that the nodes can pull",
        set.append_unquoted(r#""${IMAGE:?}""#),
    )
}

pub fn with_pull_policy_fix(
    finding: Finding,
    install: &InstallInfo,
    workload: &str,
    container: &str,
) -> Finding {
    if let Some(release) = &install.release {
        return finding.with_fix(
            "load it on the nodes, or set REPOSITORY and TAG to an image in your registry",
            release.set_image().args(["--set", "image.pullPolicy="]),
        );
    }
    let until_image = format!(
        r#"{{"spec":{{"template":{{"spec":{{"containers":[{{"name":{},"imagePullPolicy":"IfNotPresent","image":""#,
        json!(container)
    );
    let patch = (install.kubectl_in_ns("patch")).args([workload, "-p", &until_image]);
    finding.with_fix(
        "load it on the nodes, or set IMAGE to an image in your registry",
        patch.append_unquoted(r#""${IMAGE:?}"'"}]}}}}'"#),
    )
}

/// `chart_value` is the chart's name for the container's resources.
pub fn with_memory_fix(
    finding: Finding,
    install: &InstallInfo,
    workload: &str,
    container: &str,
    chart_value: &str,
) -> Finding {
    if let Some(release) = &install.release {
        let set =
            (release.upgrade()).args(["--set-string", &format!("{chart_value}.limits.memory=")]);
        return finding.with_fix(
            "set MEMORY to a higher limit, such as 1Gi",
            set.append_unquoted(r#""${MEMORY:?}""#),
        );
    }
    finding.with_fix(
        "remove the memory limit, then set a new one from the pods' actual usage",
        (install.kubectl_in_ns("set resources")).args([
            workload,
            "--limits=memory=0",
            "-c",
            container,
        ]),
    )
}

impl UnreadyPod {
    pub fn from_pod(pod: &Pod, container: &str) -> Option<Self> {
        let status = pod.status.clone().unwrap_or_default();
        let condition = |name| {
            status
                .conditions
                .iter()
                .flatten()
                .find(|it| it.type_ == name)
        };
        if condition("Ready").is_some_and(|it| it.status == "True") {
            return None;
        }
        let unscheduled = condition("PodScheduled").filter(|it| it.status == "False");
        let mut containers = status.container_statuses.iter().flatten();
        let container = containers.find(|it| it.name == container).cloned();
        let container = container.unwrap_or_default();
        let state = container.state.unwrap_or_default();
        let waiting = state.waiting.unwrap_or_default();
        let reason = waiting.reason.unwrap_or_default();
        let earlier_end = container.last_state.and_then(|it| it.terminated);
        let end = (state.terminated).or(earlier_end.filter(|_| reason == "CrashLoopBackOff"));

        let (problem, evidence) = match (unscheduled, end) {
            (Some(condition), _) => (PodProblem::Unschedulable, condition.message.clone()),
            _ if reason == "ErrImageNeverPull" => (PodProblem::ImageNeverPull, waiting.message),
            _ if reason.contains("Image") => (PodProblem::ImagePull, waiting.message),
            (_, Some(end)) if end.reason.as_deref() == Some("OOMKilled") => {
                (PodProblem::OutOfMemory, None)
            }
            (_, Some(end)) => {
                let words = end.message.as_deref().and_then(last_error_line);
                let code = format!("exit code {}", end.exit_code);
                (PodProblem::Crashing, words.or(Some(code)))
            }
            (None, None) => (PodProblem::NotReady, waiting.message),
        };
        Some(Self {
            name: pod.name_any(),
            problem,
            evidence,
        })
    }

    fn to_finding(
        &self,
        install: &InstallInfo,
        server: &ServerDeployment,
        severity: Severity,
    ) -> Finding {
        let finding = |id, cause: &str| Finding::new(severity, id, cause);
        let (workload, container) = ("deployment/plimsoll", &server.container.name);
        let describe = install.kubectl_in_ns("describe pod").arg(&self.name);
        let log = install.kubectl_in_ns("logs --tail=50").arg(&self.name);
        let finding = match self.problem {
            PodProblem::Unschedulable => finding("pod-unschedulable", "Plimsoll's pods are unschedulable.").with_fix(
                "free capacity on a node, or change the selector, tolerations or requests that rule nodes out",
                install.edit_command("deployment plimsoll"),
            ),
            PodProblem::ImagePull => {
                let cause = format!("The image {} cannot be pulled.", server.image());
                with_image_fix(
                    finding("image-pull-failed", &cause),
                    install,
                    workload,
                    container,
                )
            }
            PodProblem::ImageNeverPull => {
                let cause = format!(
                    "The image {} is not on the node, and its pull policy is Never.",
                    server.image()
                );
                let finding = finding("image-pull-failed", &cause);
                with_pull_policy_fix(finding, install, workload, container)
            }
            PodProblem::OutOfMemory => {
                let finding = finding("pod-out-of-memory", "The pods run out of memory.");
                with_memory_fix(finding, install, workload, container, "resources")
            }
            PodProblem::Crashing => finding("pod-crashing", "The server keeps exiting.")
                .with_fix("correct what its log names", log),
            PodProblem::NotReady => finding("pod-not-ready", "The pods are not ready.")
                .with_fix("if they are not just starting, see what they wait for", log)
                .with_fix("if there is no log, read their events", describe)
                .inhibited_by(PREREQUISITES),
        };
        let finding = finding.with_evidence(self.evidence.as_ref());
        if server.has_earlier_revision && self.problem != PodProblem::NotReady {
            let undo = match &install.release {
                Some(release) => release.rollback(),
                None => install.kubectl_in_ns("rollout undo deployment plimsoll"),
            };
            return finding.with_fix("if the last change caused it, roll back", undo);
        }
        finding
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::setup::doctor::checks::{finding_ids, from_json};

    fn findings_for(ready: usize, container: &Value) -> Vec<Finding> {
        let pod = from_json(json!({"status": {"containerStatuses": [container]}}));
        let install = InstallInfo::example(&[], &[]);
        let unready = Vec::from_iter(UnreadyPod::from_pod(&pod, ""));
        diagnose_deployment(&install, install.server().unwrap(), ready, &unready)
    }

    #[test]
    fn running_out_of_memory_is_told_from_other_crashes() {
        let after = |reason| {
            let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
            json!({"state": state, "lastState": {"terminated": {"reason": reason}}})
        };
        assert_eq!(
            finding_ids(&findings_for(0, &after("OOMKilled"))),
            ["pod-out-of-memory"]
        );
        assert_eq!(
            finding_ids(&findings_for(0, &after("Error"))),
            ["pod-crashing"]
        );
    }

    #[test]
    fn an_unready_pod_beside_a_ready_one_is_a_warning() {
        let container = json!({"state": {"waiting": {"reason": "ImagePullBackOff"}}});
        assert_eq!(findings_for(0, &container)[0].severity, Severity::Fault);
        assert_eq!(findings_for(1, &container)[0].severity, Severity::Warning);
    }
}
