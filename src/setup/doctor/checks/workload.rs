//! Does the Deployment exist, and do its pods run?

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{permissions, secret};
use crate::setup::doctor::{
    finding::{Finding, Severity},
    install::{self, Install},
    probe::{Fact, Probe, Unknown},
    server::Server,
};

pub const NAME: &str = "workload";
pub const NEEDS: &[&str] = &[];

const PREREQUISITES: &[&str] = &[permissions::NAME, secret::NAME];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Unschedulable,
    ImagePull,
    OutOfMemory,
    Crashing,
    NotReady,
}

pub struct SickPod {
    pub name: String,
    pub trouble: Trouble,
    pub evidence: Option<String>,
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let server = match install.server() {
        Err(Unknown::NotInstalled) => return Ok(vec![absent(install)]),
        server => server?,
    };
    let labels = server.selector.iter().map(|(k, v)| format!("{k}={v}"));
    let labels = labels.collect::<Vec<_>>().join(",");
    let mut pods: Vec<Pod> = probe.list(&install.namespace, &labels).await?;
    pods.retain(is_current);

    let container = &server.container.name;
    let sick: Vec<_> = (pods.iter().filter_map(|it| SickPod::of(it, container))).collect();
    Ok(judge(install, server, pods.len() - sick.len(), &sick))
}

/// Evicted pods linger, although their replacements run.
pub fn is_current(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
    pod.metadata.deletion_timestamp.is_none() && !matches!(phase, Some("Failed" | "Succeeded"))
}

/// The Deployment has the kubelet keep the end of the log as the termination message.
fn last_words(log: &str) -> Option<String> {
    let lines = || log.lines().map(str::trim).filter(|it| !it.is_empty());
    let error = lines().rfind(|it| it.starts_with("error"));
    error.or_else(|| lines().next_back()).map(str::to_owned)
}

