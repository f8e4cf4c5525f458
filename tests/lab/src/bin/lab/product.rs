//! Builds the `plimsoll` binary.

use std::{env, path::PathBuf, process::Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::Command;

#[derive(Clone, Copy)]
pub enum Profile {
    Dev,
    Release,
}

/// The binary that `--binary` names, or else a new build.
pub async fn given_or_built(given: Option<PathBuf>, profile: Profile) -> Result<PathBuf> {
    match given {
        Some(binary) => {
            // The server starts only after its fleet, which can take minutes.
            ensure!(
                binary.is_file(),
                "--binary {}: no such file",
                binary.display()
            );
            Ok(binary)
        }
        None => build(profile).await,
    }
}

/// Returns the path of the binary, wherever Cargo is set to put it.
pub async fn build(profile: Profile) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
        .args([
            "build",
            "--bin=plimsoll",
            "--message-format=json-render-diagnostics",
        ])
        .arg(match profile {
            Profile::Dev => "--profile=dev",
            Profile::Release => "--profile=release",
        })
        .stdout(Stdio::piped());
    // `cargo run` describes this package in variables that some build scripts watch. Passing them
    // on would rebuild those crates, and all that depends on them, on every run.
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&*name);
        }
    }
    let output = cargo
        .spawn()
        .context("cannot run cargo")?
        .wait_with_output()
        .await?;
    ensure!(output.status.success(), "plimsoll did not build");

    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .context("cargo reported no executable")
}
