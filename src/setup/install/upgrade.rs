//! Keeps an upgrade from silently losing a setting. Replicas that can reach no kubelet still get
//! ready, so one forgotten flag would replace working ones and stop every HPA.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::PodSpec, rbac::v1::ClusterRole};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams},
};

use super::{NAME, progress::Attempt};
use crate::{
    model::Text,
    setup::manifests::{
        self, Apis, Namespace, Options, ProportionalOptions, SELECTOR, flag_name, kind,
    },
};

/// What becomes of the running install's settings that the flags do not repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldSettings {
    Protect,
    Drop,
}

/// The install that is to be upgraded.
struct Running {
    pod: PodSpec,
    apis: Apis,
}

impl Running {
    /// The roles show `--apis` where the APIServices do not: an interrupted install has yet to
    /// register those, and another provider's removal may delete one.
    fn new(pod: PodSpec, cluster_roles: &[String]) -> Self {
        let all = manifests::Api::ALL.into_iter();
        Self {
            pod,
            apis: all
                .filter(|it| cluster_roles.contains(&it.role()))
                .collect(),
        }
    }
}

pub async fn ensure_safe(
    client: &Client,
    options: &Options,
    workload: &[DynamicObject],
    old_settings: OldSettings,
) -> Result<()> {
    let deployments = Api::<Deployment>::namespaced(client.clone(), options.namespace.as_str());
    let live = deployments.get_opt(NAME).await;
    let Some(live) = live.or_cannot("look for an earlier install")? else {
        return Ok(());
    };
    let (roles, own) = (
        Api::<ClusterRole>::all(client.clone()),
        ListParams::default().labels(SELECTOR),
    );
    let roles = roles
        .list_metadata(&own)
        .await
        .or_cannot("read the earlier install's roles")?;
    let roles: Vec<_> = roles.iter().map(ResourceExt::name_any).collect();
    let running = Running::new(pod(live), &roles);
    judge(&running, &wanted_pod(workload)?, options, old_settings)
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
    running: &Running,
    wanted: &PodSpec,
    options: &Options,
    old_settings: OldSettings,
) -> Result<()> {
    let live = &running.pod;
    // Whatever issued that certificate would go on writing its own CA into `caBundle`.
    ensure!(
        flags(live).all(|it| flag_name(it) != "--tls-cert-file"),
        "this Plimsoll serves a certificate from another issuer, which `install` would replace; upgrade it the way it was installed"
    );
    let is_lost = |flag: &&String| !options.decides(flag) && flags(wanted).all(|it| it != *flag);
    let mut lost = as_install_takes(flags(live).filter(is_lost), live, &options.namespace);
    if options.apis.overrule(&running.apis) {
        lost.push(format!("--apis={}", running.apis));
    }
    if live.host_network == Some(true) && !options.host_network {
        lost.push("--host-network".into());
    }
    permit(&lost, old_settings)
}

