//! What a kubelet writes to the API server.

use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1 as core,
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
};
use serde_json::{Value, json};

use super::workload::{Container, Role, RunningPod};

pub fn node(name: &str, kubelet: SocketAddr) -> Result<core::Node> {
    let now = Time(Timestamp::now());
    let conditions = [
        ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID"),
        ("Ready", "True", "KubeletReady"),
    ]
    .map(|(kind, status, reason)| {
        json!({
            "type": kind, "status": status, "reason": reason,
            "lastHeartbeatTime": now, "lastTransitionTime": now,
        })
    });
    let resources =
        json!({"cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "110"});
    Ok(serde_json::from_value(json!({
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
                "node.kubernetes.io/instance-type": "simulated",
            },
        },
        "status": {
            "addresses": [{"type": "InternalIP", "address": kubelet.ip()}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port()}},
            "capacity": resources,
            "allocatable": resources,
            "conditions": conditions,
            "nodeInfo": {
                "architecture": "amd64",
                "operatingSystem": "linux",
                "osImage": "Simulated",
                "kubeletVersion": "v1.34.3",
                "containerRuntimeVersion": "containerd://2.1.4",
            },
        },
    }))?)
}

pub fn lease(node: &str) -> Value {
    json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": node},
        "spec": {
            "holderIdentity": node,
            "leaseDurationSeconds": 40,
            "renewTime": MicroTime(Timestamp::now()),
        },
    })
}

/// A merge patch that reports `pod` as running and ready.
pub fn pod_status(pod: &RunningPod, host: IpAddr) -> Value {
    let started = whole_seconds(pod.started);
    let conditions = [
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
    ]
    .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": started}));
    let statuses = |roles: &[Role]| -> Vec<_> {
        let containers = pod
            .containers
            .iter()
            .filter(|container| roles.contains(&container.role));
        containers.map(container_status).collect()
    };
    json!({
        // Keeps the patch from landing on a later pod of the same name.
        "metadata": {"uid": pod.uid},
        "status": {
            "phase": "Running",
            "startTime": started,
            "hostIP": host,
            "hostIPs": [{"ip": host}],
            "podIP": pod.ip,
            "podIPs": [{"ip": pod.ip}],
            "conditions": conditions,
            "initContainerStatuses": statuses(&[Role::Init, Role::Sidecar]),
            "containerStatuses": statuses(&[Role::App]),
        },
    })
}

fn container_status(container: &Container) -> Value {
    let started = whole_seconds(container.started);
    let state = if container.role == Role::Init {
        json!({"terminated": {
            "exitCode": 0, "reason": "Completed", "startedAt": started, "finishedAt": started,
        }})
    } else {
        json!({"running": {"startedAt": started}})
    };
    let Container {
        id,
        name,
        image,
        restarts,
        ..
    } = container;
    json!({
        "name": name,
        "image": image,
        "imageID": format!("{image}@sha256:{:064}", 0),
        "containerID": format!("containerd://{id:016x}{:048}", 0),
        "ready": true,
        "started": container.role != Role::Init,
        "restartCount": restarts,
        "state": state,
    })
}

/// The API keeps no fractions of a second.
fn whole_seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}
