//! Child processes that cannot outlive their parent.
//!
//! Destructors do not run after Ctrl-C or `kill -9`, but the kernel always closes a dead process's
//! pipes. So each child is tied to a pipe, its lifeline, on which a shell waits for end of file.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, kill_process_group, prlimit};

use super::process_usage::{ProcessUsage, read_memory};
use crate::{Memory, PATIENCE, eventually};

/// Leaves a watcher in the process group, then becomes the program, which keeps the process id.
/// As the watcher is a member, the group's id cannot have been reused when it kills the group.
const GUARD: &str = r#"exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-"#;

const LOG_TAIL_LINES: usize = 40;

/// A long-running program with its output in a file. Dropping it kills its process group.
pub struct Process {
    child: Mutex<Child>,
    pid: Pid,
    log: PathBuf,
}

impl Process {
    /// Starts the program, arguments and added environment of `command`, appending to `log`.
    pub fn spawn(command: &Command, log: PathBuf) -> Result<Self> {
        let output = File::options().create(true).append(true).open(&log)?;
        let child = Command::new("sh")
            .args(["-c", GUARD, "lab-guard"])
            .arg(command.get_program())
            .args(command.get_args())
            .envs(
                command
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self {
            pid: Pid::from_child(&child),
            child: Mutex::new(child),
            log,
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child.lock().try_wait()?)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        ensure!(
            self.exit_status()?.is_none(),
            "the process has already exited"
        );
        Ok(kill_process(self.pid, signal)?)
    }

    /// Kills the process and its group, and waits until it is gone.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        if let Some(_lifeline) = child.stdin.take() {
            // Either call fails only if there is nothing left to end.
            let _ = kill_process_group(self.pid, Signal::KILL);
            let _ = child.wait();
        }
    }

    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        format!("the end of {}:\n{tail}\n", self.log.display())
    }

    /// Like [`eventually`], but gives up as soon as the process exits, and shows its log.
    pub async fn wait_until<T>(
        &self,
        description: &str,
        mut attempt: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        let outcome = eventually(description, PATIENCE, async || {
            match self.exit_status()? {
                Some(status) => Ok(Err(anyhow!(
                    "the process ended ({status}) before {description}"
                ))),
                None => attempt().await.map(Ok),
            }
        });
        outcome
            .await
            .flatten()
            .map_err(|error| anyhow!("{error:#}; {}", self.log_tail()))
    }

    pub fn process_usage(&self) -> Result<ProcessUsage> {
        ProcessUsage::of(self.pid())
    }

    /// Limits the data segment, which unlike a cgroup needs no root.
    pub fn cap_memory(&self, allowance: Memory) -> Result<()> {
        let cap = Some(read_memory(self.pid(), "VmData:")?.bytes + allowance.bytes);
        let limit = Rlimit {
            current: cap,
            maximum: cap,
        };
        prlimit(Some(self.pid), Resource::Data, limit)?;
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A script that cleans up once its standard input closes. Dropping it waits for that work.
pub struct CleanupProcess(Child);

impl CleanupProcess {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // Its own process group keeps the terminal's Ctrl-C from it.
        let child = command.stdin(Stdio::piped()).process_group(0).spawn();
        let program = command.get_program().display();
        Ok(Self(
            child.with_context(|| format!("cannot start {program}"))?,
        ))
    }

    pub fn has_exited(&mut self) -> Result<bool> {
        Ok(self.0.try_wait()?.is_some())
    }
}

impl Drop for CleanupProcess {
    fn drop(&mut self) {
        // `wait` closes the lifeline first. A destructor has nobody to report a failure to.
        let _ = self.0.wait();
    }
}

pub fn read_log(path: &Path) -> String {
    match fs::read(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) => format!("cannot read {}: {error}", path.display()),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use anyhow::bail;

    use super::*;

    #[tokio::test]
    async fn a_process_dies_when_its_lifeline_closes() -> Result<()> {
        let dir = tempfile::tempdir()?;
        let process = Process::spawn(Command::new("sleep").arg("600"), dir.path().join("log"))?;
        drop(process.child.lock().stdin.take());
        let exited = async || process.exit_status()?.context("still running");
        let status = eventually("it is killed", PATIENCE, exited).await?;
        assert_eq!(status.signal(), Some(Signal::KILL.as_raw()));
        Ok(())
    }

    #[tokio::test]
    async fn waiting_on_a_dead_process_fails_with_its_log() -> Result<()> {
        let dir = tempfile::tempdir()?;
        let mut command = Command::new("sh");
        command.args(["-c", "echo bad flag >&2; exit 2"]);
        let process = Process::spawn(&command, dir.path().join("log"))?;
        let outcome = process
            .wait_until::<()>("it is ready", async || bail!("not yet"))
            .await;
        let message = outcome.unwrap_err().to_string();
        assert!(
            message.contains("exit status: 2") && message.contains("bad flag"),
            "{message}"
        );
        Ok(())
    }
}
