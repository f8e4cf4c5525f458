//! Takes Plimsoll out of a cluster.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject},
};

use super::{
    NAME, objects, owner,
    progress::{say, wait_for},
    registrar::Registrar,
    rollout,
};
use crate::{
    model::quota::LEDGER,
    setup::manifests::{self, Namespace, is_api_service, is_crd, is_shared, kind},
};

/// Twice a pod's grace period.
const EXIT_PATIENCE: Duration = Duration::from_mins(1);

/// What becomes of the CRDs, the objects in them, and the `plimsoll` ConfigMap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UserData {
    Keep,
    Delete,
}

pub async fn uninstall(client: &Client, namespace: &Namespace, user_data: UserData) -> Result<()> {
    owner::ensure_manageable(client, namespace).await?;
    let mut doomed = manifests::catalog(namespace)?;
    let registrar = Registrar::new(client, namespace);
    let releases = registrar.plan_releases(&doomed).await?;
    registrar.release(&releases).await?;

    doomed.retain(|it| !is_api_service(it) && !is_shared(it));
    doomed.extend([NAME, LEDGER].map(|it| named::<Lease>(it, namespace)));
    match user_data {
        UserData::Keep => doomed.retain(|it| !is_crd(it)),
        UserData::Delete => doomed.push(named::<ConfigMap>(NAME, namespace)),
    }

    // The replicas go first: they need their rights to stop cleanly, and would make a new Lease.
    for deployment in doomed.extract_if(.., |it| kind(it) == "Deployment") {
        objects::delete(client, &deployment).await?;
    }
    let stopped = wait_for("the replicas to stop", EXIT_PATIENCE, async || {
        let left = rollout::pods(client, namespace.as_str()).await?.len();
        ensure!(left == 0, "{left} left");
        Ok(())
    });
    if let Err(error) = stopped.await {
        // A pod on a lost node stays for as long as the node does.
        say(format!("{error}; going on"));
    }
    for object in doomed.iter().rev() {
        objects::delete(client, object).await?;
    }
    objects::prune_quota_config_rights(client, &[]).await?;
    say(format!("Nothing of Plimsoll runs in {namespace}."));
    Ok(())
}

/// An object that goes with an install, though no manifest has it.
fn named<K: Resource<DynamicType = ()>>(name: &str, namespace: &Namespace) -> DynamicObject {
    DynamicObject::new(name, &ApiResource::erase::<K>(&())).within(namespace.as_str())
}
