//! The flags that choose the provider of node groups, which are cluster-autoscaler's.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use tracing::error;

use crate::{
    aws::{AutoScalingGroups, AutoScalingSettings, AwsClient, AwsEnvironment},
    cli::{go_flags::BoolFlag, kubeconfig},
    cluster::{ApiClient, ClusterApi, ControllerGate, NodeGroupProvider},
    model::{
        node_group::{AsgDiscovery, DiscoveryFilter, DiscoveryFilters, NamedGroup, TagFilter},
        trim_quotes,
    },
};

const CLOUD_CONFIG_RETRY_DELAY: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(next_help_heading = "Finding node groups")]
pub struct NodeProviderFlags {
    /// The provider of node groups for the `nodes` controller: `clusterapi` or `aws`.
    ///
    /// `aws` uses Auto Scaling groups, and needs `--node-group-auto-discovery` or `--nodes`.
    #[arg(long, default_value = "clusterapi", value_parser = parse_provider, value_name = "NAME")]
    cloud_provider: ProviderName,

    /// A filter that selects the node groups to scale [default: every Cluster API group]
    ///
    /// For Cluster API, write `clusterapi:namespace=prod,clusterName=shop,LABEL=VALUE`. If you
    /// repeat the flag, a group must match one of the filters. For AWS, write
    /// `asg:tag=KEY,KEY=VALUE`. If you repeat the flag, a group must match all of the filters.
    #[arg(long, value_parser = parse_discovery, value_name = "FILTER")]
    node_group_auto_discovery: Vec<Discovery>,

    /// An AWS Auto Scaling group to scale, with its minimum and maximum size.
    ///
    /// Repeat the flag for more groups.
    #[arg(long = "nodes", value_name = "MIN:MAX:NAME")]
    named_groups: Vec<NamedGroup>,

    /// The kubeconfig for Cluster API's management cluster [default: the cluster that is scaled]
    ///
    /// This flag needs `--node-group-auto-discovery`. While the file cannot be used, the server
    /// logs an error and the `nodes` controller stays off. Everything else keeps running.
    #[arg(long, requires = "node_group_auto_discovery", value_name = "FILE")]
    cloud_config: Option<PathBuf>,

    /// Use the cluster that the pod runs in as Cluster API's management cluster.
    ///
    /// Without this flag, the management cluster is the one that `--kubeconfig` names.
    /// `--cloud-config` takes precedence over both.
    #[arg(long, accept_go_bool_syntax = false)]
    clusterapi_cloud_config_authoritative: bool,

    /// Accepted without effect, because instance types are always read from EC2.
    #[arg(
        long = "aws-use-static-instance-list",
        hide = true,
        accept_go_bool_syntax = false
    )]
    _aws_use_static_instance_list: bool,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "lower")]
enum ProviderName {
    ClusterApi,
    Aws,
}

#[derive(Clone)]
enum Discovery {
    ClusterApi(DiscoveryFilter),
    Asg(Vec<TagFilter>),
}

pub enum NodeProviderConfig {
    ClusterApi(DiscoveryFilters, ManagementCluster),
    Aws(AsgDiscovery),
}

#[derive(Debug, PartialEq, Eq)]
pub enum ManagementCluster {
    /// The one whose nodes are scaled.
    Workload,
    /// The one that the pod runs in.
    InCluster,
    Kubeconfig(PathBuf),
}

fn parse_provider(text: &str) -> Result<ProviderName, &'static str> {
    ProviderName::from_str(trim_quotes(text), true).map_err(|_| "expected clusterapi or aws")
}

fn parse_discovery(text: &str) -> Result<Discovery, String> {
    match TagFilter::parse_list(text) {
        Some(tags) => tags.map(Discovery::Asg),
        None => text.parse().map(Discovery::ClusterApi),
    }
}

impl NodeProviderFlags {
    pub fn into_config(self, has_kubeconfig: bool) -> Result<NodeProviderConfig> {
        let (mut filters, mut tags, named) = (Vec::new(), Vec::new(), self.named_groups);
        for discovery in self.node_group_auto_discovery {
            match discovery {
                Discovery::ClusterApi(filter) => filters.push(filter),
                Discovery::Asg(more) => tags.extend(more),
            }
        }
        let names_asgs = !(tags.is_empty() && named.is_empty());
        if let ProviderName::Aws = self.cloud_provider {
            ensure!(
                filters.is_empty(),
                "--node-group-auto-discovery=clusterapi:… cannot be used with --cloud-provider=aws"
            );
            ensure!(
                names_asgs,
                "--cloud-provider=aws needs --node-group-auto-discovery=asg:tag=… or --nodes"
            );
            ensure!(
                self.cloud_config.is_none(),
                "--cloud-config is for Cluster API only: for AWS, set AWS_REGION and AWS_ENDPOINT_URL instead"
            );
            return Ok(NodeProviderConfig::Aws(AsgDiscovery { tags, named }));
        }
        ensure!(
            !names_asgs,
            "--nodes and --node-group-auto-discovery=asg:… need --cloud-provider=aws"
        );
        let management = match self.cloud_config {
            Some(path) => ManagementCluster::Kubeconfig(path),
            None if self.clusterapi_cloud_config_authoritative && has_kubeconfig => {
                // A management cluster holds the groups of other clusters too.
                ensure!(
                    !filters.is_empty(),
                    "--clusterapi-cloud-config-authoritative needs --node-group-auto-discovery"
                );
                ManagementCluster::InCluster
            }
            None => ManagementCluster::Workload,
        };
        Ok(NodeProviderConfig::ClusterApi(
            DiscoveryFilters(filters),
            management,
        ))
    }
}

