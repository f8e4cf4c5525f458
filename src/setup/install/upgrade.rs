//! Keeps an upgrade from silently dropping a setting. Replicas become Ready even if they can reach
//! no kubelet, so one forgotten flag could replace working replicas and stop every HPA.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{PodSpec, ServiceAccount},
    rbac::v1::ClusterRole,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams},
};

use super::{APP_NAME, identity, progress::KubeResultExt};
use crate::{
    model::SanitizedText,
    setup::manifests::{
        self, ApiSelection, Image, InstallOptions, Namespace, ProportionalOptions, SERVER_SELECTOR,
        flag_name, kind_of,
    },
};

/// What becomes of the running install's settings that the flags do not repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldSettingsPolicy {
    Protect,
    Drop,
}

struct RunningInstall {
    pod: PodSpec,
    apis: ApiSelection,
}

impl RunningInstall {
    /// Infers `--apis` from the `ClusterRoles`, because APIServices can be missing after an
    /// interrupted install, or after another provider was uninstalled.
    fn new(pod: PodSpec, cluster_roles: &[String]) -> Self {
        let all = manifests::AggregatedApi::ALL.into_iter();
        Self {
            pod,
            apis: all
                .filter(|it| cluster_roles.contains(&it.cluster_role_name()))
                .collect(),
        }
    }
}

pub async fn ensure_safe_upgrade(
    client: &Client,
    options: &InstallOptions,
    workload: &[DynamicObject],
    old_settings: OldSettingsPolicy,
) -> Result<()> {
    let Some(live) = find_deployment(client, &options.namespace).await? else {
        return Ok(());
    };
    let (roles, own) = (
        Api::<ClusterRole>::all(client.clone()),
        ListParams::default().labels(SERVER_SELECTOR),
    );
    let roles = roles
        .list_metadata(&own)
        .await
        .with_action_context("read the earlier install's roles")?;
    let roles: Vec<_> = roles.iter().map(ResourceExt::name_any).collect();
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), options.namespace.as_str());
    let account = (accounts.get_opt(APP_NAME).await)
        .with_action_context("read the earlier install's ServiceAccount")?;
    let lost_identity = identity::lost_flags(&live, account.as_ref(), options);
    let running = RunningInstall::new(pod_spec(live), &roles);
    ensure_settings_kept(
        &running,
        &desired_pod_spec(workload)?,
        options,
        old_settings,
    )?;
    ensure_drop_allowed(&lost_identity, old_settings)
}

/// The installed image, unless it has the default name, which follows the version of the CLI.
pub async fn find_custom_image(client: &Client, namespace: &Namespace) -> Result<Option<Image>> {
    let pod = find_deployment(client, namespace).await?.map(pod_spec);
    let mut containers = pod.into_iter().flat_map(|it| it.containers);
    let server = containers.find(|it| it.name == APP_NAME);
    let image = server.and_then(|it| it.image?.parse::<Image>().ok());
    Ok(image.filter(|it| !it.has_default_repository()))
}

async fn find_deployment(client: &Client, namespace: &Namespace) -> Result<Option<Deployment>> {
    let deployments = Api::<Deployment>::namespaced(client.clone(), namespace.as_str());
    (deployments.get_opt(APP_NAME).await).with_action_context("look for an earlier install")
}

fn desired_pod_spec(workload: &[DynamicObject]) -> Result<PodSpec> {
    let is_server = |it: &&DynamicObject| {
        kind_of(it) == "Deployment" && it.metadata.name.as_deref() == Some(APP_NAME)
    };
    match workload.iter().find(is_server) {
        Some(deployment) => Ok(pod_spec(deployment.clone().try_parse()?)),
        None => bail!("the manifests have no Deployment {APP_NAME}"),
    }
}

fn pod_spec(deployment: Deployment) -> PodSpec {
    let template = deployment.spec.map(|it| it.template);
    template.and_then(|it| it.spec).unwrap_or_default()
}

fn server_flags(pod: &PodSpec) -> impl Iterator<Item = &String> {
    let servers = pod.containers.iter().filter(|it| it.name == APP_NAME);
    let arguments = servers.flat_map(|it| it.args.iter().flatten());
    arguments.filter(|it| it.starts_with('-'))
}

