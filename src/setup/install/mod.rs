//! Puts Plimsoll into a cluster that has tenants, and takes it out, without failing their queries.
//!
//! Every step can be repeated, so an interrupted run is finished by running it again.

mod agent;
mod objects;
mod owner;
mod progress;
mod provider;
mod registrar;
mod removal;
mod rollout;
mod trial;
mod upgrade;

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{Client, Resource, ResourceExt, api::DynamicObject};

use self::{
    progress::{Attempt, say},
    provider::Claim,
    registrar::Registrar,
};
pub use self::{
    provider::TakeOver,
    removal::{UserData, uninstall},
    upgrade::OldSettings,
};
use super::{
    kotary,
    list::list,
    manifests::{self, NAME, Options, is_api_service, is_crd},
};
use crate::model::Controller;

pub async fn install(
    client: &Client,
    options: &Options,
    take_over: TakeOver,
    old_settings: OldSettings,
    timeout: Duration,
) -> Result<()> {
    let namespace = &options.namespace;
    let registrar = Registrar::new(client, namespace);
    let wanted = manifests::render(options)?;
    let mut unwanted = manifests::catalog(namespace)?;
    unwanted.retain(|it| !is_crd(it) && !wanted.iter().any(|kept| objects::are_same(it, kept)));
    let (api_services, workload): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_api_service);

    // Whatever can refuse does so before the first change.
    owner::ensure_manageable(client, namespace).await?;
    upgrade::ensure_safe(client, options, &workload, old_settings).await?;
    agent::ensure_kept(client, namespace, &workload, old_settings).await?;
    let claims = survey(&registrar, api_services).await?;
    provider::permit(&claims, take_over)?;
    let releases = registrar.plan_releases(&unwanted).await?;
    if options.runs(Controller::Quota) {
        warn_of_kotary(client).await?;
    }

    let namespaces: BTreeSet<_> = workload.iter().filter_map(ResourceExt::namespace).collect();
    for namespace in namespaces {
        objects::ensure_namespace(client, &namespace).await?;
    }
    for object in &workload {
        objects::apply(client, object).await?;
    }
    let authority = rollout::wait(client, namespace, timeout).await?;
    for group in claims.chunk_by(|a, b| a.group == b.group) {
        registrar.register(group, &authority).await?;
    }

    // Last, because the replicas that were just replaced may have needed these.
    registrar.release(&releases).await?;
    for object in unwanted.iter().rev().filter(|it| !is_api_service(it)) {
        objects::delete(client, object).await?;
    }
    objects::prune_quota_config_rights(client, &workload).await?;
    if options.agent.is_some() {
        agent::wait(client, namespace, timeout).await?;
    }
    say(format!("Plimsoll is running in {namespace}."));
    Ok(())
}

async fn warn_of_kotary(client: &Client) -> Result<()> {
    let deployments = Deployment::url_path(&(), None);
    let found = kotary::running(async |which| list(client, &deployments, &which).await).await;
    for (namespace, name) in found.or_cannot("look for Kotary")? {
        let stop = format!("kubectl -n {namespace} scale --replicas=0 deployment {name}");
        say(format!("warning: {} Stop it: {stop}", kotary::WARNING));
    }
    Ok(())
}

/// Says who serves each API now.
async fn survey(registrar: &Registrar<'_>, wanted: Vec<DynamicObject>) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for object in wanted {
        let claim = registrar.claim(object).await?;
        say(format!("{} is served by {}", claim.name, claim.provider));
        claims.push(claim);
    }
    Ok(claims)
}
