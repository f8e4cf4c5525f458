//! Container images, built from a program on this machine without Docker.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::process::Command;

use crate::{
    host::command,
    programs::{ServerPackage, go_architecture, sha256, which},
};

/// An image of one program and the shared libraries that it needs.
#[must_use]
pub struct Image {
    tag: String,
    program: PathBuf,
    installed_at: String,
    entrypoint: Vec<String>,
    user: u32,
    links: Vec<String>,
    /// These keep their paths, by which they find their libraries, and get a link in `/bin`.
    other_programs: Vec<PathBuf>,
}

impl Image {
    /// An image that runs `program` from `installed_at`, as the unprivileged user 65532.
    pub fn new(tag: &str, program: impl Into<PathBuf>, installed_at: &str) -> Self {
        Self {
            tag: tag.to_owned(),
            program: program.into(),
            installed_at: installed_at.to_owned(),
            entrypoint: vec![installed_at.to_owned()],
            user: 65532,
            links: Vec::new(),
            other_programs: Vec::new(),
        }
    }

    /// `redis:lab`, which has a shell as its entrypoint, `redis-server` and `redis-cli`.
    pub async fn redis() -> Result<Self> {
        let dir = ServerPackage::Redis.locate().await?;
        Ok(Self {
            other_programs: ["redis-server", "redis-cli"].map(|it| dir.join(it)).into(),
            ..Self::busybox("redis:lab", &["sh"]).await?
        })
    }

    /// The archive that `release/image.sh` has built for this machine.
    pub fn release_archive() -> Result<PathBuf> {
        let architecture = go_architecture()?;
        let dist = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../dist");
        let archive = dist.join(format!("image-{architecture}.tar"));
        ensure!(
            archive.is_file(),
            "the image is not built yet; run: release/image.sh {architecture}"
        );
        Ok(archive)
    }

    pub(super) async fn busybox(tag: &str, entrypoint: &[&str]) -> Result<Self> {
        let busybox = which("busybox").context("busybox is not on PATH")?;
        let applets = command::output(Command::new(&busybox).arg("--list")).await?;
        Ok(Self {
            entrypoint: entrypoint.iter().map(ToString::to_string).collect(),
            links: applets
                .lines()
                .filter(|&name| name != "busybox")
                .map(String::from)
                .collect(),
            user: 0,
            ..Self::new(tag, busybox, "/bin/busybox")
        })
    }

    /// Builds the image in the empty directory `work`, and returns an archive like `docker save`'s.
    pub(super) async fn build(&self, work: &Path) -> Result<PathBuf> {
        let root = work.join("root");
        let program = copy_into(&root, &self.program, &self.installed_at)?;
        for other in &self.other_programs {
            copy_into(&root, other, &other.to_string_lossy())?;
            let name = other.file_name().context("a program has no name")?;
            symlink(other, root.join("bin").join(name))?;
        }
        for each in self.other_programs.iter().chain([&self.program]) {
            for library in shared_libraries(each).await? {
                copy_into(&root, Path::new(&library), &library)?;
            }
        }
        for link in &self.links {
            symlink(&self.installed_at, program.with_file_name(link))?;
        }
        fs::create_dir_all(root.join("tmp"))?;
        fs::set_permissions(root.join("tmp"), Permissions::from_mode(0o1777))?;
        tar(work, &["layer.tar", "--mode=a+rX", "-C", "root", "."]).await?;

        let layer = sha256(&work.join("layer.tar")).await?;
        let config = json!({
            "architecture": go_architecture()?,
            "os": "linux",
            "config": {
                "Entrypoint": self.entrypoint,
                "Env": ["PATH=/bin"],
                "User": format!("{0}:{0}", self.user),
            },
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{layer}")]},
        });
        let manifest =
            json!([{"Config": "config.json", "RepoTags": [self.tag], "Layers": ["layer.tar"]}]);
        fs::write(work.join("config.json"), config.to_string())?;
        fs::write(work.join("manifest.json"), manifest.to_string())?;
        tar(
            work,
            &["image.tar", "manifest.json", "config.json", "layer.tar"],
        )
        .await?;
        Ok(work.join("image.tar"))
    }
}

fn copy_into(root: &Path, source: &Path, installed_at: &str) -> Result<PathBuf> {
    let target = root.join(installed_at.trim_start_matches('/'));
    fs::create_dir_all(target.parent().unwrap_or(root))?;
    fs::copy(source, &target).with_context(|| format!("cannot copy {}", source.display()))?;
    Ok(target)
}

async fn shared_libraries(program: &Path) -> Result<Vec<String>> {
    // For a static program ldd fails, and lists nothing.
    let output = Command::new("ldd")
        .arg(program)
        .output()
        .await
        .context("cannot run ldd")?;
    let listing = String::from_utf8(output.stdout)?;
    ensure!(
        !listing.contains("not found"),
        "{} lacks libraries:\n{listing}",
        program.display()
    );
    Ok(listing
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
        .map(String::from)
        .collect())
}

async fn tar(work: &Path, args: &[&str]) -> Result<()> {
    command::output(Command::new("tar").current_dir(work).arg("-cf").args(args))
        .await
        .map(drop)
}
