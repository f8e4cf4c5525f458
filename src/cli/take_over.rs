//! `plimsoll take-over`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::{client::ClusterFlags, go_flags::parse_positive_duration};
use crate::setup::{
    install::take_over,
    manifests::{ApiSelection, InstallOptions, Namespace},
};

#[derive(Args)]
pub struct Flags {
    /// The namespace that Plimsoll runs in
    #[arg(short, long, default_value = Namespace::DEFAULT)]
    namespace: Namespace,

    /// The APIs to move to Plimsoll, such as metrics,custom. The install must have them among its APIs
    #[arg(long, default_value = "metrics", value_name = "NAMES")]
    apis: ApiSelection,

    /// How long to wait for the replicas to become ready
    #[arg(long, default_value = "5m", value_parser = parse_positive_duration, value_name = "DURATION")]
    timeout: Duration,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(flags: Flags) -> Result<()> {
    let options = InstallOptions {
        apis: flags.apis,
        ..InstallOptions::new(flags.namespace)
    };
    take_over(&flags.cluster.client().await?, &options, flags.timeout).await
}
