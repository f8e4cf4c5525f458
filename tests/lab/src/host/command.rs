//! Commands that run to completion.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::{io::AsyncWriteExt, process::Command};

/// Runs `command` and returns what it printed, or fails with its standard error.
pub async fn output(command: &mut Command) -> Result<String> {
    output_with_input(command, &[]).await
}

/// Like [`output`], with `input` on the command's standard input.
pub async fn output_with_input(command: &mut Command, input: &[u8]) -> Result<String> {
    let description = describe(command);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot run `{description}`"))?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let feed = async move { stdin.write_all(input).await };
    let (written, output) = tokio::join!(feed, child.wait_with_output());
    let output = output?;
    ensure!(
        output.status.success(),
        "`{description}` failed ({}): {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    written.with_context(|| format!("`{description}` did not read its input"))?;
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs `command` with its output, such as a progress bar, on this process's standard error.
pub async fn show(command: &mut Command) -> Result<()> {
    let description = describe(command);
    let status = command
        .stdout(std::io::stderr())
        .kill_on_drop(true)
        .status()
        .await;
    let status = status.with_context(|| format!("cannot run `{description}`"))?;
    ensure!(status.success(), "`{description}` failed ({status})");
    Ok(())
}

fn describe(command: &Command) -> String {
    let command = command.as_std();
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}
