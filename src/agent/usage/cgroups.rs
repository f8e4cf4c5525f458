//! Finds containers' cgroups, and reads their CPU counters and working sets as cAdvisor does.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::model::{Bytes, ContainerId, CpuTime};

/// Under kind's systemd driver, which nests deepest, a container is at the fifth level.
const MAX_DEPTH: usize = 8;
const MAX_DIRECTORIES: usize = 50_000;
/// `memory.stat` has under 2 KiB.
const MAX_FILE_BYTES: usize = 8192;

/// The node's `/sys/fs/cgroup`.
pub struct CgroupTree {
    files: &'static CgroupFiles,
    cpu_root: PathBuf,
    memory_root: PathBuf,
}

/// The paths of one container's files.
pub struct ContainerCgroup {
    files: &'static CgroupFiles,
    cpu: PathBuf,
    memory_usage: PathBuf,
    memory_stat: PathBuf,
}

/// What the two versions of cgroups call the same numbers.
struct CgroupFiles {
    cpu_file: &'static str,
    /// What comes before the counter on its line.
    cpu_prefix: &'static str,
    nanoseconds_per_unit: u64,
    memory_file: &'static str,
    inactive_file_prefix: &'static str,
}

const V1: CgroupFiles = CgroupFiles {
    cpu_file: "cpuacct.usage",
    cpu_prefix: "",
    nanoseconds_per_unit: 1,
    memory_file: "memory.usage_in_bytes",
    inactive_file_prefix: "total_inactive_file ",
};

const V2: CgroupFiles = CgroupFiles {
    cpu_file: "cpu.stat",
    cpu_prefix: "usage_usec ",
    nanoseconds_per_unit: 1000,
    memory_file: "memory.current",
    inactive_file_prefix: "inactive_file ",
};

impl CgroupTree {
    pub fn open(root: &Path) -> io::Result<Self> {
        if root.join("cgroup.controllers").exists() {
            return Ok(Self {
                files: &V2,
                cpu_root: root.into(),
                memory_root: root.into(),
            });
        }
        let cpu_root = ["cpuacct", "cpu,cpuacct", "cpuacct,cpu"]
            .map(|it| root.join(it))
            .into_iter()
            .find(|it| it.is_dir());
        match cpu_root.zip(Some(root.join("memory")).filter(|it| it.is_dir())) {
            Some((cpu_root, memory_root)) => Ok(Self {
                files: &V1,
                cpu_root,
                memory_root,
            }),
            None => Err(io::Error::other(format!(
                "{} is neither a cgroup v2 mount nor has the v1 controllers cpuacct and memory",
                root.display()
            ))),
        }
    }

    /// The directories above a container's differ with the driver, the QoS class and the
    /// distribution, so they are searched and not predicted.
    pub fn find(&self, wanted: &BTreeSet<ContainerId>) -> HashMap<ContainerId, ContainerCgroup> {
        let (mut found, mut pending) = (HashMap::new(), vec![(PathBuf::new(), 1)]);
        for _ in 0..MAX_DIRECTORIES {
            let Some((parent, depth)) = pending.pop().filter(|_| found.len() < wanted.len()) else {
                break;
            };
            // A cgroup can vanish at any moment.
            let entries = fs::read_dir(self.cpu_root.join(&parent))
                .into_iter()
                .flatten()
                .flatten();
            for entry in entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())) {
                let name = entry.file_name();
                match container_id_in(&name.to_string_lossy()) {
                    // What is below a container's cgroup is the container's own to name.
                    Some(id) if wanted.contains(&id) => {
                        drop(found.insert(id, self.container(&parent.join(name))));
                    }
                    None if depth < MAX_DEPTH => pending.push((parent.join(name), depth + 1)),
                    _ => {}
                }
            }
        }
        found
    }

    fn container(&self, path: &Path) -> ContainerCgroup {
        let memory = self.memory_root.join(path);
        ContainerCgroup {
            files: self.files,
            cpu: self.cpu_root.join(path).join(self.files.cpu_file),
            memory_usage: memory.join(self.files.memory_file),
            memory_stat: memory.join("memory.stat"),
        }
    }
}

/// Runtimes put the id between a prefix and a suffix of their own. CRI-O's monitor process has a
/// cgroup with the same id.
fn container_id_in(name: &str) -> Option<ContainerId> {
    let mut words = name.split(['-', '.', ':']);
    words
        .find_map(ContainerId::from_hex)
        .filter(|_| !name.starts_with("crio-conmon-"))
}

impl ContainerCgroup {
    pub fn read_cpu_time(&self) -> io::Result<CpuTime> {
        let units = read_number(&self.cpu, self.files.cpu_prefix)?;
        Ok(CpuTime(
            units.saturating_mul(self.files.nanoseconds_per_unit),
        ))
    }

    pub fn read_working_set(&self) -> io::Result<Bytes> {
        let usage = read_number(&self.memory_usage, "")?;
        let inactive = read_number(&self.memory_stat, self.files.inactive_file_prefix)?;
        Ok(Bytes(usage.saturating_sub(inactive)))
    }
}

