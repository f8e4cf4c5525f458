//! The namespaces that seal a real node off from the host. `sandbox.sh` makes them.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::Path,
    process::Command,
};

use anyhow::{Result, anyhow, ensure};

use super::{CNI_PLUGINS, RealNode};
use crate::{
    PATIENCE, eventually,
    host::{
        network::Network,
        process::{CleanupProcess, read_log},
        scratch,
    },
    programs::which,
};

const SCRIPT: &str = "sandbox.sh";
const PACKAGES: &str = "containerd containernetworking-plugins busybox-static iproute2 iptables";

/// Dropping it ends every process in it, pods included, and removes its cgroups.
pub struct Sandbox {
    holder: u32,
    _janitor: CleanupProcess,
}

impl Sandbox {
    pub async fn start(dir: &Path) -> Result<Self> {
        check_host()?;
        let script = scratch::write(dir.join(SCRIPT), include_str!("sandbox.sh"))?;
        let log = dir.join("sandbox.log");
        let output = File::create(&log)?;
        let mut hold = Command::new("bash");
        hold.arg(script).args(["hold", &RealNode::IP.to_string()]);
        let mut janitor = CleanupProcess::spawn(hold.stdout(output.try_clone()?).stderr(output))?;

        eventually("the sandbox is sealed", PATIENCE, async || {
            if janitor.has_exited()? {
                return Ok(Err(anyhow!(
                    "cannot make a real node's namespaces: {}",
                    read_log(&log)
                )));
            }
            ensure!(dir.join("sealed").exists(), "{}", read_log(&log));
            Ok(Ok(()))
        })
        .await??;
        let holder = fs::read_to_string(dir.join("sandbox.pid"))?
            .trim()
            .parse()?;
        Ok(Self {
            holder,
            _janitor: janitor,
        })
    }

    pub fn network(&self) -> Network {
        Network::Sealed(format!("/proc/{}/ns/net", self.holder).into())
    }

    /// A command that runs `program` in all the namespaces of the sandbox in `dir`.
    pub fn command(dir: &Path, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("bash");
        command.arg(dir.join(SCRIPT)).arg("run").arg(program);
        command
    }
}

fn check_host() -> Result<()> {
    ensure!(
        rustix::process::geteuid().is_root(),
        "a real node needs root"
    );
    ensure!(
        Path::new("/sys/fs/cgroup/memory/cgroup.procs").exists(),
        "a real node needs cgroup v1, and this machine has no v1 memory hierarchy"
    );
    let programs = [
        "containerd",
        "ctr",
        "runc",
        "busybox",
        "ip",
        "iptables",
        "unshare",
        "nsenter",
    ];
    let mut missing: Vec<_> = programs
        .into_iter()
        .filter(|name| which(name).is_none())
        .collect();
    missing.extend((!Path::new(CNI_PLUGINS).is_dir()).then_some(CNI_PLUGINS));
    ensure!(
        missing.is_empty(),
        "a real node needs {}; on Debian, install {PACKAGES}",
        missing.join(", ")
    );
    Ok(())
}
