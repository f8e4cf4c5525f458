//! Suggests fixes for a metric of an HPA or an `Autoscaler` that has no value.

use crate::setup::doctor::{finding::Finding, install::InstallInfo, shell::ShellCommand};

/// Most client libraries list a labelled counter only once it has counted something.
const FIRST_REQUEST_ADVICE: &str =
    "send these pods a first request, or have the program export the series from 0";

pub struct AffectedScaler<'a> {
    pub namespace: &'a str,
    pub pod_selector: Option<&'a str>,
    pub edit_command: ShellCommand,
}

/// Matches on the text of `reason`, which is all that the metrics APIs and the status provide.
pub fn add_fixes(
    finding: Finding,
    install: &InstallInfo,
    scaler: AffectedScaler<'_>,
    reason: &str,
) -> Finding {
    let cause = reason.trim_start_matches("no pod has a value; ");
    let says = |phrases: &[&str]| phrases.iter().any(|it| cause.contains(it));
    let of_pods = |words| {
        let selector = scaler.pod_selector.into_iter().flat_map(|it| ["-l", it]);
        (install.kubectl.command_in(scaler.namespace, words)).args(selector)
    };
    let (targets, pods) = (of_pods("get podtargets"), of_pods("get pods"));
    let finding = finding.with_evidence(Some(reason));
    if says(&["missing request for"]) {
        finding
            .with_fix(
                "give that container a request, in the template of these pods",
                pods,
            )
            .with_fix(
                "use a ContainerResource metric or an AverageValue target",
                scaler.edit_command,
            )
    } else if says(&[
        "cannot scrape it",
        "cannot be scraped",
        "scrape settings are wrong",
        "no annotation",
    ]) {
        finding.with_fix(
            "correct the port, path or scheme in the prometheus.io annotations or the monitor, \
             or let Plimsoll reach the pods there",
            targets,
        )
    } else if says(&[
        "not running",
        "no pod",
        "no Ready pod",
        "matches no",
        "warming up",
    ]) {
        finding.with_fix(
            "if the pods are not just starting, see why they are not Ready",
            pods,
        )
    } else if says(&["external.metrics.k8s.io"]) {
        finding
            .with_fix(
                "install or repair the provider of External metrics",
                (install.kubectl).command("get apiservice v1beta1.external.metrics.k8s.io"),
            )
            .with_fix("correct the metric", scaler.edit_command)
    } else if says(&["the name is right"]) {
        finding
            .with_fix(FIRST_REQUEST_ADVICE, pods)
            .with_fix("if it has a selector, check that", scaler.edit_command)
    } else if says(&["no such series"]) {
        finding
            .with_fix(
                "get one of its pods by name here, to list the metrics that it has",
                targets,
            )
            .with_fix(
                "if the name is misspelt, correct the metric",
                scaler.edit_command,
            )
            .with_fix(
                format!("if the name is right, {FIRST_REQUEST_ADVICE}"),
                pods,
            )
    } else if says(&["no such", "metric's selector"]) {
        finding.with_fix("correct the metric", scaler.edit_command)
    } else {
        finding
            .with_fix(
                "see where its pods are scraped; get one by name to scrape it now",
                targets,
            )
            .with_fix("choose another metric", scaler.edit_command)
    }
}
