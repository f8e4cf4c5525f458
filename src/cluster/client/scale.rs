//! Reads and sets the number of replicas of any kind that has a `/scale`.

use k8s_openapi::api::autoscaling::v1 as autoscaling;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PostParams},
};

use crate::{
    cluster::{CallError, Writer, call, discover_kind},
    model::{ObjectRef, Selector, is_subdomain, scaling::Replicas},
};

/// The `/scale` subresource of one object.
#[derive(Clone)]
pub struct Scaler {
    api: Api<DynamicObject>,
    namespace: String,
    name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scale {
    pub replicas: Replicas,
    pub selector: Option<Selector>,
    pub resource_version: Option<String>,
}

impl Writer {
    /// Asks discovery where a kind is served, unless it is a built-in one.
    pub async fn scaler(
        &self,
        namespace: &str,
        api_version: &str,
        target: &ObjectRef,
    ) -> Result<Scaler, CallError> {
        // The name goes into a URL, where it must not lead out of the namespace.
        if !is_subdomain(&target.name) {
            return Err(CallError::Failed("the target needs a valid name".into()));
        }
        let built_in = target.known_kind().filter(|it| it.group() == "apps");
        let resource = if let Some(kind) = built_in {
            ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), "v1", kind.name()))
        } else {
            let (resource, offered) =
                discover_kind(&self.client(), api_version, &target.kind).await?;
            if !(offered.subresources.iter()).any(|(it, _)| it.plural == "scale") {
                return Err(CallError::Failed(format!(
                    "a {} cannot be scaled: it has no /scale subresource",
                    resource.kind
                )));
            }
            resource
        };
        let api = Api::namespaced_with(self.client(), namespace, &resource);
        Ok(Scaler {
            api,
            namespace: namespace.to_owned(),
            name: target.name.to_string(),
        })
    }
}

impl Scaler {
    pub async fn read(&self) -> Result<Scale, CallError> {
        call(self.api.get_scale(&self.name)).await.map(Scale::from)
    }

    /// Fails with a conflict unless the object is still as in `read`.
    pub async fn write(&self, read: &Scale, replicas: Replicas) -> Result<Scale, CallError> {
        let scale = autoscaling::Scale {
            metadata: ObjectMeta {
                namespace: Some(self.namespace.clone()),
                name: Some(self.name.clone()),
                resource_version: read.resource_version.clone(),
                ..ObjectMeta::default()
            },
            spec: Some(autoscaling::ScaleSpec {
                replicas: Some(replicas.try_into().unwrap_or(i32::MAX)),
            }),
            status: None,
        };
        call(
            self.api
                .replace_scale(&self.name, &PostParams::default(), &scale),
        )
        .await
        .map(Scale::from)
    }
}

impl From<autoscaling::Scale> for Scale {
    fn from(scale: autoscaling::Scale) -> Self {
        let selector = scale
            .status
            .and_then(|status| status.selector)
            .filter(|text| !text.trim().is_empty());
        Self {
            replicas: scale
                .spec
                .and_then(|spec| spec.replicas?.try_into().ok())
                .unwrap_or(0),
            selector: selector.and_then(|text| text.parse().ok()),
            resource_version: scale.metadata.resource_version,
        }
    }
}
