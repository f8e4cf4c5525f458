//! Does something else serve `metrics.k8s.io`, or stand ready to take it back?

use k8s_openapi::api::apps::v1::Deployment;
use kube::{ResourceExt, api::ListParams};

use super::{registration, workload};
use crate::setup::{
    doctor::{
        finding::Finding,
        install::{self, Install, METRICS_GROUP, Registration},
        probe::{Fact, Probe},
        shell::Command,
        shipped::chosen_apis,
    },
    manifests::{Api, Apis},
};

pub const NAME: &str = "providers";
pub const NEEDS: &[&str] = &[];

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let metrics = install.registrations()?.iter();
    let (own, others): (Vec<_>, Vec<_>) = metrics
        .filter(|it| it.group == METRICS_GROUP)
        .partition(|it| it.service == install::NAME);
    if !others.is_empty() {
        return Ok(Vec::from_iter(judge_other(install, &own, &others)));
    }
    if own.is_empty() {
        return Ok(vec![nobody(install)]);
    }
    // Its own manifests set the first label, and its Helm chart the second.
    let mut rivals = Vec::new();
    for label in ["k8s-app", "app.kubernetes.io/name"] {
        let labelled = ListParams::default().labels(&format!("{label}=metrics-server"));
        rivals.extend(probe.list_everywhere::<Deployment>(&labelled).await?);
    }
    rivals.sort_by_key(ResourceExt::uid);
    rivals.dedup_by_key(|it| it.uid());
    Ok((rivals.iter().filter_map(|it| judge_rival(install, it))).collect())
}

fn nobody(install: &Install) -> Finding {
    let cause = format!("Nothing serves {METRICS_GROUP}, so kubectl top and HPAs get no usage.");
    let finding = Finding::warning("no-provider", cause);
    let finding = finding.fix(
        "give it to Plimsoll; add your other install flags",
        take_over(install, Api::Metrics),
    );
    finding.echo_of(&[workload::NAME, registration::NAME])
}

/// Another provider that has the whole group, and works, is the user's choice.
fn judge_other(
    install: &Install,
    own: &[&Registration],
    others: &[&Registration],
) -> Option<Finding> {
    let broken = others.iter().find(|it| it.unavailable.is_some());
    let other = broken.or(others.first())?;
    let provider = format!("{}/{}", other.namespace, other.service);
    let finding = if broken.is_some() {
        let cause = format!("{provider} serves {METRICS_GROUP}, and is unavailable.");
        let describe = install.kubectl.run_in(&other.namespace, "describe service");
        Finding::fault("other-provider-down", cause)
            .evidence(other.unavailable.as_ref())
            .fix("repair it", describe.arg(&other.service))
    } else if own.is_empty() {
        return None;
    } else {
        let cause = format!("{provider} and Plimsoll each serve a version of {METRICS_GROUP}.");
        let delete = install.kubectl.run("delete apiservice");
        Finding::fault("providers-split", cause).fix(
            "leave the group to the other, and leave metrics out of --apis from now on",
            delete.args(own.iter().map(|it| &it.name)),
        )
    };
    let finding = finding.objects(others.iter().map(|it| &it.name));
    Some(finding.fix(
        "give the whole group to Plimsoll; add your other install flags",
        take_over(install, Api::Metrics),
    ))
}

/// Adds `api` to those that Plimsoll serves, whoever has it now.
pub fn take_over(install: &Install, api: Api) -> Command {
    // No others, which would be taken from their providers too.
    let apis = chosen_apis(install).map(|it| it.into_iter().chain([api]).collect::<Apis>());
    if let Some(release) = &install.release {
        let apis = apis.unwrap_or_default().to_string();
        let set = release.set("apis", apis.split(',').collect::<Vec<_>>());
        return set.arg("--take-ownership");
    }
    let command = install.kubectl.plimsoll("install");
    let command = command.args(["--take-over", "--namespace", &install.namespace, "--image"]);
    let Ok(server) = install.server() else {
        return command.followed_by(r#" "${IMAGE:?}""#);
    };
    (command.arg(server.image())).args(apis.map(|it| format!("--apis={it}")))
}

fn judge_rival(install: &Install, rival: &Deployment) -> Option<Finding> {
    if rival.spec.as_ref()?.replicas == Some(0) {
        return None;
    }
    let (namespace, name) = (rival.namespace()?, rival.name_any());
    let cause = format!(
        "{namespace}/{name} still runs unused; applying its manifests would take the API back."
    );
    let stop = install.kubectl.stop_deployment(&namespace, &name);
    Some(Finding::warning("second-provider", cause).fix(
        "stop it, and whatever applies it; start it again before you uninstall Plimsoll",
        stop,
    ))
}

#[cfg(test)]
mod tests {
    use super::{super::ids, *};

    #[test]
    fn a_take_over_adds_only_the_metrics_api() {
        let registered = [
            (install::DIAGNOSTICS, "plimsoll"),
            ("v1beta1.metrics.k8s.io", "other"),
        ];
        let command = String::from(take_over(&Install::example(&[], &registered), Api::Metrics));
        assert!(
            command.ends_with(" --apis=metrics,diagnostics"),
            "{command}"
        );
    }

    #[test]
    fn another_provider_is_a_fault_only_if_it_is_down_or_shares_the_group() {
        let install = Install::example(&[], &[("v1.a", "plimsoll"), ("v1beta1.a", "other")]);
        let [own, other] = install.registrations().unwrap() else {
            unreachable!()
        };
        let down = Registration {
            unavailable: Some("no endpoints".into()),
            ..other.clone()
        };
        let judged = |own: &[_], other| ids(&judge_other(&install, own, &[other]));
        assert!(judged(&[], other).is_empty());
        assert_eq!(judged(&[own], other), ["providers-split"]);
        assert_eq!(judged(&[], &down), ["other-provider-down"]);
    }
}
