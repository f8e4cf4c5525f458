//! The values of the proportional controller's flags: its targets and its default parameters.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde_json::Value;

use super::ProportionalParams;
use crate::model::{ObjectRef, is_dns_subdomain, value::syntax::api_group};

/// The API version and name of each kind.
const TARGET_KINDS: [(&str, &str); 4] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("v1", "ReplicationController"),
];

/// Written as `deployment/coredns`.
#[derive(Clone, Debug)]
pub struct ProportionalTarget {
    pub api_version: &'static str,
    pub object: ObjectRef,
}

impl FromStr for ProportionalTarget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let expected =
            "expected deployment/, replicaset/, statefulset/ or replicationcontroller/, and a name";
        let (kind, name) = text.split_once('/').ok_or(expected)?;
        let name = name.trim().to_ascii_lowercase();
        let (api_version, kind) = TARGET_KINDS
            .into_iter()
            .find(|(_, it)| it.eq_ignore_ascii_case(kind.trim()) && is_dns_subdomain(&name))
            .ok_or(expected)?;
        let object = ObjectRef {
            group: api_group(api_version).into(),
            kind: kind.into(),
            name: (*name).into(),
        };
        Ok(Self {
            api_version,
            object,
        })
    }
}

impl fmt::Display for ProportionalTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}/{}",
            self.object.kind.to_lowercase(),
            self.object.name
        )
    }
}

/// Validated parameters, written as `{"linear":{"nodesPerReplica":16}}`.
#[derive(Clone, Debug)]
pub struct DefaultParams(BTreeMap<String, Value>);

impl DefaultParams {
    pub fn to_config_map_data(&self) -> BTreeMap<String, String> {
        let entry = |(mode, params): (&String, &Value)| (mode.clone(), params.to_string());
        self.0.iter().map(entry).collect()
    }
}

impl FromStr for DefaultParams {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let params = serde_json::from_str(text.trim().trim_matches('\''))
            .map(Self)
            .map_err(|error| format!("expected a JSON object: {error}"))?;
        ProportionalParams::from_config_map(&params.to_config_map_data())?;
        Ok(params)
    }
}

impl fmt::Display for DefaultParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from_iter(self.0.clone()).fmt(f)
    }
}
