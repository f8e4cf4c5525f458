//! Decodes only the fields of an object that Plimsoll uses; the parser skips the rest.

use std::{borrow::Cow, fmt};

use k8s_openapi::{Resource as _, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::{interner::Pools, metadata::Metadata};
use crate::{
    cluster::{Record, watch::FromProtobuf},
    model::custom::ScrapeHint,
};

/// Makes a record from part of an API object.
pub trait Decode: Clone + fmt::Debug + 'static {
    /// Whether the kind's CRD may be absent, which is then the same as having no objects.
    const IS_OPTIONAL: bool = false;

    /// Whether a list is of use without one of its objects. A sum over pods, for one, is not.
    const IS_INDEPENDENT: bool = false;

    /// For a kind that is numerous enough to be worth listing in protobuf.
    const FROM_PROTOBUF: Option<FromProtobuf<Partial<Self>>> = None;

    /// Only says where the objects are served.
    type Kind: k8s_openapi::Resource;
    type Spec: Part;
    type Status: Part;
    type Record: Record;

    fn decode(object: Partial<Self>, pools: &mut Pools) -> Self::Record;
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

    /// The owner that controls the object.
    pub fn controller(&self) -> Option<&OwnerReference> {
        let mut owners = self.metadata.owner_references.iter().flatten();
        owners.find(|it| it.controller == Some(true))
    }

    pub fn scrape_hint(&self) -> Option<ScrapeHint> {
        let annotations = self.metadata.annotations.as_ref()?;
        ScrapeHint::from_annotations(annotations.iter().map(|(key, value)| (&**key, &**value)))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }
}

pub fn without_bookkeeping<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<ObjectMeta, D::Error> {
    Metadata::deserialize(deserializer).map(Into::into)
}

impl<T: Decode> Resource for Partial<T> {
    type DynamicType = ();
    type Scope = <T::Kind as k8s_openapi::Resource>::Scope;

    fn kind((): &()) -> Cow<'_, str> {
        T::Kind::KIND.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        T::Kind::GROUP.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        T::Kind::VERSION.into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        T::Kind::URL_PATH_SEGMENT.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
pub fn from_json<T: Decode<Record = T>>(object: serde_json::Value) -> T {
    T::decode(
        serde_json::from_value(object).unwrap(),
        &mut Pools::default(),
    )
}
