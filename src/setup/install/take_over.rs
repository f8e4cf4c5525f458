//! Moves APIs to a Plimsoll that already runs, such as one that Helm installed without APIServices.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::{
    api::rbac::v1::ClusterRoleBinding, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    owner,
    progress::{KubeResultExt, print_progress},
    provider::{self, PlannedApiService, TakeOverPolicy},
    registrar::ApiRegistrar,
    rollout,
};
use crate::setup::manifests::{self, InstallOptions, is_api_service};

/// Of the options, only the namespace and the APIs count.
pub async fn take_over(client: &Client, options: &InstallOptions, timeout: Duration) -> Result<()> {
    let namespace = &options.namespace;
    let install = (owner::find_install(client, namespace).await?).context(
        "Plimsoll is not installed; install it first, or use `plimsoll install --take-over`",
    )?;
    let registrar = ApiRegistrar::new(client, namespace);
    let wanted = manifests::render(options)?.into_iter();
    let planned = registrar
        .plan_registrations(wanted.filter(is_api_service))
        .await?;
    provider::ensure_take_over_allowed(&planned, TakeOverPolicy::Allowed)?;

    let authority = rollout::wait_until_ready(client, namespace, timeout).await?;
    let (api_services, params) = (
        Api::<APIService>::all(client.clone()),
        PatchParams::default(),
    );
    let adoption = helm_adoption_patch(&install).map(Patch::Merge);
    for group in planned.chunk_by(|a, b| a.group == b.group) {
        for PlannedApiService {
            name, helm_release, ..
        } in group
        {
            if let Some(old) = helm_release
                && Some(old) != owner::helm_release(&install)
            {
                print_progress(format!(
                    "warning: {name} came from the Helm release {old:?}. Unless you have taken it out of that release, uninstalling the release deletes the API. See \"Moving from metrics-server\" in the manual."
                ));
            }
        }
        registrar.register_group(group, &authority).await?;
        let Some(patch) = &adoption else {
            continue;
        };
        for name in group.iter().map(|it| &it.name) {
            let patched = api_services.patch(name, &params, patch).await;
            patched.with_action_context(&format!("assign {name} to Plimsoll's Helm release"))?;
        }
    }
    print_progress(if owner::helm_release(&install).is_some() {
        "Plimsoll serves these APIs now. To add their APIServices to its release, run `helm upgrade` with --reuse-values --set apiService.create=true."
    } else {
        "Plimsoll serves these APIs now."
    });
    Ok(())
}

/// Helm adopts an existing object that has this label and the annotations of the release. A label
/// that changes with the chart's version must not be set here: Helm 4 would report a conflict.
fn helm_adoption_patch(install: &ClusterRoleBinding) -> Option<Value> {
    let annotations = install.annotations().iter();
    let release: Value = (annotations.filter(|(key, _)| key.starts_with("meta.helm.sh/")))
        .map(|(key, value)| (key, value.as_str()))
        .collect();
    let labels = json!({"app.kubernetes.io/managed-by": "Helm"});
    owner::helm_release(install)
        .map(|_| json!({"metadata": {"labels": labels, "annotations": release}}))
}
