//! What the quota tests set up, and how they watch it.

use anyhow::{Result, ensure};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, PostParams},
};
use plimsoll_lab::{Lab, PATIENCE, PodSpec, Server, Usage, eventually};
use serde_json::{Value, json};

use crate::support::*;

pub const CLAIMS: &str = "/apis/cagip.github.com/v1/resourcequotaclaims";
pub const CONTROLLERS: &str = "--controllers=autoscaler,quota";

/// Installs the controller with this configuration, and starts a replica.
pub async fn start(lab: &Lab, config: Value) -> Result<Server> {
    install_rights(lab, &[CONTROLLERS]).await?;
    await_served(lab, CLAIMS).await?;
    set_config_map(lab, "kotary-config", config).await?;
    lab.server(PLIMSOLL).flag(CONTROLLERS).start().await
}

/// Faster than kubectl, for kinds whose plural is regular.
pub async fn create(lab: &Lab, object: Value) -> Result<()> {
    let object: DynamicObject = serde_json::from_value(object)?;
    let kind = GroupVersionKind::try_from(&object.types.clone().unwrap_or_default())?;
    let resource = ApiResource::from_gvk(&kind);
    let api = match &object.metadata.namespace {
        Some(namespace) => Api::namespaced_with(lab.client(), namespace, &resource),
        None => Api::all_with(lab.client(), &resource),
    };
    api.create(&PostParams::default(), &object).await?;
    Ok(())
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn amounts(cpu: &str, memory: &str) -> Value {
    json!({"cpu": cpu, "memory": memory})
}

pub fn claim(namespace: &str, name: &str, spec: &Value) -> Value {
    json!({
        "apiVersion": "cagip.github.com/v1",
        "kind": "ResourceQuotaClaim",
        "metadata": {"namespace": namespace, "name": name},
        "spec": spec,
    })
}

pub fn quota(namespace: &str, hard: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"namespace": namespace, "name": "managed-quota"},
        "spec": {"hard": hard},
    })
}

/// It uses 250m and 64Mi.
pub fn pod(namespace: &str, name: &str, requests: &Value) -> Result<PodSpec> {
    let resources = json!({"requests": requests});
    let container = json!({"name": "app", "image": "lab.local/app:1", "resources": resources});
    let pod = json!({
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"containers": [container]},
    });
    Ok(PodSpec::from_object(serde_json::from_value(pod)?).usage("app", Usage::new(250, 64)))
}

/// Asks the API server whether it would admit a pod.
pub async fn try_pod(lab: &Lab, namespace: &str, requests: &Value) -> Result<String> {
    let run = "run new --image=a --dry-run=server --override-type=strategic";
    let container = json!({"name": "new", "resources": {"requests": requests}});
    let overrides = json!({"spec": {"containers": [container]}});
    kubectl(
        lab,
        &format!("-n {namespace} {run} --overrides={overrides}"),
    )
    .await
}

pub async fn get_quota(lab: &Lab, namespace: &str) -> Result<Value> {
    let path = format!("/api/v1/namespaces/{namespace}/resourcequotas/managed-quota");
    lab.get(&path).await
}

pub async fn claims_in(lab: &Lab, namespace: &str) -> Result<Vec<Value>> {
    let path = format!("{CLAIMS}?fieldSelector=metadata.namespace={namespace}");
    Ok(items(&lab.get(&path).await?).to_vec())
}

/// Waits until the quota has these limits, and no claim there is undecided or pending.
pub async fn await_quota(lab: &Lab, namespace: &str, hard: &Value) -> Result<()> {
    eventually(&format!("{namespace} has {hard}"), PATIENCE, async || {
        let claims = claims_in(lab, namespace).await?;
        let is_open = |it: &Value| it["status"].is_null() || it["status"]["phase"] == "PENDING";
        ensure!(!claims.iter().any(is_open), "{claims:?}");
        let found = &get_quota(lab, namespace).await?["spec"]["hard"];
        ensure!(found == hard, "{found}");
        Ok(())
    })
    .await
}

/// Waits until a claim's phase and details, with a space between, start with `expected`.
pub async fn await_claim(lab: &Lab, namespace: &str, name: &str, expected: &str) -> Result<()> {
    eventually(&format!("{name} is {expected}"), PATIENCE, async || {
        let claims = claims_in(lab, namespace).await?;
        let claim = claims.iter().find(|it| it["metadata"]["name"] == name);
        let field = |key| claim.and_then(|it| it["status"][key].as_str());
        let status = [field("phase"), field("details")].map(Option::unwrap_or_default);
        ensure!(status.join(" ").starts_with(expected), "{status:?}");
        Ok(())
    })
    .await
}

/// Has the API server refuse requests in a namespace unless a CEL `rule` holds. The policy is in
/// force once the `probe` of kubectl is refused.
pub async fn add_admission_policy(
    lab: &Lab,
    namespace: &str,
    (operation, resource): (&str, &str),
    rule: &str,
    probe: &str,
) -> Result<()> {
    let object = |kind, spec: Value| {
        let (version, metadata) = (
            "admissionregistration.k8s.io/v1",
            json!({"name": namespace}),
        );
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let policy = json!({
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "resourceRules": [{
                "apiGroups": ["*"], "apiVersions": ["*"],
                "operations": [operation], "resources": [resource],
            }],
        },
        "validations": [{"expression": rule, "message": "against the policy"}],
    });
    let binding = json!({"policyName": namespace, "validationActions": ["Deny"]});
    lab.apply(&json!([
        object("ValidatingAdmissionPolicy", policy),
        object("ValidatingAdmissionPolicyBinding", binding)
    ]))
    .await?;
    eventually("the policy is in force", PATIENCE, async || {
        let outcome = kubectl(lab, &format!("-n {namespace} {probe} --dry-run=server")).await;
        let is_refused = |it: &anyhow::Error| format!("{it:#}").contains("against the policy");
        ensure!(outcome.as_ref().is_err_and(is_refused), "{outcome:?}");
        Ok(())
    })
    .await
}
