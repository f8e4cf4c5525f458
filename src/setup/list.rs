//! Lists objects without parsing their `managedFields`, which can hold anything.

use kube::{
    Client,
    api::{ListParams, ObjectList},
    core::Request,
};
use serde::de::DeserializeOwned;

use crate::model::WithoutManagedFields;

pub async fn list_objects<K: DeserializeOwned>(
    client: &Client,
    path: &str,
    which: &ListParams,
) -> kube::Result<Vec<K>> {
    let request = Request::new(path).list(which);
    let request = request.map_err(kube::Error::BuildRequest)?;
    let objects: ObjectList<WithoutManagedFields> = client.request(request).await?;
    let objects: Result<_, _> = objects.iter().map(WithoutManagedFields::parse).collect();
    objects.map_err(kube::Error::SerdeError)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::apps::v1::Deployment;
    use kube::ResourceExt;
    use plimsoll_lab::{Lab, objects};

    use super::*;

    #[tokio::test]
    async fn all_is_read_but_managed_fields() -> anyhow::Result<()> {
        let lab = Lab::start().await?;
        let mut web = objects::deployment("default", "web", 3, &objects::template("web"));
        objects::nest_managed_fields(&mut web);
        (lab.kubectl_with_input(["create", "-f-"], &web.to_string())).await?;
        let path = "/apis/apps/v1/deployments";
        for part in ["", ".spec.template"] {
            let manager = format!("-ojsonpath={{{part}.metadata.managedFields[*].manager}}");
            let get = ["get", "deployment/web", "--show-managed-fields", &manager];
            assert!(lab.kubectl(get).await?.contains("tenant"), "{part}");
        }

        let found: Vec<Deployment> =
            list_objects(&lab.client(), path, &ListParams::default()).await?;
        let told = |it: &Deployment| (it.name_any(), it.spec.as_ref().and_then(|it| it.replicas));
        let found: Vec<_> = found.iter().map(told).collect();
        assert_eq!(found, [("web".to_owned(), Some(3))]);
        Ok(())
    }
}
