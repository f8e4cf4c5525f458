//! `plimsoll manifests`.

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{
    agent,
    client::print,
    go_flags::{BoolFlag, parse_object_name},
    serve,
};
use crate::{
    model::{
        notice::CloudProvider,
        scaling::{DefaultParams, ProportionalTarget},
    },
    setup::manifests::{
        self, ApiSelection, ControllerList, Image, InstallOptions, KeyValue, Namespace,
        ProportionalOptions, ServerArg,
    },
};

#[derive(Args)]
pub struct Flags {
    /// Print only the CRDs.
    #[arg(long, accept_go_bool_syntax = false)]
    crds_only: bool,

    #[command(flatten)]
    install: InstallFlags,
}

/// What `manifests` and `install` share.
#[derive(Args)]
pub struct InstallFlags {
    /// The container image to run [default: `plimsoll:VERSION`]
    ///
    /// The default name is never pulled, so it works only where it is loaded on the nodes. Without
    /// this flag, `install` keeps an image from your registry that is already installed.
    #[arg(long)]
    pub(super) image: Option<Image>,

    /// The namespace to run Plimsoll in.
    ///
    /// The context's namespace is not used.
    #[arg(short, long, default_value = Namespace::DEFAULT)]
    namespace: Namespace,

    /// The APIs to register, separated by commas [default: `all`]
    ///
    /// The names are `metrics`, `custom`, `diagnostics`, `quota` and `external`. `all` stands for
    /// the first four, so write `all,external` to register every API. `none` registers no API.
    #[arg(long, value_name = "NAMES")]
    apis: Option<ApiSelection>,

    /// The controllers to run and to grant RBAC permissions to [default: `*`]
    ///
    /// Give `none`, or a list of `NAME`, `-NAME` and `*`, separated by commas. `*` stands for
    /// `autoscaler`, `proportional`, `drain` and `affinity`. The controllers `quota`, `nodes` and
    /// `scaledobject` run only if you name them, as in `*,nodes`.
    #[arg(long, allow_hyphen_values = true, value_name = "NAMES")]
    controllers: Option<ControllerList>,

    /// The workloads to scale with the size of the cluster, such as `deployment/coredns`.
    ///
    /// This enables proportional scaling. Separate several workloads with commas. They must be in
    /// Plimsoll's namespace.
    #[arg(long, value_delimiter = ',', value_name = "KIND/NAME")]
    proportional_target: Vec<ProportionalTarget>,

    /// The ConfigMap that holds the `linear` or `ladder` parameters for proportional scaling.
    #[arg(long, default_value = ProportionalOptions::DEFAULT_CONFIG_MAP, value_parser = parse_object_name, requires = "proportional_target", value_name = "NAME")]
    proportional_configmap: String,

    /// The parameters from which the proportional scaling ConfigMap is created if it does not
    /// exist.
    ///
    /// An example is `{"linear":{"nodesPerReplica":16}}`.
    #[arg(long, requires = "proportional_target", value_name = "JSON")]
    proportional_params: Option<DefaultParams>,

    /// An additional flag for `plimsoll serve`, such as `--arg=--kubelet-insecure-tls`.
    ///
    /// Write a value as `--arg=--name=value`, and repeat `--arg` for more flags. `--controllers`,
    /// `--service-name` and the flags for the serving certificate are rejected, and so is any value
    /// that the server would reject. A flag that this version does not know is passed on unchecked.
    #[arg(long = "arg", allow_hyphen_values = true, value_name = "FLAG")]
    arguments: Vec<ServerArg>,

    /// An environment variable for the server, such as `AWS_REGION=eu-west-1`.
    ///
    /// Repeat the flag for more variables. The chart's equivalent is `extraEnv`.
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<KeyValue>,

    /// An annotation for the server's ServiceAccount, such as `eks.amazonaws.com/role-arn=ARN`.
    ///
    /// Repeat the flag for more annotations. The chart's equivalent is
    /// `serviceAccount.annotations`.
    #[arg(long, value_name = "KEY=VALUE")]
    service_account_annotation: Vec<KeyValue>,

    /// Run the server on the host network, for an API server that cannot reach pods.
    ///
    /// The server then listens on the node's port 10280, so each replica needs its own node. To
    /// choose another port, pass `--arg=--secure-port=PORT`.
    #[arg(long, accept_go_bool_syntax = false)]
    host_network: bool,

    /// Run the agent on every node, to watch for this cloud's termination notices: `gce`, `aws` or
    /// `azure`.
    #[arg(long, value_name = "CLOUD")]
    agent: Option<CloudProvider>,

    /// Run the agent on every node, to read the CPU and memory usage of scaled pods every second.
    #[arg(long, accept_go_bool_syntax = false)]
    agent_usage: bool,

    /// An additional flag for `plimsoll agent`, such as `--agent-arg=--taint-on-rebalance`.
    ///
    /// Write a value as `--agent-arg=--name=value`, and repeat `--agent-arg` for more flags.
    #[arg(long, allow_hyphen_values = true, value_name = "FLAG")]
    agent_arg: Vec<String>,
}

impl TryFrom<InstallFlags> for InstallOptions {
    type Error = anyhow::Error;

    fn try_from(flags: InstallFlags) -> Result<Self> {
        let has_agent = flags.agent.is_some() || flags.agent_usage;
        ensure!(
            has_agent || flags.agent_arg.is_empty(),
            "--agent-arg needs --agent or --agent-usage"
        );
        let agent = has_agent
            .then(|| agent::parse_agent_args(flags.agent, flags.agent_usage, &flags.agent_arg));
        let proportional = ProportionalOptions {
            targets: flags.proportional_target,
            config_map: flags.proportional_configmap,
            defaults: flags.proportional_params,
        };
        let options = Self {
            agent: agent.transpose()?,
            image: flags.image.unwrap_or_default(),
            namespace: flags.namespace,
            apis: flags.apis.unwrap_or_default(),
            controllers: flags.controllers.unwrap_or_default(),
            proportional: Some(proportional).filter(|it| !it.targets.is_empty()),
            arguments: flags.arguments,
            env: flags.env,
            service_account_annotations: flags.service_account_annotation,
            host_network: flags.host_network,
        };
        let objects = manifests::render(&options)?;
        serve::check_args(&manifests::server_flags(&objects)).context("--arg")?;
        Ok(options)
    }
}

pub fn run(flags: Flags) -> Result<()> {
    let mut objects = manifests::render(&flags.install.try_into()?)?;
    if flags.crds_only {
        objects.retain(manifests::is_crd);
    }
    print(&manifests::to_yaml(&objects)?)
}
