//! What `kubectl explain` says of `NodeMetrics` and `PodMetrics`.

use serde_json::{Value, json};

pub fn node_metrics() -> Value {
    metrics_schema(
        "The CPU and memory that a node uses.",
        "usage",
        &usage_schema(),
    )
}

pub fn pod_metrics() -> Value {
    let containers = json!({
        "type": "array",
        "description": "Every running container of the pod, sidecars included.",
        "items": {
            "type": "object",
            "required": ["name", "usage"],
            "properties": {
                "name": {"type": "string", "description": "The container's name in the pod's spec."},
                "usage": usage_schema(),
            },
        },
    });
    metrics_schema(
        "The CPU and memory that a pod's containers use.",
        "containers",
        &containers,
    )
}

fn metrics_schema(description: &str, field: &str, schema: &Value) -> Value {
    json!({
        "description": description,
        "required": ["timestamp", "window", field],
        "properties": {
            "timestamp": {
                "type": "string",
                "format": "date-time",
                "description": "When the kubelet took the sample, by the node's clock.",
            },
            "window": {
                "type": "string",
                "description": "The time before the timestamp over which CPU use was measured.",
            },
            field: schema,
        },
    })
}

fn usage_schema() -> Value {
    json!({
        "type": "object",
        "description": "Quantities: cpu in cores, memory as the working set in bytes, and swap in bytes where the kubelet reports it.",
        "additionalProperties": {"type": "string"},
    })
}
