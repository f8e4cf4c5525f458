//! Turns a reading of each watched container in every second into its mean CPU over a sliding window.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use super::cgroups::{CgroupTree, ContainerCgroup};
use crate::{
    model::{ContainerId, CpuTime, WallTime},
    usage_protocol::{ContainerReport, UsageReport},
};

/// Fifteen readings back, allowing for jitter. People have tuned their targets to windows of that
/// length, so a burst that such a window evens out must not show here either.
const MIN_WINDOW: Duration = Duration::from_millis(14_500);
/// After a longer pause between two readings, the window starts again.
const MAX_GAP: Duration = Duration::from_secs(5);
/// A container that has no cgroup now is unlikely to get one, and each search reads the whole tree.
const SEARCH_RETRY: Duration = Duration::from_secs(30);

pub struct CgroupSampler {
    cgroup_root: PathBuf,
    containers: BTreeMap<ContainerId, ContainerState>,
}

enum ContainerState {
    NoCgroup {
        retry_at: Instant,
    },
    Found {
        cgroup: ContainerCgroup,
        readings: VecDeque<(Instant, CpuTime)>,
    },
}

impl CgroupSampler {
    pub fn new(cgroup_root: PathBuf) -> Self {
        Self {
            cgroup_root,
            containers: BTreeMap::new(),
        }
    }

    /// A container is in the report once it has been watched for a whole window. `clock` is asked
    /// right after each reading.
    pub fn sample(
        &mut self,
        watched: &BTreeSet<ContainerId>,
        wall: WallTime,
        clock: impl Fn() -> Instant,
    ) -> UsageReport {
        let mut report = UsageReport {
            unix_milliseconds: wall
                .since(WallTime::default())
                .as_millis()
                .try_into()
                .unwrap_or(0),
            ..UsageReport::default()
        };
        if let Err(error) = self.find_cgroups(watched, clock()) {
            report.error = error.to_string();
        }
        for (id, state) in &mut self.containers {
            if let ContainerState::Found { cgroup, readings } = state {
                match read_container(*id, cgroup, readings, &clock) {
                    Ok(container) => report.containers.extend(container),
                    // The next second may do better.
                    Err(_)
                        if readings
                            .back()
                            .is_some_and(|(at, _)| clock() - *at < MAX_GAP) => {}
                    Err(_) => {
                        *state = ContainerState::NoCgroup {
                            retry_at: clock() + SEARCH_RETRY,
                        }
                    }
                }
            }
            if matches!(state, ContainerState::NoCgroup { .. }) {
                report.without_cgroup.push(id.0.get());
            }
        }
        report
    }

    fn find_cgroups(&mut self, watched: &BTreeSet<ContainerId>, now: Instant) -> io::Result<()> {
        self.containers.retain(|id, state| {
            watched.contains(id)
                && !matches!(state, ContainerState::NoCgroup { retry_at } if now >= *retry_at)
        });
        let tree = CgroupTree::open(&self.cgroup_root)?;
        let new: BTreeSet<_> = (watched.iter().copied())
            .filter(|id| !self.containers.contains_key(id))
            .collect();
        let mut found = tree.find(&new);
        for id in new {
            let state = match found.remove(&id) {
                Some(cgroup) => ContainerState::Found {
                    cgroup,
                    readings: VecDeque::new(),
                },
                None => ContainerState::NoCgroup {
                    retry_at: now + SEARCH_RETRY,
                },
            };
            self.containers.insert(id, state);
        }
        Ok(())
    }
}

fn read_container(
    id: ContainerId,
    cgroup: &ContainerCgroup,
    readings: &mut VecDeque<(Instant, CpuTime)>,
    clock: impl Fn() -> Instant,
) -> io::Result<Option<ContainerReport>> {
    let working_set = cgroup.read_working_set()?;
    let (cpu, now) = (cgroup.read_cpu_time()?, clock());
    if (readings.back()).is_some_and(|(at, before)| now - *at > MAX_GAP || cpu < *before) {
        readings.clear();
    }
    readings.push_back((now, cpu));
    let Some(start) = readings.iter().rposition(|(at, _)| now - *at >= MIN_WINDOW) else {
        return Ok(None);
    };
    readings.drain(..start);
    let (began, cpu_at_start) = readings[0];
    Ok(Some(ContainerReport {
        id: id.0.get(),
        cpu_nanoseconds: cpu.0,
        cpu_nanoseconds_in_window: cpu.0 - cpu_at_start.0,
        window_milliseconds: (now - began).as_millis().try_into().unwrap_or(u32::MAX),
        working_set_bytes: working_set.0,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::usage::cgroups::tests::{id, write_v2};

    /// The millicores reported at each `(second, CPU milliseconds)`.
    fn reported(readings: impl IntoIterator<Item = (u64, u64)>) -> Vec<Option<u64>> {
        let (root, origin) = (tempfile::tempdir().unwrap(), Instant::now());
        let mut sampler = CgroupSampler::new(root.path().into());
        let sample = |(second, cpu_milliseconds): (u64, u64)| {
            write_v2(root.path(), "kubepods/pod1/ID", cpu_milliseconds * 1000);
            let report = sampler.sample(&[id()].into(), WallTime::now(), || {
                origin + Duration::from_secs(second)
            });
            let container = report.containers.first()?;
            Some(
                container.cpu_nanoseconds_in_window
                    / u64::from(container.window_milliseconds)
                    / 1000,
            )
        };
        readings.into_iter().map(sample).collect()
    }

    #[test]
    fn a_burst_of_one_second_is_spread_over_fifteen() {
        let with_burst =
            (0..40).map(|second| (second, second * 100 + if second >= 20 { 1500 } else { 0 }));
        let expected = [
            [None; 15].as_slice(),
            &[Some(100); 5],
            &[Some(200); 15],
            &[Some(100); 5],
        ];
        assert_eq!(reported(with_burst), expected.concat());
    }

    #[test]
    fn the_window_starts_again_after_a_pause_or_a_reset() {
        for next in [(30, 3000), (16, 0)] {
            let values = reported((0..16).map(|second| (second, second * 100)).chain([next]));
            assert_eq!(values[15..], [Some(100), None]);
        }
    }

    #[test]
    fn a_missing_mount_and_a_missing_cgroup_are_reported() {
        let root = tempfile::tempdir().unwrap();
        let mut sampler = CgroupSampler::new(root.path().into());
        let mut sample = || sampler.sample(&[id()].into(), WallTime::now(), Instant::now);
        assert!(sample().error.contains("neither a cgroup v2 mount"));
        write_v2(root.path(), "kubepods/pod1", 0);
        assert_eq!(sample().without_cgroup, [id().0.get()]);
    }
}
