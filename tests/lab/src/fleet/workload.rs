//! What runs on a simulated node, as its kubelet sees it.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    net::Ipv4Addr,
    time::Duration,
};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;

use super::meter::{Meter, Moment, Refresh};
use crate::{Cpu, Usage};

/// A node's clock, which may disagree with the machine's.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub offset: SignedDuration,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodName {
    pub namespace: String,
    pub name: String,
}

/// A node's own meter and its pods.
pub struct Workload {
    pub clock: Clock,
    pub meter: Meter,
    pub pods: BTreeMap<PodName, RunningPod>,
}

pub struct RunningPod {
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub ip: Ipv4Addr,
    pub started: Timestamp,
    /// Follows the sum of the containers' usage.
    pub meter: Meter,
    pub containers: Vec<Container>,
}

pub struct Container {
    /// The first 64 bits of the runtime's id, which changes at a restart.
    pub id: u64,
    pub name: String,
    pub image: String,
    pub role: Role,
    pub started: Timestamp,
    pub restarts: u32,
    pub meter: Meter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    App,
    /// An init container that keeps running.
    Sidecar,
    /// An init container that has finished.
    Init,
}

impl Clock {
    pub fn read(self, moment: Moment) -> Timestamp {
        Timestamp::UNIX_EPOCH + Duration::from_millis(moment.unix_millis) + self.offset
    }
}

impl PodName {
    pub fn of(pod: &core::Pod) -> Self {
        Self {
            namespace: pod.namespace().unwrap_or_default(),
            name: pod.name_any(),
        }
    }
}

impl RunningPod {
    /// Starts the containers of `pod` now, each with the usage that `usage_of` gives for its name.
    pub fn start(
        pod: &core::Pod,
        usage_of: impl Fn(&str) -> Usage,
        ip: Ipv4Addr,
        clock: Clock,
        refresh: Refresh,
    ) -> Result<Self> {
        let now = Moment::now();
        let name = PodName::of(pod);
        let spec = pod.spec.as_ref().context("the pod has no spec")?;
        let init = spec.init_containers.iter().flatten().map(|container| {
            let keeps_running = container.restart_policy.as_deref() == Some("Always");
            (
                container,
                if keeps_running {
                    Role::Sidecar
                } else {
                    Role::Init
                },
            )
        });
        let containers: Vec<_> = init
            .chain(
                spec.containers
                    .iter()
                    .map(|container| (container, Role::App)),
            )
            .map(|(container, role)| {
                let usage = if role == Role::Init {
                    Usage::default()
                } else {
                    usage_of(&container.name)
                };
                Container {
                    id: new_container_id(),
                    name: container.name.clone(),
                    image: container.image.clone().unwrap_or_default(),
                    role,
                    started: clock.read(now),
                    restarts: 0,
                    meter: Meter::start(usage, refresh.period_of((&name, &container.name)), now),
                }
            })
            .collect();
        Ok(Self {
            uid: pod.uid().context("the pod has no UID")?,
            labels: pod.labels().clone(),
            ip,
            started: clock.read(now),
            meter: Meter::start(total(&containers), refresh.period_of(&name), now),
            containers,
        })
    }

    pub fn container(&mut self, name: &str) -> Result<&mut Container> {
        let found = self.running().find(|container| container.name == name);
        found.with_context(|| format!("the pod runs no container named {name}"))
    }

    pub fn set_usage(&mut self, container: &str, usage: Usage) -> Result<()> {
        let now = Moment::now();
        self.container(container)?.meter.set_usage(usage, now);
        self.meter.set_usage(total(&self.containers), now);
        Ok(())
    }

    /// Shares `cpu` evenly between the running containers.
    pub fn set_cpu(&mut self, cpu: Cpu, now: Moment) {
        let cpu = cpu / self.running().count();
        for Container { meter, .. } in self.running() {
            meter.set_usage(
                Usage {
                    cpu,
                    ..meter.usage()
                },
                now,
            );
        }
        self.meter.set_usage(total(&self.containers), now);
    }

    pub fn running(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers
            .iter_mut()
            .filter(|container| container.role != Role::Init)
    }
}

impl Container {
    pub fn restart(&mut self, clock: Clock) {
        let now = Moment::now();
        self.meter.reset(now);
        self.started = clock.read(now);
        self.restarts += 1;
        self.id = new_container_id();
    }
}

fn total(containers: &[Container]) -> Usage {
    containers
        .iter()
        .map(|container| container.meter.usage())
        .sum()
}

fn new_container_id() -> u64 {
    RandomState::new().hash_one(())
}
