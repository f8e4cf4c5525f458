//! Keeps an upgrade from silently losing a setting. Replicas that can reach no kubelet still get
//! ready, so one forgotten flag would replace working ones and stop every HPA.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::PodSpec};
use kube::{Api, Client, api::DynamicObject};

use super::{NAME, progress::Attempt};
use crate::{
    model::Text,
    setup::manifests::{Options, flag_name, kind},
};

/// What becomes of the running install's settings that the flags do not repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldSettings {
    Protect,
    Drop,
}

pub async fn ensure_safe(
    client: &Client,
    options: &Options,
    workload: &[DynamicObject],
    old_settings: OldSettings,
) -> Result<()> {
    let deployments = Api::<Deployment>::namespaced(client.clone(), options.namespace.as_str());
    let live = deployments.get_opt(NAME).await;
    match live.or_cannot("look for an earlier install")? {
        Some(live) => judge(&pod(live), &wanted_pod(workload)?, options, old_settings),
        None => Ok(()),
    }
}

fn wanted_pod(workload: &[DynamicObject]) -> Result<PodSpec> {
    let is_server =
        |it: &&DynamicObject| kind(it) == "Deployment" && it.metadata.name.as_deref() == Some(NAME);
    match workload.iter().find(is_server) {
        Some(deployment) => Ok(pod(deployment.clone().try_parse()?)),
        None => bail!("the manifests have no Deployment {NAME}"),
    }
}

fn pod(deployment: Deployment) -> PodSpec {
    let template = deployment.spec.map(|it| it.template);
    template.and_then(|it| it.spec).unwrap_or_default()
}

fn flags(pod: &PodSpec) -> impl Iterator<Item = &String> {
    let servers = pod.containers.iter().filter(|it| it.name == NAME);
    let arguments = servers.flat_map(|it| it.args.iter().flatten());
    arguments.filter(|it| it.starts_with('-'))
}

fn judge(
    live: &PodSpec,
    wanted: &PodSpec,
    options: &Options,
    old_settings: OldSettings,
) -> Result<()> {
    // Whatever issued that certificate would go on writing its own CA into `caBundle`.
    ensure!(
        flags(live).all(|it| flag_name(it) != "--tls-cert-file"),
        "this Plimsoll serves a certificate from another issuer, which `install` would replace; upgrade it the way it was installed"
    );
    let is_lost = |flag: &&String| !options.decides(flag) && flags(wanted).all(|it| it != *flag);
    let mut lost: Vec<_> = (flags(live).filter(is_lost))
        .map(|it| match &*flag_name(it) {
            "--controllers" => it.clone(),
            _ => format!("--arg={it}"),
        })
        .collect();
    if live.host_network == Some(true) && !options.host_network {
        lost.push("--host-network".into());
    }
    permit(&lost, old_settings)
}

/// `lost` are the flags that would keep what an upgrade drops.
pub(super) fn permit(lost: &[String], old_settings: OldSettings) -> Result<()> {
    ensure!(
        lost.is_empty() || old_settings == OldSettings::Drop,
        "the running install has {}; repeat what it needs, or pass --reset to drop the rest",
        Text::new(lost.join(" "))
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::manifests::render;

    fn options(flags: &[&str]) -> Options {
        let arguments = flags.iter().filter(|it| **it != "host");
        Options {
            controllers: "*".parse().unwrap(),
            arguments: arguments.map(|it| it.parse().unwrap()).collect(),
            host_network: flags.contains(&"host"),
            ..Options::new("a".parse().unwrap())
        }
    }

    fn rendered(flags: &[&str]) -> PodSpec {
        wanted_pod(&render(&options(flags)).unwrap()).unwrap()
    }

    #[test]
    fn a_setting_may_change_but_not_vanish() {
        let insecure = "--kubelet-insecure-tls";
        for (before, after, lost) in [
            (&[][..], &["host", insecure][..], None),
            (&["--node_selector=a"], &["--node-selector=b"], None),
            (&["--secure-port=1"], &["--secure-port=2"], None),
            (&[insecure], &[], Some("--arg=--kubelet-insecure-tls;")),
            (&["--metric-resolution=2s"], &[], Some("=2s;")),
            (&["--secure-port=1"], &[], Some("--arg=--secure-port=1;")),
            (&["host"], &[], Some("has --host-network;")),
        ] {
            let verdict = |old| judge(&rendered(before), &rendered(after), &options(after), old);
            verdict(OldSettings::Drop).unwrap();
            let outcome = verdict(OldSettings::Protect);
            match lost {
                Some(lost) => assert!(outcome.unwrap_err().to_string().contains(lost), "{lost}"),
                None => outcome.unwrap(),
            }
        }
    }

    #[test]
    fn controllers_change_only_when_they_are_named() {
        let with = |controllers| Options {
            controllers,
            ..options(&[])
        };
        let pod = |options: &Options| wanted_pod(&render(options).unwrap()).unwrap();
        let live = pod(&with("*,quota".parse().unwrap()));
        let upgrade = |options| judge(&live, &pod(&options), &options, OldSettings::Protect);
        upgrade(with("*".parse().unwrap())).unwrap();
        let refusal = upgrade(with(<_>::default())).unwrap_err().to_string();
        assert!(refusal.contains("has --controllers=*,quota;"), "{refusal}");
    }

    #[test]
    fn another_issuers_certificate_is_not_replaced() {
        let mut live = rendered(&[]);
        live.containers[0].args = Some(vec!["--tls-cert-file=/tls/tls.crt".into()]);
        assert!(judge(&live, &rendered(&[]), &options(&[]), OldSettings::Drop).is_err());
    }
}
