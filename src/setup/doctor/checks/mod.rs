//! The checks. Each is a module with a `NAME`, the earlier checks that it `NEEDS` for its facts,
//! and a `check` that gathers those facts and hands them to a pure `judge`.

mod aggregation;
mod certificate;
mod clocks;
mod controllers;
mod hpas;
mod leader;
mod node_groups;
mod nodes;
mod permissions;
mod providers;
mod quota;
mod registration;
mod requests;
mod secret;
mod service;
mod workload;

use futures::{FutureExt, future::join_all};

use super::{install::Install, probe::Probe, report::Outcome};

/// Runs all checks at once. They are listed with causes before their effects.
pub async fn run(probe: &Probe, install: &Install) -> Vec<Outcome> {
    macro_rules! start {
        ($($module:ident),+ $(,)?) => {[$(
            $module::check(probe, install)
                .map(|findings| Outcome { check: $module::NAME, needs: $module::NEEDS, findings })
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
        leader,
        controllers,
        quota,
        node_groups,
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