/// The flags of `install` that give the server these `lost` ones of `live`'s.
fn as_install_takes<'a>(
    lost: impl Iterator<Item = &'a String>,
    live: &PodSpec,
    namespace: &Namespace,
) -> Vec<String> {
    // Targets in another namespace can only have come through `--arg`.
    let home = format!("--namespace={namespace}");
    let scales_at_home =
        flags(live).any(|it| *it == home) && flags(live).any(|it| flag_name(it) == "--target");
    let spell = |flag: &String| match ProportionalOptions::install_flag(flag) {
        Some(own) if scales_at_home => Some(own),
        // `--proportional-target` implies it.
        None if scales_at_home && *flag == home => None,
        _ if flag_name(flag) == "--controllers" => Some(flag.clone()),
        _ => Some(format!("--arg={flag}")),
    };
    lost.filter_map(spell).collect()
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

    fn pod_of(options: &Options) -> PodSpec {
        wanted_pod(&render(options).unwrap()).unwrap()
    }

    fn running(options: &Options) -> Running {
        let objects = render(options).unwrap();
        let roles = objects.iter().filter(|it| kind(it) == "ClusterRole");
        let roles: Vec<_> = roles.map(ResourceExt::name_any).collect();
        Running::new(pod_of(options), &roles)
    }

    /// What the upgrade is refused for, unless `--reset` is given.
    fn lost(before: &Options, after: &Options) -> Option<String> {
        let verdict = |old| judge(&running(before), &pod_of(after), after, old);
        verdict(OldSettings::Drop).unwrap();
        let refusal = verdict(OldSettings::Protect).err()?.to_string();
        let (_, rest) = refusal.split_once(" has ").unwrap();
        let (flags, _) = rest.split_once(';').unwrap();
        Some(flags.to_owned())
    }

    #[test]
    fn a_setting_may_change_but_not_vanish() {
        let insecure = "--kubelet-insecure-tls";
        for (before, after, expected) in [
            (&[][..], &["host", insecure][..], None),
            (&["--node_selector=a"], &["--node-selector=b"], None),
            (&["--secure-port=1"], &["--secure-port=2"], None),
            (&[insecure], &[], Some("--arg=--kubelet-insecure-tls")),
            (
                &["--metric-resolution=2s"],
                &[],
                Some("--arg=--metric-resolution=2s"),
            ),
            (&["--secure-port=1"], &[], Some("--arg=--secure-port=1")),
            (
                &["--namespace=b", "--target=deployment/x"],
                &[],
                Some("--arg=--namespace=b --arg=--target=deployment/x"),
            ),
            (&["host"], &[], Some("--host-network")),
        ] {
            assert_eq!(lost(&options(before), &options(after)).as_deref(), expected);
        }
    }

    #[test]
    fn controllers_change_only_when_they_are_named() {
        let with = |controllers| Options {
            controllers,
            ..options(&[])
        };
        let before = with("*,quota".parse().unwrap());
        assert_eq!(lost(&before, &with("*".parse().unwrap())), None);
        assert_eq!(
            lost(&before, &with(<_>::default())).unwrap(),
            "--controllers=*,quota"
        );
    }

    #[test]
    fn apis_change_only_when_they_are_named() {
        let with = |apis: Option<&str>| Options {
            apis: apis.map(|it| it.parse().unwrap()).unwrap_or_default(),
            ..options(&[])
        };
        for (before, after, expected) in [
            (None, None, None),
            (None, Some("none"), None),
            (Some("metrics"), Some("all"), None),
            (Some("metrics,quota"), None, Some("--apis=metrics,quota")),
            (Some("none"), None, Some("--apis=none")),
        ] {
            assert_eq!(lost(&with(before), &with(after)).as_deref(), expected);
        }
    }

    #[test]
    fn proportional_scaling_is_guarded_under_its_own_flags() {
        let scaling = |target: &str, config_map: &str| Options {
            proportional: Some(ProportionalOptions {
                targets: vec![target.parse().unwrap()],
                config_map: config_map.into(),
                defaults: None,
            }),
            ..options(&[])
        };
        let before = scaling("deployment/x", "own");
        for (after, expected) in [
            (scaling("deployment/y", "other"), None),
            (
                scaling("deployment/x", ProportionalOptions::DEFAULT_CONFIG_MAP),
                Some("--proportional-configmap=own"),
            ),
            (
                options(&[]),
                Some("--proportional-configmap=own --proportional-target=deployment/x"),
            ),
        ] {
            assert_eq!(lost(&before, &after).as_deref(), expected);
        }
    }

    #[test]
    fn another_issuers_certificate_is_not_replaced() {
        let options = options(&[]);
        let mut live = running(&options);
        live.pod.containers[0].args = Some(vec!["--tls-cert-file=/tls/tls.crt".into()]);
        assert!(judge(&live, &pod_of(&options), &options, OldSettings::Drop).is_err());
    }
}
