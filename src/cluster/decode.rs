//! Decodes only the fields of an object that Plimsoll uses; the parser skips the rest.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use k8s_openapi::{
    Resource as _,
    apimachinery::pkg::apis::meta::v1::{OwnerReference, Time},
};
use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use super::{Record, pool::Pools};
use crate::model::custom::ScrapeHint;

/// Makes a record from part of an API object.
pub trait Decode: Clone + fmt::Debug + 'static {
    /// Whether the kind's CRD may be absent, which is then the same as having no objects.
    const IS_OPTIONAL: bool = false;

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

/// Skips `managedFields`, which is often half of an object.
fn without_bookkeeping<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Kept {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        creation_timestamp: Option<String>,
        deletion_timestamp: Option<String>,
        deletion_grace_period_seconds: Option<i64>,
        owner_references: Option<Vec<OwnerReference>>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
    }

    let kept = Kept::deserialize(deserializer)?;
    Ok(ObjectMeta {
        namespace: kept.namespace,
        name: kept.name,
        uid: kept.uid,
        resource_version: kept.resource_version,
        creation_timestamp: (kept.creation_timestamp).and_then(|it| it.parse().ok().map(Time)),
        // A grace period can put this beyond the year 9999.
        deletion_timestamp: kept
            .deletion_timestamp
            .map(|it| Time(it.parse().unwrap_or(jiff::Timestamp::MAX))),
        deletion_grace_period_seconds: kept.deletion_grace_period_seconds,
        owner_references: kept.owner_references,
        generation: kept.generation,
        labels: kept.labels,
        annotations: kept.annotations,
        ..ObjectMeta::default()
    })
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
