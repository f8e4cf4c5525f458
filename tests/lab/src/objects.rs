//! Objects for [`crate::Lab::apply`]. Each is named after the label `app` of its pods.

use serde_json::{Value, json};

/// A template for pods on simulated nodes.
pub fn template(app: &str) -> Value {
    json!({
        "metadata": {"labels": {"app": app}},
        "spec": {"containers": [{"name": "app", "image": "lab.local/app:1"}]},
    })
}

pub fn deployment(namespace: &str, app: &str, replicas: usize, template: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template},
    })
}

/// Gives an object, and its pod template, `managedFields` that are nested deeper than `serde_json`
/// reads, as any tenant can. They survive a `create`.
pub fn nest_managed_fields(object: &mut Value) {
    let fields = (0..200).fold(json!({}), |inner, _| json!({"f:a": inner}));
    object["metadata"]["managedFields"] = json!([{
        "manager": "tenant",
        "operation": "Apply",
        "apiVersion": object["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }]);
    let managed = object["metadata"]["managedFields"].clone();
    if let Some(metadata) = object.pointer_mut("/spec/template/metadata") {
        metadata["managedFields"] = managed;
    }
}

/// Its one port is called `web`.
pub fn service(namespace: &str, app: &str, target_port: u16) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": app, "namespace": namespace, "labels": {"app": app}},
        "spec": {
            "selector": {"app": app},
            "ports": [{"name": "web", "port": 80, "targetPort": target_port}],
        },
    })
}

pub fn budget(namespace: &str, app: &str, min_available: usize) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"selector": {"matchLabels": {"app": app}}, "minAvailable": min_available},
    })
}

/// Keeps the Deployment between one and four replicas.
pub fn hpa(namespace: &str, app: &str, metrics: &[Value]) -> Value {
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": app},
            "maxReplicas": 4,
            "metrics": metrics,
        },
    })
}

/// The same, with the annotation that opts in to acceleration.
pub fn accelerated_hpa(namespace: &str, app: &str, metrics: &[Value]) -> Value {
    let mut hpa = hpa(namespace, app, metrics);
    hpa["metadata"]["annotations"] = json!({"plimsoll.dev/accelerate": "true"});
    hpa
}

/// The same, as an `Autoscaler`.
pub fn autoscaler(namespace: &str, app: &str, metrics: &[Value]) -> Value {
    let mut autoscaler = hpa(namespace, app, metrics);
    autoscaler["apiVersion"] = "plimsoll.dev/v1".into();
    autoscaler["kind"] = "Autoscaler".into();
    autoscaler
}

pub fn cpu_metric(percent: u32) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": percent});
    json!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

pub fn pods_metric(metric: &str, per_pod: u32) -> Value {
    json!({"type": "Pods", "pods": {"metric": {"name": metric}, "target": average(per_pod)}})
}

/// An Object metric.
pub fn service_metric(service: &str, metric: &str, per_pod: u32) -> Value {
    json!({"type": "Object", "object": {
        "describedObject": {"apiVersion": "v1", "kind": "Service", "name": service},
        "metric": {"name": metric},
        "target": average(per_pod),
    }})
}

fn average(per_pod: u32) -> Value {
    json!({"type": "AverageValue", "averageValue": per_pod.to_string()})
}
