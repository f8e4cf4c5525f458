//! Decodes only the fields of an object that Plimsoll uses; the parser skips the rest.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::{Record, pool::Pools};

/// A record that is made from part of an API object.
pub trait Decode: Record + Clone + fmt::Debug {
    /// The full type, which only says where the objects are served.
    type Kind: Resource<DynamicType = ()>;
    type Spec: Part;
    type Status: Part;

    fn decode(object: Partial<Self>, pools: &mut Pools) -> Self;
}

/// A spec or status of which nothing is kept.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Unused {}

pub trait Part: DeserializeOwned + Default + Clone + fmt::Debug + Send + 'static {}

impl<T: DeserializeOwned + Default + Clone + fmt::Debug + Send + 'static> Part for T {}

#[derive(Clone, Debug, Deserialize)]
#[serde(bound = "")]
pub struct Partial<T: Decode> {
    #[serde(deserialize_with = "without_bookkeeping")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: T::Spec,
    #[serde(default)]
    pub status: T::Status,
}

impl<T: Decode> Partial<T> {
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }
}

/// Skips `managedFields`, which is often half of an object.
fn without_bookkeeping<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kept {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
    }

    let kept = Kept::deserialize(deserializer)?;
    Ok(ObjectMeta {
        namespace: kept.namespace,
        name: kept.name,
        uid: kept.uid,
        resource_version: kept.resource_version,
        labels: kept.labels,
        annotations: kept.annotations,
        ..ObjectMeta::default()
    })
}

impl<T: Decode> Resource for Partial<T> {
    type DynamicType = ();
    type Scope = <T::Kind as Resource>::Scope;

    fn kind(unit: &()) -> Cow<'_, str> {
        T::Kind::kind(unit)
    }

    fn group(unit: &()) -> Cow<'_, str> {
        T::Kind::group(unit)
    }

    fn version(unit: &()) -> Cow<'_, str> {
        T::Kind::version(unit)
    }

    fn plural(unit: &()) -> Cow<'_, str> {
        T::Kind::plural(unit)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
pub fn from_json<T: Decode>(object: serde_json::Value) -> T {
    T::decode(
        serde_json::from_value(object).unwrap(),
        &mut Pools::default(),
    )
}