/// The kernel gives a whole cgroup file in one read, and each further system call would count on a full node.
fn read_number(file: &Path, prefix: &str) -> io::Result<u64> {
    let mut buffer = [0; MAX_FILE_BYTES];
    let length = File::open(file)?.read(&mut buffer)?;
    let text = str::from_utf8(&buffer[..length]).map_err(io::Error::other)?;
    let number = text
        .lines()
        .find_map(|line| line.strip_prefix(prefix)?.parse().ok());
    number.ok_or_else(|| {
        io::Error::other(format!("{} has no number after {prefix:?}", file.display()))
    })
}

#[cfg(test)]
pub(super) mod tests {
    use std::process::Command;

    use super::*;

    pub const HEX: &str = "5eed917563583925ffdbd40a64efb2aaffe58638e57add8becaf460fe74f5b1c";

    pub fn id() -> ContainerId {
        ContainerId::from_hex(HEX).unwrap()
    }

    fn write(root: &Path, directory: &str, files: &[(&str, &str)]) {
        let directory = root.join(directory.replace("ID", HEX));
        fs::create_dir_all(&directory).unwrap();
        for (name, text) in files {
            fs::write(directory.join(name), text).unwrap();
        }
    }

    /// A container with a working set of 700 bytes.
    pub fn write_v2(root: &Path, directory: &str, cpu_microseconds: u64) {
        write(root, "", &[("cgroup.controllers", "cpu memory\n")]);
        let cpu = format!("usage_usec {cpu_microseconds}\nuser_usec 1\n");
        let stat = "anon 1\nactive_file 2\ninactive_file 300\n";
        write(
            root,
            directory,
            &[
                ("cpu.stat", &cpu),
                ("memory.current", "1000\n"),
                ("memory.stat", stat),
            ],
        );
    }

    fn write_v1(root: &Path, directory: &str, cpu_microseconds: u64) {
        let cpu = format!("{cpu_microseconds}000\n");
        write(
            root,
            &format!("cpu,cpuacct/{directory}"),
            &[("cpuacct.usage", &cpu)],
        );
        let stat = "inactive_file 5\ntotal_inactive_file 300\n";
        write(
            root,
            &format!("memory/{directory}"),
            &[("memory.usage_in_bytes", "1000\n"), ("memory.stat", stat)],
        );
    }

    #[test]
    fn a_container_is_found_under_every_version_driver_runtime_and_qos_class() {
        let other = "0".repeat(15) + &"1".repeat(49);
        for directory in [
            "kubepods/pod1-2/ID",
            "kubepods/burstable/pod1-2/ID",
            "kubepods/besteffort/pod1-2/crio-ID",
            "kubepods.slice/kubepods-pod1_2.slice/cri-containerd-ID.scope",
            "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice/crio-ID.scope",
            "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod1_2.slice/docker-ID.scope",
            "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-pod1_2.slice/cri-containerd-ID.scope",
            "system.slice/containerd.service/kubepods-burstable-pod1_2.slice:cri-containerd:ID",
        ] {
            for write_cgroup in [write_v1, write_v2] {
                let root = tempfile::tempdir().unwrap();
                write_cgroup(root.path(), directory, 5);
                for impostor in [
                    "kubepods/crio-conmon-ID.scope",
                    &format!("kubepods/pod3/{other}/ID"),
                    &format!("{directory}/container"),
                ] {
                    write_cgroup(root.path(), impostor, 9);
                }
                let found = CgroupTree::open(root.path()).unwrap().find(&[id()].into());
                assert_eq!(
                    found[&id()].read_cpu_time().unwrap(),
                    CpuTime(5000),
                    "{directory}"
                );
                assert_eq!(
                    found[&id()].read_working_set().unwrap(),
                    Bytes(700),
                    "{directory}"
                );
            }
        }
    }

    #[test]
    #[ignore = "needs root and a cgroup2 mount"]
    fn the_cpu_counter_of_a_real_cgroup_v2_is_read() {
        let mounts = fs::read_to_string("/proc/mounts").unwrap();
        let mount = mounts
            .lines()
            .find(|it| it.contains(" cgroup2 "))
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap();
        let pod = tempfile::tempdir_in(mount).unwrap().keep();
        let cgroup = pod.join(format!("cri-containerd-{HEX}.scope"));
        fs::create_dir(&cgroup).unwrap();
        // The kernel ends it after one second of CPU time.
        let script = r#"echo $$ >"$0/cgroup.procs"; ulimit -t 1; while :; do :; done"#;
        Command::new("sh")
            .args(["-c", script])
            .arg(&cgroup)
            .output()
            .unwrap();
        let used = CgroupTree::open(Path::new(mount))
            .unwrap()
            .find(&[id()].into())
            .get(&id())
            .map(ContainerCgroup::read_cpu_time);
        for directory in [cgroup, pod] {
            fs::remove_dir(directory).unwrap();
        }
        let used = used.unwrap().unwrap();
        assert!(
            (CpuTime(800_000_000)..CpuTime(1_300_000_000)).contains(&used),
            "{used:?}"
        );
    }
}
