//! `plimsoll install`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::{
    client::ClusterFlags,
    go_flags::{BoolFlag, parse_positive_duration},
    manifests::InstallFlags,
};
use crate::setup::{
    install::{OldSettingsPolicy, TakeOverPolicy, find_custom_image, install},
    manifests::InstallOptions,
};

#[derive(Args)]
pub struct Flags {
    /// Replace another provider of the APIs, such as metrics-server.
    ///
    /// Without this flag, the command stops and changes nothing if another provider serves one of
    /// them. `plimsoll uninstall` returns the APIs to that provider.
    #[arg(long, accept_go_bool_syntax = false)]
    take_over: bool,

    /// Allow an upgrade to drop the settings that these flags do not repeat.
    ///
    /// Without this flag, the command stops and names any flag of the running installation, other
    /// than `--image`, that you left out.
    #[arg(long, accept_go_bool_syntax = false)]
    reset: bool,

    /// How long to wait for the replicas to become ready.
    #[arg(long, default_value = "5m", value_parser = parse_positive_duration, value_name = "DURATION")]
    timeout: Duration,

    #[command(flatten)]
    install: InstallFlags,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(flags: Flags) -> Result<()> {
    let take_over = if flags.take_over {
        TakeOverPolicy::Allowed
    } else {
        TakeOverPolicy::Refused
    };
    let old_settings = if flags.reset {
        OldSettingsPolicy::Drop
    } else {
        OldSettingsPolicy::Protect
    };
    let keeps_image = flags.install.image.is_none() && !flags.reset;
    let mut options: InstallOptions = flags.install.try_into()?;
    let client = flags.cluster.client().await?;
    if keeps_image && let Some(image) = find_custom_image(&client, &options.namespace).await? {
        options.image = image;
    }
    install(&client, &options, take_over, old_settings, flags.timeout).await
}
