//! Reads and sets the number of replicas of any kind that has a `/scale`.

use k8s_openapi::api::autoscaling::v1 as autoscaling;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PostParams},
    core::GroupVersion,
};

use super::{CallError, Writer, call};
use crate::model::{ObjectRef, Selector, is_subdomain, scaling::Replicas};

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
        let known = target.known_kind();
        let version: GroupVersion = (known.map_or(api_version, |kind| kind.api_version()).parse())
            .map_err(|_| CallError::Failed("the target's apiVersion is malformed".into()))?;
        // These go into a URL, where they must not lead out of the namespace.
        if !(is_subdomain(&target.name)
            && is_subdomain(&version.version)
            && (version.group.is_empty() || is_subdomain(&version.group)))
        {
            return Err(CallError::Failed(
                "the target needs a valid name and apiVersion".into(),
            ));
        }
        let resource = if let Some(kind) = known {
            ApiResource::from_gvk(&version.with_kind(kind.name()))
        } else {
            let kind: GroupVersionKind = version.with_kind(&target.kind);
            let (resource, _) = call(kube::discovery::pinned_kind(&self.client(), &kind)).await?;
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
