//! cluster-proportional-autoscaler's flags.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use crate::{
    cli::go_flags::parse_object_name,
    control::proportional::ProportionalSettings,
    model::{
        Selector,
        scaling::{DefaultParams, ProportionalTarget},
    },
};

#[derive(Args)]
#[command(next_help_heading = "Proportional scaling")]
pub struct ProportionalFlags {
    /// What to scale with the cluster's size, such as deployment/coredns; commas between several
    #[arg(
        long,
        value_delimiter = ',',
        requires = "configmap",
        value_name = "KIND/NAME"
    )]
    target: Vec<ProportionalTarget>,

    /// The ConfigMap with the linear or ladder parameters
    #[arg(long, value_parser = parse_object_name, requires = "target", value_name = "NAME")]
    configmap: Option<String>,

    /// The namespace of both
    #[arg(long, env = "MY_POD_NAMESPACE", value_parser = parse_object_name, value_name = "NAME")]
    namespace: Option<String>,

    /// What to create a missing ConfigMap from, such as {"linear":{"nodesPerReplica":16}}
    #[arg(long, requires = "target", value_name = "JSON")]
    default_params: Option<DefaultParams>,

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
    pub fn into_config(self) -> Result<Option<ProportionalSettings>> {
        let Some(config_map) = self.configmap else {
            return Ok(None);
        };
        Ok(Some(ProportionalSettings {
            namespace: self.namespace.context("--target needs --namespace")?,
            config_map,
            targets: self.target,
            defaults: self.default_params,
            nodes: self.nodelabels,
            poll_period: Duration::from_secs(self.poll_period_seconds.into()),
        }))
    }
}
