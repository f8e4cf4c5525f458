//! Configures the agent's DaemonSet and admission policy to allow only what its flags need.

use std::num::NonZeroU16;

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{Image, Namespace, kind_of};
use crate::model::{
    keys,
    notice::{CloudProvider, ExtraTaintAndAnnotation},
};

const USAGE_POD_FIELDS: &str = include_str!("../../../deploy/agent/usage-pod.yaml");

pub struct AgentOptions {
    pub cloud: Option<CloudProvider>,
    pub arguments: Vec<String>,
    // The fields below are derived from `arguments`.
    pub taint_and_annotation: ExtraTaintAndAnnotation,
    pub reboots: bool,
    /// 0 disables the metrics endpoint.
    pub metrics_port: u16,
    /// `None` unless it reads usage.
    pub usage_port: Option<NonZeroU16>,
}

impl AgentOptions {
    /// The name of the DaemonSet and its ServiceAccount.
    pub const NAME: &str = keys::AGENT_NAME;
    pub const SELECTOR: &str = "app.kubernetes.io/name=plimsoll-agent";
    pub const CONTAINER: &str = "agent";
    /// As in `deploy/agent/daemonset.yaml`.
    pub const METRICS_PORT: u16 = 10281;
    /// As in `deploy/agent/usage-pod.yaml`.
    pub const USAGE_PORT: NonZeroU16 = NonZeroU16::new(10282).unwrap();

    /// What `--agent-usage` alone gives.
    pub fn usage_only() -> Self {
        Self {
            cloud: None,
            arguments: Vec::new(),
            taint_and_annotation: ExtraTaintAndAnnotation::default(),
            reboots: false,
            metrics_port: Self::METRICS_PORT,
            usage_port: Some(Self::USAGE_PORT),
        }
    }

    pub(super) fn configure(
        &self,
        objects: &mut Vec<DynamicObject>,
        image: &Image,
        namespace: &Namespace,
    ) -> Result<()> {
        if self.cloud.is_none() {
            // Its ServiceAccount stays, which gives it an identity and no right.
            objects.retain(|it| it.name_any() != "plimsoll:agent");
        }
        for object in objects {
            match kind_of(object) {
                "DaemonSet" => {
                    self.configure_pod(&mut object.data["spec"]["template"]["spec"], image)?;
                }
                "ValidatingAdmissionPolicy" => {
                    self.configure_policy(&mut object.data["spec"], namespace);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn configure_pod(&self, pod: &mut Value, image: &Image) -> Result<()> {
        if self.cloud.is_none() {
            (pod["hostNetwork"], pod["automountServiceAccountToken"]) =
                (false.into(), false.into());
        }
        if self.reboots {
            // Root may signal root's processes without any capability, unless AppArmor confines it.
            pod["hostPID"] = true.into();
            let security = &mut pod["securityContext"];
            security["runAsNonRoot"] = false.into();
            security["runAsUser"] = 0.into();
            security["appArmorProfile"] = json!({"type": "Unconfined"});
        }
        let container = &mut pod["containers"][0];
        image.set_in(container);
        match self.metrics_port {
            0 => container["ports"] = json!([]),
            port => container["ports"][0]["containerPort"] = port.into(),
        }
        if let Value::Array(arguments) = &mut container["args"] {
            arguments.extend(self.cloud.map(|it| format!("--cloud={}", it.name()).into()));
            arguments.extend(self.usage_port.map(|_| "--usage".into()));
            arguments.extend(self.arguments.iter().map(|it| json!(it)));
        }
        if let Some(port) = self.usage_port {
            let mut usage: Value = serde_saphyr::from_str(USAGE_POD_FIELDS)?;
            usage["port"]["containerPort"] = port.get().into();
            if let Value::Array(ports) = &mut container["ports"] {
                ports.push(usage["port"].take());
            }
            container["volumeMounts"] = usage["volumeMounts"].take();
            pod["volumes"] = usage["volumes"].take();
        }
        Ok(())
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
