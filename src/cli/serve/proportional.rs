//! cluster-proportional-autoscaler's flags.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::Value;

use crate::{
    cli::go_flags::object_name,
    control::proportional::Settings,
    model::{ObjectRef, Selector, scaling::Proportional},
};

/// Each kind that can be a target: its group, version and name.
const KINDS: [(&str, &str, &str); 4] = [
    ("apps", "apps/v1", "Deployment"),
    ("apps", "apps/v1", "ReplicaSet"),
    ("apps", "apps/v1", "StatefulSet"),
    ("", "v1", "ReplicationController"),
];

#[derive(Args)]
#[command(next_help_heading = "Proportional scaling")]
pub struct ProportionalFlags {
    /// What to scale with the cluster's size, such as deployment/coredns; commas between several
    #[arg(long, value_delimiter = ',', value_parser = target, requires = "configmap", value_name = "KIND/NAME")]
    target: Vec<(&'static str, ObjectRef)>,

    /// The ConfigMap with the linear or ladder parameters
    #[arg(long, value_parser = object_name, requires = "target", value_name = "NAME")]
    configmap: Option<String>,

    /// The namespace of both
    #[arg(long, env = "MY_POD_NAMESPACE", value_parser = object_name, value_name = "NAME")]
    namespace: Option<String>,

    /// What to create a missing ConfigMap from, such as {"linear":{"nodesPerReplica":16}}
    #[arg(long, value_parser = default_params, requires = "target", value_name = "JSON")]
    default_params: Option<BTreeMap<String, String>>,

    /// Count only the nodes that match this label selector
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "SELECTOR"
    )]
    nodelabels: Selector,

    /// How often the targets are checked for changes made by hand
    #[arg(long, default_value = "10", value_parser = clap::value_parser!(u32).range(1..), value_name = "SECONDS")]
    poll_period_seconds: u32,
}

impl ProportionalFlags {
    /// `None` without a target.
    pub fn settings(self) -> Result<Option<Settings>> {
        let Some(config_map) = self.configmap else {
            return Ok(None);
        };
        Ok(Some(Settings {
            namespace: self.namespace.context("--target needs --namespace")?,
            config_map,
            targets: self.target,
            defaults: self.default_params,
            nodes: self.nodelabels,
            poll_period: Duration::from_secs(self.poll_period_seconds.into()),
        }))
    }
}

fn target(text: &str) -> Result<(&'static str, ObjectRef), &'static str> {
    let expected =
        "expected deployment/, replicaset/, statefulset/ or replicationcontroller/, and a name";
    let (kind, name) = text.split_once('/').ok_or(expected)?;
    let (group, version, kind) = KINDS
        .into_iter()
        .find(|(.., it)| it.eq_ignore_ascii_case(kind.trim()))
        .ok_or(expected)?;
    Ok((
        version,
        ObjectRef {
            group: group.into(),
            kind: kind.into(),
            name: (*object_name(name)?).into(),
        },
    ))
}

fn default_params(text: &str) -> Result<BTreeMap<String, String>, String> {
    let params: BTreeMap<String, Value> = serde_json::from_str(text.trim().trim_matches('\''))
        .map_err(|error| format!("expected a JSON object: {error}"))?;
    let data = params
        .into_iter()
        .map(|(mode, params)| (mode, params.to_string()))
        .collect();
    Proportional::from_config_map(&data)?;
    Ok(data)
}
