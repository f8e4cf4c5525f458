//! The server's configuration, as read from its Deployment.

use std::{collections::BTreeMap, ops::Range, path::Path};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Container, PodSpec},
};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::install::APP_NAME;
use crate::model::EnabledControllers;

const DEFAULT_PORT: i32 = 443;

#[derive(Clone, Debug)]
pub struct ServerDeployment {
    pub replicas: i32,
    pub selector: BTreeMap<String, String>,
    pub pod_labels: BTreeMap<String, String>,
    pub pod: PodSpec,
    pub container: Container,
    /// Why the ReplicaSet cannot create pods.
    pub creation_failure: Option<String>,
    pub has_earlier_revision: bool,
    container_index: usize,
}

impl ServerDeployment {
    pub fn from_deployment(deployment: Deployment) -> Self {
        let revision = (deployment.annotations()).get("deployment.kubernetes.io/revision");
        let has_earlier_revision = revision.is_some_and(|it| it != "1");
        let conditions = deployment.status.and_then(|it| it.conditions);
        let creation_failure = (conditions.into_iter().flatten())
            .find(|it| it.type_ == "ReplicaFailure" && it.status == "True")
            .and_then(|it| it.message);
        let spec = deployment.spec.unwrap_or_default();
        let pod = spec.template.spec.unwrap_or_default();
        let named = pod.containers.iter().position(|it| it.name == APP_NAME);
        let container_index = named.unwrap_or(0);
        Self {
            replicas: spec.replicas.unwrap_or(1),
            selector: spec.selector.match_labels.unwrap_or_default(),
            pod_labels: (spec.template.metadata.and_then(|it| it.labels)).unwrap_or_default(),
            container: (pod.containers.get(container_index).cloned()).unwrap_or_default(),
            pod,
            creation_failure,
            has_earlier_revision,
            container_index,
        }
    }

    pub fn service_account(&self) -> &str {
        self.pod
            .service_account_name
            .as_deref()
            .unwrap_or("default")
    }

    pub fn image(&self) -> &str {
        self.container.image.as_deref().unwrap_or_default()
    }

    pub fn port(&self) -> i32 {
        let port = self
            .flag_value("secure-port")
            .and_then(|it| it.parse().ok());
        port.unwrap_or(DEFAULT_PORT)
    }

    pub fn controllers_flag(&self) -> &str {
        self.flag_value("controllers").unwrap_or("*")
    }

    /// Empty if the flag's value is invalid.
    pub fn controllers(&self) -> EnabledControllers {
        self.controllers_flag().parse().unwrap_or_default()
    }

    /// The last value given to `--name`. It is empty for a boolean flag without a value.
    pub fn flag_value(&self, name: &str) -> Option<&str> {
        self.flag_values(name).last()
    }

    pub fn flag_values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.flag_occurrences(name).map(|(_, value)| value)
    }

    /// Returns the Secret's name and the key.
    pub fn secret_mounted_at<'a>(&'a self, file: &'a str) -> Option<(&'a str, &'a str)> {
        let mut mounts = self.container.volume_mounts.iter().flatten();
        mounts.find_map(|mount| {
            let inside = Path::new(file).strip_prefix(&mount.mount_path).ok()?;
            let path = mount.sub_path.as_deref().or(inside.to_str())?;
            let mut volumes = self.pod.volumes.iter().flatten();
            let secret = volumes.find(|it| it.name == mount.name)?.secret.as_ref()?;
            let item = secret.items.iter().flatten().find(|it| it.path == path);
            Some((
                secret.secret_name.as_deref()?,
                item.map_or(path, |it| &it.key),
            ))
        })
    }

    /// A JSON patch of the Deployment.
    pub fn set_flag_patch(&self, name: &str, value: &str) -> Value {
        let index = self.container_index;
        let path = format!("/spec/template/spec/containers/{index}/args");
        if self.flag_value(name).is_none() && !self.args().is_empty() {
            let setting = format!("--{name}={value}");
            return json!([{"op": "add", "path": format!("{path}/-"), "value": setting}]);
        }
        json!([{"op": "add", "path": path, "value": self.args_with_flag(name, value)}])
    }

    /// Removes earlier occurrences of the flag, because the values of a list flag accumulate.
    pub fn args_with_flag(&self, name: &str, value: &str) -> Vec<String> {
        let old: Vec<_> = self
            .flag_occurrences(name)
            .flat_map(|(words, _)| words)
            .collect();
        let kept = (self.args().iter().enumerate()).filter(|(at, _)| !old.contains(at));
        let kept = kept.map(|(_, arg)| arg.clone());
        kept.chain([format!("--{name}={value}")]).collect()
    }

    fn args(&self) -> &[String] {
        self.container.args.as_deref().unwrap_or_default()
    }

    /// The argument indexes and the value of each occurrence of `--name`.
    fn flag_occurrences(&self, name: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
        let args = self.args();
        args.iter().enumerate().filter_map(move |(at, arg)| {
            let flag = arg.strip_prefix("--")?;
            let next = args.get(at + 1).filter(|it| !it.starts_with("--"));
            let (given, value, words) = match (flag.split_once('='), next) {
                (Some((given, value)), _) => (given, value, 1),
                (None, Some(value)) => (flag, value.as_str(), 2),
                (None, None) => (flag, "", 1),
            };
            (given.replace('_', "-") == name).then_some((at..at + words, value))
        })
    }

    #[cfg(test)]
    pub fn example(args: &[&str]) -> Self {
        let labels = json!({"app.kubernetes.io/name": APP_NAME});
        Self::from_deployment(super::checks::from_json(json!({"spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {
                "serviceAccountName": APP_NAME,
                "containers": [{
                    "name": APP_NAME,
                    "image": "plimsoll:1",
                    "args": args,
                    "ports": [{"name": "https", "containerPort": 10250}],
                    "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
                }],
                "volumes": [{"name": "tls", "secret": {"secretName": "own"}}],
            }},
        }})))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_read_and_replaced_in_every_spelling() {
        let server =
            ServerDeployment::example(&["serve", "--a-b=1", "--a-bc=2", "--a_b", "3", "--on"]);
        assert_eq!(server.flag_value("a-b"), Some("3"));
        assert_eq!(server.flag_value("on"), Some(""));
        assert_eq!(
            server.set_flag_patch("a-b", "4")[0]["value"],
            json!(["serve", "--a-bc=2", "--on", "--a-b=4"])
        );
    }

    #[test]
    fn a_file_leads_to_the_secret_behind_it() {
        let server = ServerDeployment::example(&[]);
        assert_eq!(
            server.secret_mounted_at("/tls/tls.crt"),
            Some(("own", "tls.crt"))
        );
        assert_eq!(server.secret_mounted_at("/tls2/tls.crt"), None);
    }
}
