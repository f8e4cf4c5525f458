//! `plimsoll status`.

use anyhow::Result;
use clap::Args;

use super::{
    client::{ClusterFlags, PrintFormat, print},
    go_flags::parse_object_name,
};
use crate::status;

#[derive(Args)]
pub struct Flags {
    /// The namespace whose scalers are listed [default: the context's namespace]
    #[arg(short, long, value_parser = parse_object_name, value_name = "NAME")]
    namespace: Option<String>,

    /// List the scalers of all namespaces.
    ///
    /// This flag takes precedence over `--namespace`.
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Print the list in a machine-readable format.
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<PrintFormat>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(flags: Flags) -> Result<()> {
    let client = flags.cluster.client().await?;
    let namespace = (flags.namespace).unwrap_or_else(|| client.default_namespace().to_owned());
    // As for kubectl, -A wins over -n.
    let namespace = (!flags.all_namespaces).then_some(&*namespace);
    let report = Box::pin(status::read_status(client, namespace)).await?;
    print(&match flags.output {
        Some(output) => output.render(&report)?,
        None => report.display(namespace).to_string(),
    })
}