fn ensure_settings_kept(
    running: &RunningInstall,
    wanted: &PodSpec,
    options: &InstallOptions,
    old_settings: OldSettingsPolicy,
) -> Result<()> {
    let live = &running.pod;
    // Whatever issued that certificate would go on writing its own CA into `caBundle`.
    ensure!(
        server_flags(live).all(|it| flag_name(it) != "--tls-cert-file"),
        "this Plimsoll serves a certificate from another issuer, which `install` would replace; upgrade it the way it was installed"
    );
    let is_lost =
        |flag: &&String| !options.sets_flag(flag) && server_flags(wanted).all(|it| it != *flag);
    let mut lost = to_install_flags(server_flags(live).filter(is_lost), live, &options.namespace);
    if options.apis.would_change_unnamed_apis(&running.apis) {
        lost.push(format!("--apis={}", running.apis));
    }
    if live.host_network == Some(true) && !options.host_network {
        lost.push("--host-network".into());
    }
    ensure_drop_allowed(&lost, old_settings)
}

/// Translates the `lost` server flags into the flags of `install` that would set them again.
fn to_install_flags<'a>(
    lost: impl Iterator<Item = &'a String>,
    live: &PodSpec,
    namespace: &Namespace,
) -> Vec<String> {
    // Targets in another namespace can only have come through `--arg`.
    let home = format!("--namespace={namespace}");
    let scales_at_home = server_flags(live).any(|it| *it == home)
        && server_flags(live).any(|it| flag_name(it) == "--target");
    let spell = |flag: &String| match ProportionalOptions::to_install_flag(flag) {
        Some(own) if scales_at_home => Some(own),
        // `--proportional-target` implies it.
        None if scales_at_home && *flag == home => None,
        _ if flag_name(flag) == "--controllers" => Some(flag.clone()),
        _ => Some(format!("--arg={flag}")),
    };
    lost.filter_map(spell).collect()
}

/// `lost` are the flags that would keep what an upgrade drops.
pub(super) fn ensure_drop_allowed(lost: &[String], old_settings: OldSettingsPolicy) -> Result<()> {
    ensure!(
        lost.is_empty() || old_settings == OldSettingsPolicy::Drop,
        "the running install has {}; repeat the flags that you still need, or pass --reset to drop the rest",
        SanitizedText::new(lost.join(" "))
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::manifests::render;

    fn options(flags: &[&str]) -> InstallOptions {
        let arguments = flags.iter().filter(|it| **it != "host");
        InstallOptions {
            controllers: "*".parse().unwrap(),
            arguments: arguments.map(|it| it.parse().unwrap()).collect(),
            host_network: flags.contains(&"host"),
            ..InstallOptions::new("a".parse().unwrap())
        }
    }

    fn rendered_pod_spec(options: &InstallOptions) -> PodSpec {
        desired_pod_spec(&render(options).unwrap()).unwrap()
    }

    fn running_install(options: &InstallOptions) -> RunningInstall {
        let objects = render(options).unwrap();
        let roles = objects.iter().filter(|it| kind_of(it) == "ClusterRole");
        let roles: Vec<_> = roles.map(ResourceExt::name_any).collect();
        RunningInstall::new(rendered_pod_spec(options), &roles)
    }

    /// What the upgrade is refused for, unless `--reset` is given.
    fn dropped_settings(before: &InstallOptions, after: &InstallOptions) -> Option<String> {
        let verdict = |old| {
            ensure_settings_kept(
                &running_install(before),
                &rendered_pod_spec(after),
                after,
                old,
            )
        };
        verdict(OldSettingsPolicy::Drop).unwrap();
        let refusal = verdict(OldSettingsPolicy::Protect).err()?.to_string();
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
            assert_eq!(
                dropped_settings(&options(before), &options(after)).as_deref(),
                expected
            );
        }
    }

    #[test]
    fn controllers_change_only_when_they_are_named() {
        let with = |controllers| InstallOptions {
            controllers,
            ..options(&[])
        };
        let before = with("*,quota".parse().unwrap());
        assert_eq!(dropped_settings(&before, &with("*".parse().unwrap())), None);
        assert_eq!(
            dropped_settings(&before, &with(<_>::default())).unwrap(),
            "--controllers=*,quota"
        );
    }

    #[test]
    fn apis_change_only_when_they_are_named() {
        let with = |apis: Option<&str>| InstallOptions {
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
            assert_eq!(
                dropped_settings(&with(before), &with(after)).as_deref(),
                expected
            );
        }
    }

    #[test]
    fn proportional_scaling_is_guarded_under_its_own_flags() {
        let scaling = |target: &str, config_map: &str| InstallOptions {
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
            assert_eq!(dropped_settings(&before, &after).as_deref(), expected);
        }
    }

    #[test]
    fn another_issuers_certificate_is_not_replaced() {
        let options = options(&[]);
        let mut live = running_install(&options);
        live.pod.containers[0].args = Some(vec!["--tls-cert-file=/tls/tls.crt".into()]);
        assert!(
            ensure_settings_kept(
                &live,
                &rendered_pod_spec(&options),
                &options,
                OldSettingsPolicy::Drop
            )
            .is_err()
        );
    }
}
