//! The server flags for proportional scaling, and RBAC for only the objects that they name.

use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::Namespace;
use crate::model::scaling::{DefaultParams, ProportionalTarget};

const ROLE: &str = "plimsoll:proportional";

/// The ConfigMap and the targets are in the install's own namespace.
pub struct ProportionalOptions {
    pub targets: Vec<ProportionalTarget>,
    pub config_map: String,
    pub defaults: Option<DefaultParams>,
}

impl ProportionalOptions {
    pub const DEFAULT_CONFIG_MAP: &str = "plimsoll-proportional";

    pub(super) fn server_args(&self, namespace: &Namespace) -> Vec<String> {
        let targets: Vec<_> = self.targets.iter().map(ToString::to_string).collect();
        let mut arguments = vec![
            format!("--namespace={namespace}"),
            format!("--configmap={}", self.config_map),
            format!("--target={}", targets.join(",")),
        ];
        arguments.extend((self.defaults.iter()).map(|it| format!("--default-params={it}")));
        arguments
    }

    /// The inverse of `server_args`, for one argument.
    pub fn to_install_flag(argument: &str) -> Option<String> {
        let (name, value) = argument.split_once('=')?;
        let name = match name {
            "--configmap" => "configmap",
            "--target" => "target",
            "--default-params" => "params",
            _ => return None,
        };
        Some(format!("--proportional-{name}={value}"))
    }

    /// Whether the user has chosen a value for the server's flag of this name.
    pub(super) fn sets_flag(&self, name: &str) -> bool {
        match name {
            "--configmap" => self.config_map != Self::DEFAULT_CONFIG_MAP,
            "--target" => true,
            "--default-params" => self.defaults.is_some(),
            _ => false,
        }
    }

    pub(super) fn add_rbac_rules(&self, objects: &mut [DynamicObject]) {
        let roles = objects.iter_mut().filter(|it| it.name_any() == ROLE);
        for rules in roles.filter_map(|it| it.data.get_mut("rules")?.as_array_mut()) {
            rules.extend(self.rbac_rules());
        }
    }

    fn rbac_rules(&self) -> Vec<Value> {
        let mut rules = vec![json!({
            "apiGroups": [""],
            "resources": ["configmaps"],
            "resourceNames": [self.config_map],
            "verbs": ["list", "watch"],
        })];
        if self.defaults.is_some() {
            // RBAC cannot limit a create to one name.
            rules
                .push(json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}));
        }
        rules.extend(
            self.targets
                .iter()
                .map(|ProportionalTarget { object, .. }| {
                    json!({
                        "apiGroups": [&*object.group],
                        "resources": [format!("{}s/scale", object.kind.to_lowercase())],
                        "resourceNames": [&*object.name],
                        "verbs": ["get", "update"],
                    })
                }),
        );
        rules
    }
}
