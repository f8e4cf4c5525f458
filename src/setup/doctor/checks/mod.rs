//! The checks. Each is a module with a `NAME`, the earlier checks that it `NEEDS` for its facts,
//! and a `check` that gathers those facts and hands them to a pure `judge`.

mod affinity;
mod agent;
mod aggregation;
mod apis;
mod autoscalers;
mod certificate;
mod clocks;
mod controllers;
mod drain;
mod hpas;
mod leader;
mod no_value;
mod node_groups;
mod nodes;
mod permissions;
mod proportional;
mod providers;
mod quota;
mod registration;
mod requests;
mod secret;
mod service;
mod workload;

use futures::{FutureExt, future::join_all};

use super::{install::Install, probe::Probe, report::Outcome};
use crate::model::Controller;

/// Runs all checks at once. They are listed with causes before their effects, and each check of a
/// part that can be off with whether it is.
pub async fn run(probe: &Probe, install: &Install) -> Vec<Outcome> {
    macro_rules! start {
        ($($module:ident $(: $activity:expr)?),+ $(,)?) => {[$(
            $module::check(probe, install)
                .map(|findings| Outcome {
                    check: $module::NAME,
                    needs: $module::NEEDS,
                    activity: None $(.or($activity.ok()))?,
                    findings,
                })
                .boxed_local()
        ),+]};
    }
    let checks = start![
        aggregation,
        permissions,
        secret,
        workload,
        service,
        registration,
        certificate,
        requests,
        providers,
        nodes,
        clocks,
        hpas,
        leader: leader::activity(install),
        controllers,
        autoscalers: install.activity(Controller::Autoscaler),
        proportional: install.activity(Controller::Proportional),
        quota: install.activity(Controller::Quota),
        drain: install.activity(Controller::Drain),
        affinity: install.activity(Controller::Affinity),
        node_groups: install.activity(Controller::Nodes),
        apis,
        agent: agent::activity(install),
    ];
    join_all(checks).await
}

#[cfg(test)]
pub fn object<K: serde::de::DeserializeOwned>(json: serde_json::Value) -> K {
    serde_json::from_value(json).unwrap()
}

#[cfg(test)]
fn ids<'a>(findings: impl IntoIterator<Item = &'a super::finding::Finding>) -> Vec<&'static str> {
    findings.into_iter().map(|it| it.id).collect()
}
