//! `plimsoll uninstall`.

use anyhow::Result;
use clap::Args;

use super::{client::ClusterFlags, go_flags::BoolFlag};
use crate::setup::{
    install::{UserDataPolicy, uninstall},
    manifests::Namespace,
};

#[derive(Args)]
pub struct Flags {
    /// The namespace that Plimsoll runs in.
    ///
    /// The context's namespace is not used. The namespace itself is never deleted.
    #[arg(short, long, default_value = Namespace::DEFAULT)]
    namespace: Namespace,

    /// Also delete Plimsoll's CRDs, all objects of their kinds, and the `plimsoll` ConfigMap.
    ///
    /// Quota claims and their CRD are kept.
    #[arg(long, accept_go_bool_syntax = false)]
    purge: bool,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(flags: Flags) -> Result<()> {
    let user_data = if flags.purge {
        UserDataPolicy::Delete
    } else {
        UserDataPolicy::Keep
    };
    uninstall(&flags.cluster.client().await?, &flags.namespace, user_data).await
}
