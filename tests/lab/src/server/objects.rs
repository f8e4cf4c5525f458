//! The objects that give a server its rights and lead the aggregator to it.

use serde_json::{Value, json};

use crate::{RealNode, host::network::Network};

pub const NAMESPACE: &str = "kube-system";
pub const ACCOUNT: &str = "metrics-server";

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// What metrics-server's manifests grant it, and nothing more.
pub fn rbac() -> Value {
    let binding = |kind: &str, role_kind: &str, role: &str| {
        json!({
            "apiVersion": RBAC,
            "kind": kind,
            "metadata": {"name": format!("lab:{role}"), "namespace": NAMESPACE},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": ACCOUNT}],
        })
    };
    json!([
        {
            "apiVersion": RBAC,
            "kind": "ClusterRole",
            "metadata": {"name": "system:metrics-server"},
            "rules": [
                {"apiGroups": [""], "resources": ["nodes/metrics"], "verbs": ["get"]},
                {"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["get", "list", "watch"]},
            ],
        },
        binding("ClusterRoleBinding", "ClusterRole", "system:metrics-server"),
        binding("ClusterRoleBinding", "ClusterRole", "system:auth-delegator"),
        binding("RoleBinding", "Role", "extension-apiserver-authentication-reader"),
    ])
}

/// A Service that leads to a process outside any pod.
pub fn service(network: &Network, port: u16) -> Vec<Value> {
    let metadata = json!({"name": service_name(port), "namespace": NAMESPACE});
    let service = |spec: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec});
    match network {
        // Endpoints may not hold a loopback address.
        Network::Host => vec![service(
            json!({"type": "ExternalName", "externalName": "localhost"}),
        )],
        // An aggregator that dials endpoints refuses ExternalName. Endpoints suit every version,
        // as they are mirrored into an EndpointSlice.
        Network::Sealed(_) => vec![
            service(json!({"ports": [{"port": port}]})),
            json!({
                "apiVersion": "v1",
                "kind": "Endpoints",
                "metadata": metadata,
                "subsets": [{"addresses": [{"ip": RealNode::IP}], "ports": [{"port": port}]}],
            }),
        ],
    }
}

pub fn api_service(group: &str, version: &str, port: u16) -> Value {
    json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": format!("{version}.{group}")},
        "spec": {
            "group": group,
            "version": version,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": true,
            "service": {"namespace": NAMESPACE, "name": service_name(port), "port": port},
        },
    })
}

fn service_name(port: u16) -> String {
    format!("server-{port}")
}
