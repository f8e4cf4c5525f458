//! Downloads that are checked against their published SHA-256 sums.

use std::{
    fmt::Write,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use ring::digest;
use tokio::{process::Command, task::spawn_blocking};

use crate::host::command;

/// Downloads `url`. It appears at `destination` only if it matches its sum at `checksums_url`.
pub async fn verified(url: &str, checksums_url: &str, destination: &Path) -> Result<()> {
    let file_name = url.rsplit('/').next().unwrap_or(url);
    let checksums = command::output(curl(checksums_url).args(["--silent", "--show-error"])).await?;
    let expected = published_sum(&checksums, file_name)
        .with_context(|| format!("{checksums_url} has no checksum for {file_name}"))?;

    let draft = destination.with_added_extension("draft");
    command::show(curl(url).args(["--progress-bar", "--output"]).arg(&draft)).await?;
    let actual = sha256(&draft).await?;
    ensure!(
        actual == expected,
        "{url} has the checksum {actual}, but {expected} is published"
    );
    Ok(fs::rename(draft, destination)?)
}

/// curl already knows the user's proxies and trusted roots.
fn curl(url: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args([
        "--fail",
        "--location",
        "--proto-redir",
        "=https",
        "--retry",
        "3",
    ]);
    curl.arg(url);
    curl
}

/// Reads either a bare sum or the output of `sha256sum`.
fn published_sum<'a>(checksums: &'a str, file_name: &str) -> Option<&'a str> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words
            .next()
            .is_none_or(|name| name == file_name)
            .then_some(sum)
    })
}

/// A file's SHA-256 sum, in hexadecimal.
pub async fn sha256(path: &Path) -> Result<String> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    spawn_blocking(move || {
        let mut context = digest::Context::new(&digest::SHA256);
        while let chunk @ [_, ..] = file.fill_buf()? {
            context.update(chunk);
            let length = chunk.len();
            file.consume(length);
        }
        let mut hex = String::new();
        context
            .finish()
            .as_ref()
            .iter()
            .try_for_each(|byte| write!(hex, "{byte:02x}"))?;
        Ok(hex)
    })
    .await?
}
