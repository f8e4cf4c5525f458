//! Fixes for an install that Helm manages, where the next upgrade would undo a change by kubectl.

use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::json;

use super::{
    server::ServerDeployment,
    shell::{Kubectl, ShellCommand},
};
use crate::setup::manifests::flag_name;

#[derive(Clone, Debug)]
pub struct HelmRelease {
    name: String,
    namespace: String,
    cluster_flags: Vec<String>,
}

impl HelmRelease {
    pub fn from_annotations(object: &ObjectMeta, kubectl: &Kubectl) -> Option<Self> {
        let annotation = |key: &str| object.annotations.as_ref()?.get(key).cloned();
        let as_helm_spells_it = |flag: &String| match flag.strip_prefix("--context=") {
            Some(context) => format!("--kube-context={context}"),
            None => flag.clone(),
        };
        Some(Self {
            name: annotation("meta.helm.sh/release-name")?,
            namespace: annotation("meta.helm.sh/release-namespace")?,
            cluster_flags: kubectl
                .cluster_flags
                .iter()
                .map(as_helm_spells_it)
                .collect(),
        })
    }

    /// With no more arguments, this restores what was deleted. A release does not record where
    /// its chart came from.
    pub fn upgrade(&self) -> ShellCommand {
        self.command("upgrade")
            .append_unquoted(r#" "${CHART:?set it to the chart that you installed}""#)
            .arg("--reuse-values")
    }

    pub fn rollback(&self) -> ShellCommand {
        self.command("rollback")
    }

    pub fn set_value(&self, key: &str, value: impl Serialize) -> ShellCommand {
        (self.upgrade()).args(["--set-json", &format!("{key}={}", json!(value))])
    }

    /// Takes the image from the shell variables `REPOSITORY` and `TAG`.
    pub fn set_image(&self) -> ShellCommand {
        // A digest would take the place of the tag.
        (self.upgrade())
            .args(["--set-string", "image.digest=,image.repository="])
            .append_unquoted(r#""${REPOSITORY:?}",image.tag="${TAG:?}""#)
    }

    /// Gives the server `--name=value`, through the chart's value for it.
    pub fn set_flag(&self, server: &ServerDeployment, name: &str, value: &str) -> ShellCommand {
        if name == "controllers" {
            return self.set_value(name, value.split(',').collect::<Vec<_>>());
        }
        // Helm replaces a list as a whole. The new one also has the flags that came from `args`.
        let changed = server.args_with_flag(name, value);
        let extra_args = format!("extraArgs={}", json!(self.extra_args(&changed)));
        (self.set_value("args", json!([]))).args(["--set-json", &extra_args])
    }

    /// The arguments after those that `templates/deployment.yaml` renders from other values.
    fn extra_args<'a>(&self, args: &'a [String]) -> &'a [String] {
        let last_shipped = args.iter().position(|it| flag_name(it) == "--controllers");
        let mut rest = &args[last_shipped.map_or(0, |at| at + 1)..];
        let proportional = format!("--namespace={}", self.namespace);
        let mut skip = |prefix: &str| {
            let is_next = rest.first().is_some_and(|it| it.starts_with(prefix));
            rest = &rest[usize::from(is_next)..];
            is_next
        };
        if skip(&proportional) {
            for prefix in ["--configmap=", "--target=", "--default-params="] {
                skip(prefix);
            }
        }
        skip("--cloud-config=/management/kubeconfig");
        rest
    }

    fn command(&self, subcommand: &str) -> ShellCommand {
        ShellCommand::new("helm").args(&self.cluster_flags).args([
            "-n",
            &self.namespace,
            subcommand,
            &self.name,
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::{super::checks::from_json, *};

    #[test]
    fn a_flag_is_set_through_the_values_and_other_extra_args_stay() {
        let metadata = from_json(json!({"annotations": {
            "meta.helm.sh/release-name": "a",
            "meta.helm.sh/release-namespace": "ops",
        }}));
        let cluster_flags = vec!["--context=prod".to_owned()];
        let release = HelmRelease::from_annotations(&metadata, &Kubectl { cluster_flags }).unwrap();
        let args = "serve --controllers=* --namespace=ops --configmap=c --target=t -v=2 --x=1";
        let server = ServerDeployment::example(&args.split(' ').collect::<Vec<_>>());
        for (flag, value, setting) in [
            (
                "x",
                "2",
                r#"'args=[]' --set-json 'extraArgs=["-v=2","--x=2"]'"#,
            ),
            ("controllers", "-nodes,*", r#"'controllers=["-nodes","*"]'"#),
        ] {
            let command = String::from(release.set_flag(&server, flag, value));
            assert!(command.starts_with("helm --kube-context=prod -n ops upgrade a "));
            assert!(command.ends_with(setting), "{command}");
        }
    }
}