fn absent(install: &Install) -> Finding {
    let cause = format!("There is no Deployment plimsoll in {}.", install.namespace);
    let finding = Finding::fault("not-installed", cause);
    let registered = install.registrations().unwrap_or_default().iter();
    let mut own = registered.filter(|it| it.service == install::NAME);
    if let Some(elsewhere) = own.find(|it| it.namespace != install.namespace) {
        let doctor = install.kubectl.plimsoll("doctor");
        let doctor = doctor.args(["-n", &elsewhere.namespace]);
        return finding.fix("look where the APIServices point", doctor);
    }
    // Not `manifests`, which would take an API from another provider before Plimsoll can answer.
    let command = install.kubectl.plimsoll("install");
    let command = command.args(["--namespace", &install.namespace, "--image"]);
    let finding = install.with_restore(
        finding,
        "set IMAGE to your image of Plimsoll, and install it",
        command.followed_by(r#" "${IMAGE:?}""#),
    );
    let left = install.own_registrations().unwrap_or_default();
    if left.is_empty() {
        return finding;
    }
    let delete = install.kubectl.run("delete apiservice");
    finding.fix(
        "remove the APIServices that it left, which keep namespaces from being deleted",
        delete.args(left.iter().map(|it| &it.name)),
    )
}

fn judge(install: &Install, server: &Server, ready: usize, sick: &[SickPod]) -> Vec<Finding> {
    if server.replicas == 0 {
        let cause = "The Deployment is scaled to zero, so no HPA gets metrics from it.";
        let scale = match &install.release {
            Some(release) => release.set("replicas", 2),
            None => install.here("scale deployment plimsoll --replicas=2"),
        };
        return vec![Finding::fault("scaled-to-zero", cause).fix("scale it up", scale)];
    }
    let severity = match ready {
        0 => Severity::Fault,
        _ => Severity::Warning,
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for pod in sick {
        groups.entry(pod.trouble).or_default().push(pod);
    }
    let explain = |pods: &Vec<&SickPod>| {
        let finding = pods.first()?.explain(install, server, severity);
        Some(finding.objects(pods.iter().map(|it| &it.name)))
    };
    let mut findings: Vec<_> = groups.values().filter_map(explain).collect();
    if server.creation_failure.is_some() || ready + sick.len() == 0 {
        let finding = Finding::new(severity, "pods-not-created", "Pods are not being created.");
        let events = install.here("events --types=Warning");
        let finding = finding.evidence(server.creation_failure.as_ref());
        let finding = finding.fix("lift the quota or policy that refuses them", events);
        findings.push(finding.echo_of(&[permissions::NAME]));
    }
    findings
}

pub fn with_image_fix(
    finding: Finding,
    install: &Install,
    workload: &str,
    container: &str,
) -> Finding {
    if let Some(release) = &install.release {
        // A digest would take the place of the tag.
        let set = (release.upgrade()).args(["--set-string", "image.digest=,image.repository="]);
        return finding.fix(
            "push it, add imagePullSecrets, or set REPOSITORY and TAG to what the nodes can pull",
            set.followed_by(r#""${REPOSITORY:?}",image.tag="${TAG:?}""#),
        );
    }
    let set = (install.here("set image")).args([workload, &format!("{container}=")]);
    finding.fix(
        "push it, add an imagePullSecret, or set IMAGE to one that the nodes can pull",
        set.followed_by(r#""${IMAGE:?}""#),
    )
}

/// `chart_value` is the chart's name for the container's resources.
pub fn with_memory_fix(
    finding: Finding,
    install: &Install,
    workload: &str,
    container: &str,
    chart_value: &str,
) -> Finding {
    if let Some(release) = &install.release {
        let set =
            (release.upgrade()).args(["--set-string", &format!("{chart_value}.limits.memory=")]);
        return finding.fix(
            "set MEMORY to a higher limit, such as 1Gi",
            set.followed_by(r#""${MEMORY:?}""#),
        );
    }
    finding.fix(
        "lift the memory limit, then set it by what they use",
        (install.here("set resources")).args([workload, "--limits=memory=0", "-c", container]),
    )
}

impl SickPod {
    pub fn of(pod: &Pod, container: &str) -> Option<Self> {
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

        let (trouble, evidence) = match (unscheduled, end) {
            (Some(condition), _) => (Trouble::Unschedulable, condition.message.clone()),
            _ if reason.contains("Image") => (Trouble::ImagePull, waiting.message),
            (_, Some(end)) if end.reason.as_deref() == Some("OOMKilled") => {
                (Trouble::OutOfMemory, None)
            }
            (_, Some(end)) => {
                let words = end.message.as_deref().and_then(last_words);
                let code = format!("exit code {}", end.exit_code);
                (Trouble::Crashing, words.or(Some(code)))
            }
            (None, None) => (Trouble::NotReady, waiting.message),
        };
        Some(Self {
            name: pod.name_any(),
            trouble,
            evidence,
        })
    }

    fn explain(&self, install: &Install, server: &Server, severity: Severity) -> Finding {
        let finding = |id, cause: &str| Finding::new(severity, id, cause);
        let (workload, container) = ("deployment/plimsoll", &server.container.name);
        let describe = install.here("describe pod").arg(&self.name);
        let log = install.here("logs --tail=50").arg(&self.name);
        let finding = match self.trouble {
            Trouble::Unschedulable => finding("pod-unschedulable", "No node takes the pods.").fix(
                "make room, or change the selector, tolerations or requests that rule nodes out",
                install.edit("deployment plimsoll"),
            ),
            Trouble::ImagePull => {
                let cause = format!("The image {} cannot be pulled.", server.image());
                with_image_fix(
                    finding("image-pull-failed", &cause),
                    install,
                    workload,
                    container,
                )
            }
            Trouble::OutOfMemory => {
                let finding = finding("pod-out-of-memory", "The pods run out of memory.");
                with_memory_fix(finding, install, workload, container, "resources")
            }
            Trouble::Crashing => finding("pod-crashing", "The server keeps exiting.")
                .fix("correct what its log names", log),
            Trouble::NotReady => finding("pod-not-ready", "The pods are not ready.")
                .fix("if they are not just starting, see what they wait for", log)
                .fix("if there is no log, read their events", describe)
                .echo_of(PREREQUISITES),
        };
        let finding = finding.evidence(self.evidence.as_ref());
        if server.has_earlier_revision && self.trouble != Trouble::NotReady {
            let undo = match &install.release {
                Some(release) => release.rollback(),
                None => install.here("rollout undo deployment plimsoll"),
            };
            return finding.fix("if the last change caused it, go back", undo);
        }
        finding
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{
        super::{ids, object},
        *,
    };

    fn judged(ready: usize, container: &Value) -> Vec<Finding> {
        let pod = object(json!({"status": {"containerStatuses": [container]}}));
        let install = Install::example(&[], &[]);
        let sick = Vec::from_iter(SickPod::of(&pod, ""));
        judge(&install, install.server().unwrap(), ready, &sick)
    }

    #[test]
    fn running_out_of_memory_is_told_from_other_crashes() {
        let after = |reason| {
            let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
            json!({"state": state, "lastState": {"terminated": {"reason": reason}}})
        };
        assert_eq!(ids(&judged(0, &after("OOMKilled"))), ["pod-out-of-memory"]);
        assert_eq!(ids(&judged(0, &after("Error"))), ["pod-crashing"]);
    }

    #[test]
    fn a_sick_pod_beside_a_ready_one_is_a_warning() {
        let container = json!({"state": {"waiting": {"reason": "ImagePullBackOff"}}});
        assert_eq!(judged(0, &container)[0].severity, Severity::Fault);
        assert_eq!(judged(1, &container)[0].severity, Severity::Warning);
    }
}
