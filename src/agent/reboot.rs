//! Asks systemd for an orderly reboot.

use std::{io, str::FromStr};

/// The systemd process to signal.
#[derive(Clone, Copy, Debug)]
pub struct Systemd {
    /// Positive: to `kill`, the other numbers mean whole groups of processes.
    pid: i32,
}

impl FromStr for Systemd {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pid = text.trim().parse().ok().filter(|pid| *pid > 0);
        let pid = pid.ok_or("expected the id of a process, which is 1 or more")?;
        Ok(Self { pid })
    }
}

impl Systemd {
    #[cfg(target_os = "linux")]
    pub(super) fn reboot(self) -> io::Result<()> {
        use rustix_libc_wrappers::{
            process::SignalExt,
            rustix::process::{Pid, Signal, kill_process},
        };

        /// SIGRTMIN+5 as systemd's C library counts, glibc. Ours may be musl, which starts one higher.
        const REBOOT: i32 = 34 + 5;

        let target = Pid::from_raw(self.pid).zip(Signal::from_raw(REBOOT));
        let (pid, signal) = target.ok_or(io::ErrorKind::Unsupported)?;
        Ok(kill_process(pid, signal)?)
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn reboot(self) -> io::Result<()> {
        Err(io::Error::other(format!("{} is no systemd", self.pid)))
    }
}
