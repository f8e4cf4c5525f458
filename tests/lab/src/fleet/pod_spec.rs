//! Descriptions of pods for simulated nodes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;

use crate::Usage;

/// What a container uses when nothing says otherwise.
pub const IDLE: Usage = Usage::new(1, 16);

/// A pod, and what each of its containers uses.
#[derive(Clone, Debug)]
#[must_use]
pub struct PodSpec {
    object: Box<core::Pod>,
    usage: BTreeMap<String, Usage>,
}

impl PodSpec {
    /// A pod that has no containers yet.
    pub fn new(namespace: &str, name: &str) -> Self {
        let mut object = core::Pod::default();
        object.metadata.namespace = Some(namespace.to_owned());
        object.metadata.name = Some(name.to_owned());
        Self::from_object(object)
    }

    /// Any pod. Its containers idle unless [`PodSpec::usage`] names them.
    pub fn from_object(object: core::Pod) -> Self {
        Self {
            object: Box::new(object),
            usage: BTreeMap::new(),
        }
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.object
            .labels_mut()
            .insert(key.to_owned(), value.to_owned());
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.object
            .annotations_mut()
            .insert(key.to_owned(), value.to_owned());
        self
    }

    /// Adds the annotations that have `/metrics` scraped on this port.
    pub fn scraped_at(self, port: u16) -> Self {
        self.annotation("prometheus.io/scrape", "true")
            .annotation("prometheus.io/port", &port.to_string())
    }

    /// Declares a port of the container that was added last.
    pub fn port(mut self, name: &str, number: u16) -> Self {
        let container = self.spec().containers.last_mut();
        let ports = &mut container.expect("a container comes before its port").ports;
        ports.get_or_insert_default().push(core::ContainerPort {
            name: Some(name.to_owned()),
            container_port: number.into(),
            ..core::ContainerPort::default()
        });
        self
    }

    pub fn container(mut self, name: &str, usage: Usage) -> Self {
        self.spec().containers.push(container(name));
        self.usage(name, usage)
    }

    /// Adds an init container that keeps running.
    pub fn sidecar(mut self, name: &str, usage: Usage) -> Self {
        let sidecar = core::Container {
            restart_policy: Some("Always".into()),
            ..container(name)
        };
        self.spec()
            .init_containers
            .get_or_insert_default()
            .push(sidecar);
        self.usage(name, usage)
    }

    /// Adds an init container that has finished, and that the kubelet still lists, with zeros.
    pub fn init_container(mut self, name: &str) -> Self {
        self.spec()
            .init_containers
            .get_or_insert_default()
            .push(container(name));
        self
    }

    /// Sets what one of the containers uses.
    pub fn usage(mut self, container: &str, usage: Usage) -> Self {
        self.usage.insert(container.to_owned(), usage);
        self
    }

    /// Sets the seconds that it asks for to stop.
    pub fn grace(mut self, seconds: i64) -> Self {
        self.spec().termination_grace_period_seconds = Some(seconds);
        self
    }

    /// Changes anything else about the object.
    pub fn edit(mut self, edit: impl FnOnce(&mut core::Pod)) -> Self {
        edit(&mut self.object);
        self
    }

    pub(super) fn usage_of(&self, container: &str) -> Usage {
        self.usage.get(container).copied().unwrap_or(IDLE)
    }

    pub(super) fn bound_to(&self, node: &str) -> Box<core::Pod> {
        let mut object = self.object.clone();
        object.spec.get_or_insert_default().node_name = Some(node.to_owned());
        object
    }

    fn spec(&mut self) -> &mut core::PodSpec {
        self.object.spec.get_or_insert_default()
    }
}

fn container(name: &str) -> core::Container {
    core::Container {
        name: name.to_owned(),
        image: Some(format!("lab.local/{name}:1")),
        ..core::Container::default()
    }
}
