//! Certificate files, reloaded when they change.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustls::RootCertStore;
use tokio::{fs::File, io::AsyncReadExt, sync::watch};
use tracing::{info, warn};

use super::identity::{TlsIdentity, parse_ca_bundle, parse_key_pair};

/// Polling sees through the symlink swap with which a kubelet updates a mounted Secret.
const POLL_PERIOD: Duration = Duration::from_secs(2);
const MAX_FILE_BYTES: usize = 4 << 20;

pub async fn watch_key_pair(certificate: &Path, key: &Path) -> Result<TlsIdentity> {
    let paths = vec![certificate.to_owned(), key.to_owned()];
    watch_files(paths, |files| parse_key_pair(&files[0], &files[1]))
        .await
        .map(TlsIdentity)
}

pub async fn watch_ca_bundle(bundle: &Path) -> Result<watch::Receiver<Arc<RootCertStore>>> {
    watch_files(vec![bundle.to_owned()], |files| parse_ca_bundle(&files[0])).await
}

/// The first load must succeed. After that, files that do not load leave the last value in force.
async fn watch_files<T: Send + Sync + 'static>(
    paths: Vec<PathBuf>,
    parse: fn(&[Vec<u8>]) -> Result<T>,
) -> Result<watch::Receiver<Arc<T>>> {
    let files = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect::<Vec<_>>()
        .join(" and ");
    let mut loaded = read_all(&paths).await?;
    let value = parse(&loaded).with_context(|| format!("cannot load {files}"))?;
    let (sender, receiver) = watch::channel(Arc::new(value));
    tokio::spawn(async move {
        while !sender.is_closed() {
            tokio::time::sleep(POLL_PERIOD).await;
            let reloaded = read_all(&paths).await.and_then(|contents| {
                if contents != loaded {
                    sender.send_replace(Arc::new(parse(&contents)?));
                    loaded = contents;
                    info!(files, "reloaded certificates");
                }
                Ok(())
            });
            if let Err(error) = reloaded {
                let error = format!("{error:#}");
                warn!(
                    files,
                    error, "cannot reload certificates; keeping the previous ones"
                );
            }
        }
    });
    Ok(receiver)
}

async fn read_all(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    let mut contents = Vec::new();
    for path in paths {
        contents.push(
            read_limited(path)
                .await
                .with_context(|| format!("cannot read {}", path.display()))?,
        );
    }
    Ok(contents)
}

async fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)
        .await?
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut content)
        .await?;
    ensure!(
        content.len() <= MAX_FILE_BYTES,
        "larger than {} MiB",
        MAX_FILE_BYTES >> 20
    );
    Ok(content)
}
