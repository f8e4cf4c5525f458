//! Installs pinned versions of the programs into the user's cache.

use std::{
    env,
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tokio::{process::Command, task::spawn_blocking};

use super::{Program, download, go_architecture, which};
use crate::host::command;

const KUBERNETES_VERSION: &str = "1.34.3";
const CONDA_ETCD_VERSION: &str = "3.4.16";
const UPSTREAM_ETCD_VERSION: &str = "3.6.5";

const KUBERNETES_RELEASES: &str = "https://dl.k8s.io/release";
const ETCD_RELEASES: &str = "https://github.com/etcd-io/etcd/releases/download";

/// Returns the directory that holds Kubernetes and etcd, installing them on first use.
pub async fn pinned() -> Result<PathBuf> {
    let packages = ["server", "client", "node"]
        .map(|part| format!("kubernetes-{part}={KUBERNETES_VERSION}"))
        .into_iter()
        .chain([format!("etcd={CONDA_ETCD_VERSION}")]);
    cached(
        &format!("kubernetes-{KUBERNETES_VERSION}"),
        async |prefix| match conda() {
            Some(conda) => from_conda_forge(&conda, prefix, packages).await,
            None => from_upstream(KUBERNETES_RELEASES, ETCD_RELEASES, &prefix.join("bin")).await,
        },
    )
    .await
}

/// Has `install` fill the cache's directory `name`, unless it has before, and returns its `bin`.
pub async fn cached(name: &str, install: impl AsyncFnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let _lock = lock(name).await?;
    let prefix = cache_dir()?.join(name);
    let (bin, complete) = (prefix.join("bin"), prefix.join("complete"));
    if complete.exists() {
        return Ok(bin);
    }
    if prefix.exists() {
        fs::remove_dir_all(&prefix).context("cannot clear an interrupted installation")?;
    }
    // Not `eprintln!`, which the test harness would hold back through a wait of minutes.
    let notice = format!("lab: installing {}\n", prefix.display());
    std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes())?;

    install(&prefix).await.with_context(|| {
        format!("cannot install {name}; put your own on PATH, as docs/development/lab.md describes")
    })?;
    File::create(complete)?;
    Ok(bin)
}

/// Excludes other threads and processes that lock `name`, until the file is dropped.
async fn lock(name: &str) -> Result<File> {
    let cache = cache_dir()?;
    fs::create_dir_all(&cache)?;
    let file = File::create(cache.join(format!("{name}.lock")))?;
    Ok(spawn_blocking(move || file.lock().map(|()| file)).await??)
}

fn cache_dir() -> Result<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME")
        .filter(|dir| !dir.is_empty())
        .map(PathBuf::from);
    let cache = configured.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache
        .context("set HOME or XDG_CACHE_HOME")?
        .join("plimsoll-lab"))
}

pub fn conda() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(which)
}

