//! The directory that holds a lab's keys, data and logs.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};

use super::process::CleanupProcess;

/// Tries again because, after a `kill -9`, the lab's programs may write a little longer.
const REMOVE: &str = r#"read -r _; for _ in 1 2 3 4 5; do rm -rf "$1" && break; sleep 1; done"#;

/// A private temporary directory, removed however the process ends, unless `LAB_KEEP` is set.
pub struct Scratch {
    path: PathBuf,
    _janitor: Option<CleanupProcess>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let dir = tempfile::Builder::new()
            .prefix("plimsoll-lab-")
            .permissions(private)
            .tempdir()?;
        let janitor = if env::var_os("LAB_KEEP").is_some() {
            eprintln!("lab: keeping {}", dir.path().display());
            None
        } else {
            let mut remove = Command::new("sh");
            remove.args(["-c", REMOVE, "lab-janitor"]).arg(dir.path());
            Some(CleanupProcess::spawn(
                remove.stdout(Stdio::null()).stderr(Stdio::null()),
            )?)
        };
        Ok(Self {
            path: dir.keep(),
            _janitor: janitor,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Replaces a file in one step, so that a program that watches it never reads half of it.
pub fn write(path: PathBuf, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    let draft = path.with_added_extension("draft");
    fs::write(&draft, contents)
        .and_then(|()| fs::rename(&draft, &path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
