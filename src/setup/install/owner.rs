//! A cluster can have only one install, since its `ClusterRoles` and APIServices have fixed names.

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::{Api, Client, ResourceExt};

use super::{APP_NAME, progress::KubeResultExt};
use crate::setup::manifests::Namespace;

/// Fails if the cluster's install is in another namespace, or is Helm's.
pub async fn ensure_manageable(client: &Client, namespace: &Namespace) -> Result<()> {
    let found = read_binding(client).await?;
    found.map_or(Ok(()), |binding| check_install_owner(&binding, namespace))
}

/// Returns the binding that every install has. Fails if the install is in another namespace.
pub async fn find_install(
    client: &Client,
    namespace: &Namespace,
) -> Result<Option<ClusterRoleBinding>> {
    let found = read_binding(client).await?;
    (found.iter()).try_for_each(|binding| check_namespace(binding, namespace))?;
    Ok(found)
}

pub fn helm_release(object: &impl ResourceExt) -> Option<&String> {
    object.annotations().get("meta.helm.sh/release-name")
}

async fn read_binding(client: &Client) -> Result<Option<ClusterRoleBinding>> {
    let bindings = Api::<ClusterRoleBinding>::all(client.clone());
    (bindings.get_opt(APP_NAME).await).with_action_context("look for an earlier install")
}

fn check_install_owner(binding: &ClusterRoleBinding, namespace: &Namespace) -> Result<()> {
    ensure!(
        helm_release(binding).is_none(),
        "Helm manages this cluster's Plimsoll; use `helm upgrade` or `helm uninstall`"
    );
    check_namespace(binding, namespace)
}

fn check_namespace(binding: &ClusterRoleBinding, namespace: &Namespace) -> Result<()> {
    let mut subjects = binding.subjects.iter().flatten();
    let account = subjects.find(|it| it.kind == "ServiceAccount" && it.name == APP_NAME);
    match account.and_then(|it| it.namespace.as_ref()?.parse::<Namespace>().ok()) {
        Some(home) if home != *namespace => {
            bail!("Plimsoll is installed in {home}, not {namespace}; pass --namespace {home}")
        }
        _ => Ok(()),
    }
}
