//! The benchmark's pods: replicas of Deployments, as large as such objects really are.

use plimsoll_lab::{Cpu, PodSpec, Usage};
use serde_json::{Value, json};

use crate::RESOURCE_METRICS;

/// What the two containers of a pod request together.
pub const POD_REQUEST: Cpu = Cpu::millicores(200);
const DEPLOYMENTS_PER_NAMESPACE: usize = 10;

pub fn all_pods() -> String {
    format!("/apis/{RESOURCE_METRICS}/pods")
}

/// The request that an HPA makes for one of the Deployments.
pub fn hpa_query(deployment: usize) -> String {
    let (namespace, app) = names(deployment);
    format!("/apis/{RESOURCE_METRICS}/namespaces/{namespace}/pods?labelSelector=app%3D{app}")
}

/// The pod with this index. So many `replicas` in a row belong to one Deployment.
pub fn pod(index: usize, replicas: usize) -> PodSpec {
    let deployment = index / replicas;
    let (namespace, app) = names(deployment);
    let hash = format!("7d{deployment:08x}");
    let replica_set = format!("{app}-{hash}");
    let object = json!({
        "metadata": {
            "name": format!("{replica_set}-{index:05x}"),
            "generateName": format!("{replica_set}-"),
            "namespace": namespace,
            "labels": {
                "app": app,
                "app.kubernetes.io/part-of": namespace,
                "app.kubernetes.io/version": "1.4.2",
                "pod-template-hash": hash,
            },
            "annotations": {"checksum/config": format!("{deployment:064x}")},
            "ownerReferences": [{
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "name": replica_set,
                "uid": format!("00000000-0000-4000-8000-{deployment:012x}"),
                "controller": true,
                "blockOwnerDeletion": true,
            }],
        },
        "spec": {
            "containers": [container("app", &app, 8080), container("proxy", "proxy", 15000)],
            "securityContext": {"runAsNonRoot": true},
            "volumes": [{"name": "config", "configMap": {"name": app}}],
        },
    });
    // Neighbours differ by more than the tolerance, so that a mix-up of pods shows.
    let step = index as u64 % 41;
    PodSpec::from_object(serde_json::from_value(object).expect("the literal above is a pod"))
        .usage("app", Usage::new(50 + 5 * step, 128 + 8 * step))
        .usage("proxy", Usage::new(2 + step, 16 + step))
}

pub fn names(deployment: usize) -> (String, String) {
    let namespace = deployment / DEPLOYMENTS_PER_NAMESPACE;
    (format!("team-{namespace}"), format!("service-{deployment}"))
}

fn container(name: &str, image: &str, port: u16) -> Value {
    json!({
        "name": name,
        "image": format!("lab.local/{image}:1.4.2"),
        "ports": [{"name": name, "containerPort": port}],
        "env": [
            {"name": "LOG_LEVEL", "value": "info"},
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": name}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/config", "readOnly": true}],
    })
}
