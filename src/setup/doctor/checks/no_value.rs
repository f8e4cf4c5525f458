//! The fix for a metric that has no value, be it an HPA's or an `Autoscaler`'s.

use crate::setup::doctor::{finding::Finding, install::Install, shell::Command};

/// Most client libraries list a labelled counter only once it has counted something.
const FIRST_EVENT: &str =
    "send these pods a first request, or have the program export the series from 0";

pub struct Scaler<'a> {
    pub namespace: &'a str,
    /// The label selector of the pods that the metric comes from, if it is known.
    pub pods: Option<&'a str>,
    pub edit: Command,
}

/// The metrics APIs and an `Autoscaler`'s status give the `reason` only in prose.
pub fn explain(finding: Finding, install: &Install, scaler: Scaler<'_>, reason: &str) -> Finding {
    let cause = reason.trim_start_matches("no pod has a value; ");
    let says = |phrases: &[&str]| phrases.iter().any(|it| cause.contains(it));
    let of_pods = |words| {
        let selector = scaler.pods.into_iter().flat_map(|it| ["-l", it]);
        (install.kubectl.run_in(scaler.namespace, words)).args(selector)
    };
    let (targets, pods) = (of_pods("get podtargets"), of_pods("get pods"));
    let finding = finding.evidence(Some(reason));
    if says(&["missing request for"]) {
        finding
            .fix(
                "give that container a request, in the template of these pods",
                pods,
            )
            .fix(
                "use a ContainerResource metric or an AverageValue target",
                scaler.edit,
            )
    } else if says(&[
        "cannot scrape it",
        "cannot be scraped",
        "scrape settings are wrong",
        "no annotation",
    ]) {
        finding.fix(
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
        finding.fix(
            "if the pods are not just starting, see why they are not Ready",
            pods,
        )
    } else if says(&["external.metrics.k8s.io"]) {
        finding
            .fix(
                "install or repair the provider of External metrics",
                (install.kubectl).run("get apiservice v1beta1.external.metrics.k8s.io"),
            )
            .fix("correct the metric", scaler.edit)
    } else if says(&["the name is right"]) {
        finding
            .fix(FIRST_EVENT, pods)
            .fix("if it has a selector, check that", scaler.edit)
    } else if says(&["no such series"]) {
        finding
            .fix(
                "get one of its pods by name here, to list the metrics that it has",
                targets,
            )
            .fix("if the name is misspelt, correct the metric", scaler.edit)
            .fix(format!("if the name is right, {FIRST_EVENT}"), pods)
    } else if says(&["no such", "metric's selector"]) {
        finding.fix("correct the metric", scaler.edit)
    } else {
        finding
            .fix(
                "see where its pods are scraped; get one by name to scrape it now",
                targets,
            )
            .fix("choose another metric", scaler.edit)
    }
}
