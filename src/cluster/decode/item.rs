//! Decodes the objects of a list one by one, so that an invalid one does not fail the others.

use kube::api::ListMeta;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct RawList<'a> {
    pub metadata: ListMeta,
    /// `null` in an empty list of some kinds.
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// The part of an object that can be decoded even when the rest is invalid.
#[derive(Clone, Debug, Deserialize)]
pub struct KeyOnlyObject {
    pub metadata: ObjectKey,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectKey {
    #[serde(default)]
    pub namespace: String,
    pub name: String,
    pub resource_version: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot decode {object}: {cause}")]
pub struct ObjectDecodeError {
    object: String,
    cause: serde_json::Error,
}

impl RawList<'_> {
    pub fn decode_items<K: DeserializeOwned>(
        &self,
    ) -> impl Iterator<Item = Result<K, ObjectDecodeError>> {
        self.items.iter().flatten().map(|item| {
            serde_json::from_str(item.get()).map_err(|cause| {
                let identified = serde_json::from_str::<KeyOnlyObject>(item.get());
                ObjectDecodeError::new(identified.ok().as_ref(), cause)
            })
        })
    }
}

impl ObjectDecodeError {
    pub fn new(object: Option<&KeyOnlyObject>, cause: serde_json::Error) -> Self {
        let object = match object.map(|it| &it.metadata) {
            Some(key) if key.namespace.is_empty() => key.name.clone(),
            Some(key) => format!("{}/{}", key.namespace, key.name),
            None => "an object".into(),
        };
        Self { object, cause }
    }
}
