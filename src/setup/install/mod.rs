//! Installs and uninstalls Plimsoll in a live cluster, without failing metrics queries.
//!
//! Every step can be repeated, so an interrupted run is finished by running it again.

mod agent;
mod identity;
mod objects;
mod owner;
mod progress;
mod provider;
mod registrar;
mod removal;
mod rollout;
mod take_over;
mod upgrade;
mod verify;

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{Client, Resource, ResourceExt};

use self::{
    progress::{KubeResultExt, print_progress},
    registrar::ApiRegistrar,
};
pub use self::{
    provider::TakeOverPolicy,
    removal::{UserDataPolicy, uninstall},
    take_over::take_over,
    upgrade::{OldSettingsPolicy, find_custom_image},
};
use super::{
    kotary,
    list::list_objects,
    manifests::{self, APP_NAME, InstallOptions, is_api_service, is_crd},
};
use crate::model::Controller;

pub async fn install(
    client: &Client,
    options: &InstallOptions,
    take_over: TakeOverPolicy,
    old_settings: OldSettingsPolicy,
    timeout: Duration,
) -> Result<()> {
    let namespace = &options.namespace;
    let registrar = ApiRegistrar::new(client, namespace);
    let wanted = manifests::render(options)?;
    let mut unwanted = manifests::all_possible_objects(namespace)?;
    unwanted.retain(|it| {
        !is_crd(it)
            && !wanted
                .iter()
                .any(|kept| objects::same_kind_and_name(it, kept))
    });
    let (api_services, workload): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_api_service);

    // Run every check that can refuse the install before making the first change.
    owner::ensure_manageable(client, namespace).await?;
    upgrade::ensure_safe_upgrade(client, options, &workload, old_settings).await?;
    agent::ensure_flags_kept(client, namespace, &workload, old_settings).await?;
    let claims = registrar.plan_registrations(api_services).await?;
    provider::ensure_take_over_allowed(&claims, take_over)?;
    let releases = registrar.plan_deregistrations(&unwanted).await?;
    if options.enables(Controller::Quota) {
        warn_of_kotary(client).await?;
    }

    let namespaces: BTreeSet<_> = workload.iter().filter_map(ResourceExt::namespace).collect();
    for namespace in namespaces {
        objects::ensure_namespace(client, &namespace).await?;
    }
    for object in &workload {
        objects::apply(client, object).await?;
    }
    let authority = rollout::wait_until_ready(client, namespace, timeout).await?;
    for group in claims.chunk_by(|a, b| a.group == b.group) {
        registrar.register_group(group, &authority).await?;
    }

    // Last, because the replicas that were just replaced may have needed these.
    registrar.deregister_all(&releases).await?;
    for object in unwanted.iter().rev().filter(|it| !is_api_service(it)) {
        objects::delete(client, object).await?;
    }
    objects::prune_namespaced_rbac(client, &workload).await?;
    if options.agent.is_some() {
        agent::wait_for_rollout(client, namespace, timeout).await?;
    }
    print_progress(format!("Plimsoll is running in {namespace}."));
    Ok(())
}

async fn warn_of_kotary(client: &Client) -> Result<()> {
    let deployments = Deployment::url_path(&(), None);
    let found =
        kotary::find_running(async |which| list_objects(client, &deployments, &which).await).await;
    for (namespace, name) in found.with_action_context("look for Kotary")? {
        let stop = format!("kubectl -n {namespace} scale --replicas=0 deployment {name}");
        print_progress(format!(
            "warning: {} Stop it: {stop}",
            kotary::CONFLICT_WARNING
        ));
    }
    Ok(())
}
