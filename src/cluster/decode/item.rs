//! Decodes the objects of a list one by one, so that a bad one costs only itself.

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

/// What can be read of any object, whatever is wrong with the rest of it.
#[derive(Clone, Debug, Deserialize)]
pub struct Identified {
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
pub struct Undecodable {
    object: String,
    cause: serde_json::Error,
}

impl RawList<'_> {
    pub fn items<K: DeserializeOwned>(&self) -> impl Iterator<Item = Result<K, Undecodable>> {
        self.items.iter().flatten().map(|item| {
            serde_json::from_str(item.get()).map_err(|cause| {
                let identified = serde_json::from_str::<Identified>(item.get());
                Undecodable::new(identified.ok().as_ref(), cause)
            })
        })
    }
}

impl Undecodable {
    pub fn new(object: Option<&Identified>, cause: serde_json::Error) -> Self {
        let object = match object.map(|it| &it.metadata) {
            Some(key) if key.namespace.is_empty() => key.name.clone(),
            Some(key) => format!("{}/{}", key.namespace, key.name),
            None => "an object".into(),
        };
        Self { object, cause }
    }
}