impl NodeProviderConfig {
    /// Does not end until the provider can be used. The APIs are served meanwhile.
    pub async fn connect(
        self,
        client: &Arc<ApiClient>,
        gate: &ControllerGate,
        namespace: String,
        scan_interval: Duration,
    ) -> Arc<dyn NodeGroupProvider> {
        match self {
            Self::ClusterApi(filters, management) => {
                let path = match &management {
                    ManagementCluster::Workload => {
                        return Arc::new(ClusterApi::new(ApiClient::clone(client), filters));
                    }
                    ManagementCluster::InCluster => None,
                    ManagementCluster::Kubeconfig(path) => Some(&**path),
                };
                let client =
                    ApiClient::new(wait_for_kubeconfig(path).await, gate.leadership.clone());
                Arc::new(ClusterApi::new(client.for_controller(gate), filters))
            }
            Self::Aws(discovery) => {
                let settings = AutoScalingSettings {
                    discovery,
                    scan_interval,
                    namespace,
                };
                match aws_client() {
                    Ok(aws) => Arc::new(AutoScalingGroups::new(
                        aws,
                        settings,
                        gate.clone(),
                        client.clone(),
                    )),
                    Err(error) => {
                        error!("the nodes controller is off: {error:#}");
                        // The environment cannot change.
                        std::future::pending().await
                    }
                }
            }
        }
    }
}

fn aws_client() -> Result<AwsClient> {
    Ok(AwsClient::new(AwsEnvironment::read(|name| {
        std::env::var(name).ok()
    })?)?)
}

/// The file may come from a Secret that does not exist yet.
pub(super) async fn wait_for_kubeconfig(path: Option<&Path>) -> kube::Client {
    loop {
        match (kubeconfig::load_or_in_cluster(path).await).and_then(kubeconfig::build_client) {
            Ok(client) => return client,
            Err(error) => {
                let error = format!("{error:#}");
                error!(
                    error,
                    "the nodes controller is off until the kubeconfig in --cloud-config can be used"
                );
            }
        }
        tokio::time::sleep(CLOUD_CONFIG_RETRY_DELAY).await;
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        flags: NodeProviderFlags,
    }

    fn config(flags: &str, has_kubeconfig: bool) -> Result<NodeProviderConfig> {
        let arguments = ["serve"].into_iter().chain(flags.split_whitespace());
        Command::try_parse_from(arguments)?
            .flags
            .into_config(has_kubeconfig)
    }

    #[test]
    fn flags_that_do_not_go_together_are_refused_by_name() {
        for (flags, words) in [
            ("--cloud-provider=gce", "expected clusterapi or aws"),
            (
                "--cloud-provider=AWS --aws-use-static-instance-list=true",
                "needs --node-group-auto-discovery=asg:tag=",
            ),
            ("--nodes=0:1:a", "need --cloud-provider=aws"),
            (
                "--node-group-auto-discovery=asg:tag=a",
                "need --cloud-provider=aws",
            ),
            (
                "--cloud-provider=aws --node-group-auto-discovery=clusterapi:a=b",
                "cannot be used with",
            ),
            (
                "--cloud-provider=aws --node-group-auto-discovery=asg:tag=a --cloud-config=b",
                "is for Cluster API",
            ),
            (
                "--clusterapi-cloud-config-authoritative",
                "needs --node-group-auto-discovery",
            ),
        ] {
            let error = config(flags, true).err().unwrap().to_string();
            assert!(error.contains(words), "{flags}: {error}");
        }
    }

    #[test]
    fn the_management_cluster_is_chosen_as_cluster_autoscaler_chooses_it() {
        let authoritative = "--clusterapi-cloud-config-authoritative";
        for (flags, has_kubeconfig, expected) in [
            ("", true, ManagementCluster::Workload),
            (authoritative, false, ManagementCluster::Workload),
            (authoritative, true, ManagementCluster::InCluster),
            (
                &format!("{authoritative} --cloud-config=a"),
                true,
                ManagementCluster::Kubeconfig("a".into()),
            ),
        ] {
            let flags = format!("{flags} --node-group-auto-discovery=clusterapi:clusterName=a");
            let config = config(&flags, has_kubeconfig).unwrap();
            assert!(
                matches!(config, NodeProviderConfig::ClusterApi(_, it) if it == expected),
                "{flags}"
            );
        }
    }
}
