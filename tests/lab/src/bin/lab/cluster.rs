//! A cluster with a real node, in which to install the release image by hand.

use std::path::PathBuf;

use anyhow::Result;
use plimsoll_lab::{Image, Lab, Program};

use crate::product::{self, Profile};

#[derive(clap::Args)]
pub struct Args {
    /// The image to load on the node [default: the one that release/image.sh has built]
    #[arg(long, value_name = "ARCHIVE")]
    image: Option<PathBuf>,
    /// Offer this plimsoll binary as the CLI instead of building one.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let archive = args.image.map_or_else(Image::release_archive, Ok)?;
    let binary = product::given_or_built(args.binary, Profile::Dev).await?;
    let redis = Image::redis().await?;
    println!("Starting a real Kubernetes control plane and a real node...");
    let lab = Lab::builder().real_node().start().await?;
    lab.real_node().import(&archive).await?;
    lab.real_node().load(&redis).await?;

    let programs = lab.program(Program::Kubectl).with_file_name("");
    println!("\nThe cluster runs until Ctrl-C. In another terminal:\n");
    println!(
        "  export KUBECONFIG={} PATH={}:{}:$PATH",
        lab.kubeconfig().display(),
        binary.with_file_name("").display(),
        programs.display()
    );
    Ok(tokio::signal::ctrl_c().await?)
}
