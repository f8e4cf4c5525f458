#!/usr/bin/env bash
# Namespaces in which a real kubelet leaves the host alone: no route out, a cgroup subtree of its
# own, and copies of the sysctls that it sets.
#   sandbox.sh hold NODE_IP    make them; when standard input closes, end all that is in them
#   sandbox.sh run COMMAND...  run a command in them
# State is kept beside this script.
set -euo pipefail
dir=$(dirname "$0")

# Prints each cgroup v1 hierarchy, and the sandbox's cgroup in it: a child of the caller's own.
list_cgroups() {
  awk -F: -v leaf="${dir##*/}" '$2 != "" {
    mount = $2; sub("name=", "", mount); print $2, "/sys/fs/cgroup/" mount $3 "/" leaf
  }' /proc/self/cgroup
}

make_cgroups() {
  while read -r controller path; do
    mkdir "$path"
    if [[ $controller == cpuset ]]; then
      for file in cpuset.cpus cpuset.mems; do cat "$path/../$file" >"$path/$file"; done
    fi
    # A node has processors of its own. With the default weight, that of one process, its pods get
    # less than they request whenever the host is busy.
    if [[ -e $path/cpu.shares ]]; then echo $((64 * 1024)) >"$path/cpu.shares"; fi
  done <<<"$cgroups"
}

join_cgroups() {
  while read -r _ path; do echo "$BASHPID" >"$path/cgroup.procs"; done <"$dir/cgroups"
}

remove_cgroups() {
  while read -r _ path; do
    # A cgroup stays busy until the last of its processes has died.
    for _ in {1..100}; do
      [[ -d $path ]] || break
      find "$path" -depth -type d -exec rmdir {} + || sleep 0.2
    done
  done <<<"$cgroups"
}

seal() { # NODE_IP
  hostname lab
  ip link set lo up
  ip link add lab0 type bridge
  ip link set lab0 up
  ip address add "$1/24" dev lab0
  ip address add 10.96.0.1/32 dev lab0 # the `kubernetes` Service

  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r controller _; do
    local at=/sys/fs/cgroup/${controller#name=}
    if [[ $controller == name=* ]]; then controller=none,$controller; fi
    mkdir "$at"
    mount -t cgroup -o "$controller" cgroup "$at"
  done <"$dir/cgroups"

  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local copy=$dir/sysctl/${setting%=*}
    mkdir -p "${copy%/*}"
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done

  for path in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$path"; done
  # cAdvisor looks only here; without it, /metrics/cadvisor has no container series.
  mkdir /run/containerd
  ln -s "$dir/containerd.sock" /run/containerd/containerd.sock
  mount --make-rshared /
}

verb=$1
shift
case $verb in
hold)
  cgroups=$(list_cgroups)
  echo "$cgroups" >"$dir/cgroups"
  trap remove_cgroups EXIT
  make_cgroups
  (
    join_cgroups
    echo "$BASHPID" >"$dir/sandbox.pid"
    exec unshare --net --mount --uts --cgroup --pid --fork --kill-child --mount-proc bash "$0" init "$@"
  )
  ;;
init) # Process 1 of the sandbox: when it exits, the kernel kills all the others.
  seal "$@"
  touch "$dir/sealed"
  read -r _ || true
  ;;
run)
  holder=$(<"$dir/sandbox.pid")
  join_cgroups
  exec nsenter --target "$holder" --net --mount --uts --cgroup \
    --pid="/proc/$holder/ns/pid_for_children" -- "$@"
  ;;
esac
