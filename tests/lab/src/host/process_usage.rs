//! A process's CPU time and memory, from `/proc`.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

use crate::Memory;

/// What a process has cost since it started.
#[derive(Clone, Copy, Debug)]
pub struct ProcessUsage {
    pub cpu_time: Duration,
    pub resident: Memory,
    pub peak_resident: Memory,
    /// The part of `resident` that is not mapped from a file.
    pub anonymous: Memory,
}

impl ProcessUsage {
    pub(crate) fn of(pid: u32) -> Result<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;

        // See proc_pid_stat(5): utime and stime are the 12th and 13th fields after the name.
        let (_name, fields) = stat
            .rsplit_once(')')
            .context("malformed process statistics")?;
        let times = fields.split_whitespace().skip(11).take(2);
        let ticks = times.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok(Self {
            cpu_time: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
            resident: read_memory(pid, "VmRSS:")?,
            peak_resident: read_memory(pid, "VmHWM:")?,
            anonymous: read_memory(pid, "RssAnon:")?,
        })
    }
}

pub fn read_memory(pid: u32, key: &str) -> Result<Memory> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(key));
    let kibibytes = line
        .context("the process has exited")?
        .trim_end_matches("kB");
    Ok(Memory {
        bytes: kibibytes.trim().parse::<u64>()? << 10,
    })
}
