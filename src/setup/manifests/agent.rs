//! Configures the agent's DaemonSet and admission policy to allow only what its flags need.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::{Image, Namespace, kind_of};
use crate::model::notice::{CloudProvider, ExtraTaintAndAnnotation};

pub struct AgentOptions {
    pub cloud: CloudProvider,
    pub arguments: Vec<String>,
    // The fields below are derived from `arguments`.
    pub taint_and_annotation: ExtraTaintAndAnnotation,
    pub reboots: bool,
    /// 0 disables the metrics endpoint.
    pub metrics_port: u16,
}

impl AgentOptions {
    /// The name of the DaemonSet and its ServiceAccount.
    pub const NAME: &str = "plimsoll-agent";
    pub const SELECTOR: &str = "app.kubernetes.io/name=plimsoll-agent";
    pub const CONTAINER: &str = "agent";
    /// As in `deploy/agent/daemonset.yaml`.
    pub const METRICS_PORT: u16 = 10281;

    pub(super) fn configure(
        &self,
        objects: &mut [DynamicObject],
        image: &Image,
        namespace: &Namespace,
    ) {
        for object in objects {
            match kind_of(object) {
                "DaemonSet" => {
                    self.configure_pod(&mut object.data["spec"]["template"]["spec"], image);
                }
                "ValidatingAdmissionPolicy" => {
                    self.configure_policy(&mut object.data["spec"], namespace);
                }
                _ => {}
            }
        }
    }

    fn configure_pod(&self, pod: &mut Value, image: &Image) {
        if self.reboots {
            // Root may signal root's processes without any capability, unless AppArmor confines it.
            pod["hostPID"] = true.into();
            let security = &mut pod["securityContext"];
            security["runAsNonRoot"] = false.into();
            security["runAsUser"] = 0.into();
            security["appArmorProfile"] = json!({"type": "Unconfined"});
        }
        let container = &mut pod["containers"][0];
        container["image"] = json!(image.0);
        match self.metrics_port {
            0 => container["ports"] = json!([]),
            port => container["ports"][0]["containerPort"] = port.into(),
        }
        if let Value::Array(arguments) = &mut container["args"] {
            arguments.push(format!("--cloud={}", self.cloud.name()).into());
            arguments.extend(self.arguments.iter().map(|it| json!(it)));
        }
    }

    /// A JSON list of strings is also a valid CEL expression.
    fn configure_policy(&self, policy: &mut Value, namespace: &Namespace) {
        let user = format!("system:serviceaccount:{namespace}:{}", Self::NAME);
        policy["matchConditions"][0]["expression"] =
            format!("request.userInfo.username == '{user}'").into();
        let variables = policy.get_mut("variables").and_then(Value::as_array_mut);
        for variable in variables.into_iter().flatten() {
            let list: Value = match variable["name"].as_str() {
                Some("ownTaints") => self
                    .taint_and_annotation
                    .all_taints()
                    .map(|it| it.key_and_effect())
                    .collect(),
                Some("ownAnnotations") => self.taint_and_annotation.all_annotation_keys().collect(),
                _ => continue,
            };
            variable["expression"] = list.to_string().into();
        }
    }
}
