//! An object without its own `managedFields` and those of its pod template. Any tenant can nest
//! them deeper than the parser goes, and one such object would fail the list that it came in.

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};

/// An object, its spec or its pod template.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct WithoutManagedFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<StrippedMetadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Box<Self>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<Box<Self>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct StrippedMetadata {
    #[serde(rename = "managedFields", default, skip_serializing)]
    _managed_fields: IgnoredAny,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl WithoutManagedFields {
    /// This goes through text, as kube does: `from_value` would compile each kind's decoder again.
    pub fn parse<K: DeserializeOwned>(&self) -> serde_json::Result<K> {
        serde_json::from_str(&serde_json::to_string(self)?)
    }
}
