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
    /// The workloads to scale with the size of the cluster, such as `deployment/coredns`.
    ///
    /// Separate several with commas. The kind is `deployment`, `replicaset`, `statefulset` or
    /// `replicationcontroller`. This flag needs `--configmap` and `--namespace`.
    #[arg(
        long,
        value_delimiter = ',',
        requires = "configmap",
        value_name = "KIND/NAME"
    )]
    target: Vec<ProportionalTarget>,

    /// The ConfigMap that holds the `linear` or `ladder` parameters.
    #[arg(long, value_parser = parse_object_name, requires = "target", value_name = "NAME")]
    configmap: Option<String>,

    /// The namespace of `--target` and `--configmap`.
    ///
    /// It affects nothing else.
    #[arg(long, env = "MY_POD_NAMESPACE", value_parser = parse_object_name, value_name = "NAME")]
    namespace: Option<String>,

    /// The parameters from which the ConfigMap is created if it does not exist.
    ///
    /// An example is `{"linear":{"nodesPerReplica":16}}`.
    #[arg(long, requires = "target", value_name = "JSON")]
    default_params: Option<DefaultParams>,

    /// Count only the nodes that match this label selector [default: all nodes]
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "SELECTOR"
    )]
    nodelabels: Selector,

    /// How often the targets are checked for manual changes to their replica count.
    ///
    /// Changes to the ConfigMap or to the nodes apply immediately.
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