pub async fn from_conda_forge(
    conda: &Path,
    prefix: &Path,
    packages: impl IntoIterator<Item = String>,
) -> Result<()> {
    // All prefixes share conda's own cache of packages.
    let _lock = lock("conda").await?;
    let mut create = Command::new(conda);
    create
        .args([
            "create",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix)
        .args(packages);
    command::show(&mut create).await
}

/// Only unpacks the packages into `root`: installing them would need root, and start servers.
pub async fn unpack_debian(packages: &[&str], root: &Path) -> Result<()> {
    const UNPACK: &str = r#"apt-get download "$@"
        for package in ./*.deb; do dpkg-deb --extract "$package" ..; done"#;
    fs::create_dir_all(root)?;
    let downloads = tempfile::tempdir_in(root)?;
    let mut unpack = Command::new("sh");
    unpack.args(["-ec", UNPACK, "unpack"]).args(packages);
    command::output(unpack.current_dir(&downloads))
        .await
        .map(drop)
}

async fn from_upstream(kubernetes_releases: &str, etcd_releases: &str, bin: &Path) -> Result<()> {
    let arch = go_architecture()?;
    fs::create_dir_all(bin)?;
    for name in Program::KUBERNETES.map(Program::name) {
        let url = format!("{kubernetes_releases}/v{KUBERNETES_VERSION}/bin/linux/{arch}/{name}");
        download::verified(&url, &format!("{url}.sha256"), &bin.join(name)).await?;
        fs::set_permissions(bin.join(name), Permissions::from_mode(0o755))?;
    }

    let release = format!("{etcd_releases}/v{UPSTREAM_ETCD_VERSION}");
    let folder = format!("etcd-v{UPSTREAM_ETCD_VERSION}-linux-{arch}");
    let (url, checksums) = (
        format!("{release}/{folder}.tar.gz"),
        format!("{release}/SHA256SUMS"),
    );
    from_archive(&url, &checksums, &format!("{folder}/etcd"), bin).await
}

/// Puts `member`, a program in the top folder of the archive at `url`, into `bin`.
pub async fn from_archive(url: &str, checksums: &str, member: &str, bin: &Path) -> Result<()> {
    fs::create_dir_all(bin)?;
    let archive = bin.join("download.tar.gz");
    download::verified(url, checksums, &archive).await?;
    let mut tar = Command::new("tar");
    tar.args([
        "--extract",
        "--gzip",
        "--no-same-owner",
        "--strip-components=1",
        "--file",
    ]);
    command::output(tar.arg(&archive).arg("-C").arg(bin).arg(member)).await?;
    Ok(fs::remove_file(archive)?)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use bytes::Bytes;
    use http::{Request, Response};
    use http_body_util::Full;
    use hyper::{server::conn::http1, service::service_fn};
    use hyper_util::rt::TokioIo;
    use tokio::net::TcpListener;

    use super::*;

    /// Publishes stand-ins for the releases, laid out as upstream's are.
    const PUBLISH: &str = r#"
        mkdir -p "$KUBERNETES" "$ETCD/$FOLDER"
        for name in "$@"; do
          echo "$name" >"$KUBERNETES/$name"
          sha256sum <"$KUBERNETES/$name" | cut -d' ' -f1 >"$KUBERNETES/$name.sha256"
        done
        cd "$ETCD"
        echo etcd >"$FOLDER/etcd"
        echo other >another-platform.tar.gz
        tar -czf "$FOLDER.tar.gz" "$FOLDER"
        sha256sum ./*.tar.gz | sed 's|\./||' >SHA256SUMS
    "#;

    /// Serves the files under `root` on loopback, and returns their base URL.
    async fn serve(root: PathBuf) -> Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(async move {
            let file = |request: Request<_>| {
                let body = fs::read(root.join(&request.uri().path()[1..])).unwrap();
                async { Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(body)))) }
            };
            while let Ok((tcp, _)) = listener.accept().await {
                let http = http1::Builder::new();
                http.serve_connection(TokioIo::new(tcp), service_fn(file))
                    .await
                    .unwrap();
            }
        });
        Ok(url)
    }

    #[tokio::test]
    async fn upstream_releases_install_only_if_their_checksums_match() -> Result<()> {
        let (site, target) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let arch = go_architecture()?;
        let kubernetes = site
            .path()
            .join(format!("v{KUBERNETES_VERSION}/bin/linux/{arch}"));
        let mut publish = Command::new("sh");
        publish
            .args(["-ec", PUBLISH, "publish"])
            .args(Program::KUBERNETES.map(Program::name))
            .env("KUBERNETES", &kubernetes)
            .env(
                "ETCD",
                site.path().join(format!("v{UPSTREAM_ETCD_VERSION}")),
            )
            .env(
                "FOLDER",
                format!("etcd-v{UPSTREAM_ETCD_VERSION}-linux-{arch}"),
            );
        command::output(&mut publish).await?;
        let url = serve(site.path().to_owned()).await?;

        let intact = target.path().join("intact");
        from_upstream(&url, &url, &intact).await?;
        for name in Program::KUBERNETES
            .into_iter()
            .chain([Program::Etcd])
            .map(Program::name)
        {
            assert_eq!(fs::read_to_string(intact.join(name))?.trim(), name);
        }

        fs::write(kubernetes.join("kubelet"), "damaged")?;
        let damaged = target.path().join("damaged");
        let error = from_upstream(&url, &url, &damaged).await.unwrap_err();
        assert!(error.to_string().contains("checksum"), "{error}");
        assert!(!damaged.join("kubelet").exists());
        Ok(())
    }
}
