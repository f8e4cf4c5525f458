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
    /// Print only the custom resource definitions
    #[arg(long, accept_go_bool_syntax = false)]
    crds_only: bool,

    #[command(flatten)]
    install: InstallFlags,
}

/// What `manifests` and `install` share.
#[derive(Args)]
pub struct InstallFlags {
    /// The image to run
    #[arg(long, default_value = Image::DEFAULT)]
    image: Image,

    /// The namespace to run in
    #[arg(short, long, default_value = Namespace::DEFAULT)]
    namespace: Namespace,

    /// The APIs to register: all (which leaves out external), none, or names such as all,external [default: all]
    #[arg(long, value_name = "NAMES")]
    apis: Option<ApiSelection>,

    /// The controllers to run and to grant rights to: none, or names, -names and * [default: *]
    #[arg(long, allow_hyphen_values = true, value_name = "NAMES")]
    controllers: Option<ControllerList>,

    /// What to scale with the cluster's size, such as deployment/coredns; commas between several
    #[arg(long, value_delimiter = ',', value_name = "KIND/NAME")]
    proportional_target: Vec<ProportionalTarget>,

    /// The ConfigMap with the linear or ladder parameters
    #[arg(long, default_value = ProportionalOptions::DEFAULT_CONFIG_MAP, value_parser = parse_object_name, requires = "proportional_target", value_name = "NAME")]
    proportional_configmap: String,

    /// What to create that ConfigMap from, such as {"linear":{"nodesPerReplica":16}}
    #[arg(long, requires = "proportional_target", value_name = "JSON")]
    proportional_params: Option<DefaultParams>,

    /// One more flag for `plimsoll serve`, such as --arg=--kubelet-insecure-tls; may be repeated
    #[arg(long = "arg", allow_hyphen_values = true, value_name = "FLAG")]
    arguments: Vec<ServerArg>,

    /// An environment variable for `plimsoll serve`, such as AWS_REGION=eu-west-1; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<KeyValue>,

    /// An annotation for the ServiceAccount, such as eks.amazonaws.com/role-arn=ARN; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    service_account_annotation: Vec<KeyValue>,

    /// Run on the nodes' network, for an API server that cannot reach pods
    #[arg(long, accept_go_bool_syntax = false)]
    host_network: bool,

    /// Also run the agent on every node, for this cloud's termination notices: gce, aws or azure
    #[arg(long, value_name = "CLOUD")]
    agent: Option<CloudProvider>,

    /// Also run the agent on every node, to read the CPU and memory of scaled pods every second
    #[arg(long, accept_go_bool_syntax = false)]
    agent_usage: bool,

    /// One more flag for `plimsoll agent`, such as --agent-arg=--taint-on-rebalance; may be repeated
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
            image: flags.image,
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
