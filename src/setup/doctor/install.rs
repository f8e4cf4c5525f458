//! What most checks need: Plimsoll's namespace, its workloads and the cluster's APIServices.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, Deployment},
        core::v1::ConfigMap,
        rbac::v1::ClusterRole,
    },
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{ResourceExt, api::ListParams};

use super::{
    helm::HelmRelease,
    reader::{CheckError, CheckResult, ClusterReader},
    report::ComponentMode,
    server::ServerDeployment,
    shell::{Kubectl, ShellCommand},
};
pub use crate::setup::manifests::APP_NAME;
use crate::{
    model::{Controller, ControllerMode},
    setup::manifests::{AgentOptions, Namespace, SERVER_SELECTOR},
};

pub const METRICS_GROUP: &str = "metrics.k8s.io";
pub const DIAGNOSTICS_API: &str = "v1.diagnostics.plimsoll.dev";

pub struct InstallInfo {
    pub namespace: String,
    /// By the API server's clock.
    pub now: Timestamp,
    pub kubectl: Kubectl,
    /// If Helm manages the install.
    pub release: Option<HelmRelease>,
    server: CheckResult<ServerDeployment>,
    agent: CheckResult<Option<DaemonSet>>,
    modes: CheckResult<BTreeMap<String, String>>,
    api_services: CheckResult<Vec<ApiServiceInfo>>,
    cluster_roles: CheckResult<Vec<String>>,
}

/// An APIService that the aggregator passes on to a Service.
#[derive(Clone, Debug)]
pub struct ApiServiceInfo {
    pub name: String,
    pub group: String,
    pub version: String,
    pub namespace: String,
    pub service: String,
    pub port: i32,
    pub ca_bundle: Vec<u8>,
    pub skips_verification: bool,
    pub unavailable_reason: Option<String>,
}

impl InstallInfo {
    pub async fn discover(
        reader: &ClusterReader,
        namespace: Option<String>,
        kubectl: Kubectl,
        now: Timestamp,
    ) -> Self {
        let all = reader.list_all(&ListParams::default()).await;
        let api_services: CheckResult<Vec<_>> = all.map(|all| {
            all.into_iter()
                .filter_map(ApiServiceInfo::from_object)
                .collect()
        });
        let registered = api_services
            .iter()
            .flatten()
            .find(|it| it.service == APP_NAME);
        let namespace = namespace
            .or_else(|| registered.map(|it| it.namespace.clone()))
            .unwrap_or_else(|| Namespace::DEFAULT.to_owned());
        let labelled = ListParams::default().labels(SERVER_SELECTOR);
        let (deployment, agent, modes, roles) = tokio::join!(
            reader.get::<Deployment>(&namespace, APP_NAME),
            reader.get(&namespace, AgentOptions::NAME),
            reader.get::<ConfigMap>(&namespace, APP_NAME),
            reader.list_all::<ClusterRole>(&labelled),
        );
        // The ClusterRoles identify the Helm release even if the Deployment was deleted.
        let release = (deployment.iter().flatten().map(|it| &it.metadata))
            .chain(roles.iter().flatten().map(|it| &it.metadata))
            .find_map(|it| HelmRelease::from_annotations(it, &kubectl));
        Self {
            release,
            agent,
            modes: modes.map(|it| it.and_then(|it| it.data).unwrap_or_default()),
            cluster_roles: roles.map(|all| all.iter().map(ResourceExt::name_any).collect()),
            server: deployment.and_then(|it| {
                it.map(ServerDeployment::from_deployment)
                    .ok_or(CheckError::NotInstalled)
            }),
            namespace,
            now,
            kubectl,
            api_services,
        }
    }

    pub fn server(&self) -> CheckResult<&ServerDeployment> {
        self.server.as_ref().map_err(CheckError::clone)
    }

    pub fn agent(&self) -> CheckResult<Option<&DaemonSet>> {
        self.agent
            .as_ref()
            .map(Option::as_ref)
            .map_err(CheckError::clone)
    }

    /// Whether there is an agent, and one of its arguments is `flag` or gives it a value.
    pub fn agent_has_flag(&self, flag: &str) -> CheckResult<bool> {
        let pod = self
            .agent()?
            .and_then(|it| it.spec.as_ref()?.template.spec.as_ref());
        let mut args = pod
            .iter()
            .flat_map(|it| &it.containers)
            .flat_map(|it| it.args.iter().flatten());
        Ok(args.any(|it| it.split('=').next() == Some(flag)))
    }

    /// The data of the ConfigMap `plimsoll`.
    pub fn controller_modes(&self) -> CheckResult<&BTreeMap<String, String>> {
        self.modes.as_ref().map_err(CheckError::clone)
    }

    pub fn controller_mode(&self, controller: Controller) -> CheckResult<ComponentMode> {
        let server = self.server()?;
        if !server.controllers().contains(controller) {
            return Ok(ComponentMode::OFF_BY_FLAG);
        }
        if controller == Controller::Proportional && server.flag_value("target").is_none() {
            return Ok(ComponentMode::Off("there is no --target"));
        }
        Ok(
            match self
                .config_map_entry(controller)?
                .map(|(_, value)| value.parse())
            {
                None | Some(Ok(ControllerMode::On)) => ComponentMode::On,
                Some(Ok(ControllerMode::DryRun)) => ComponentMode::DryRun,
                Some(Ok(ControllerMode::Off) | Err(_)) => ComponentMode::OFF_BY_CONFIG_MAP,
            },
        )
    }

    /// As the server reads it: a key may be spelt in any case, and the last one decides.
    pub fn config_map_entry(
        &self,
        controller: Controller,
    ) -> CheckResult<Option<(&String, &String)>> {
        Ok((self.controller_modes()?.iter()).rfind(|(key, _)| key.parse() == Ok(controller)))
    }

    /// Every aggregated API in the cluster, whoever serves it.
    pub fn api_services(&self) -> CheckResult<&[ApiServiceInfo]> {
        self.api_services.as_deref().map_err(CheckError::clone)
    }

    pub fn own_cluster_roles(&self) -> CheckResult<&[String]> {
        self.cluster_roles.as_deref().map_err(CheckError::clone)
    }

    pub fn own_api_services(&self) -> CheckResult<Vec<&ApiServiceInfo>> {
        let all = self.api_services()?.iter();
        Ok(all.filter(|it| self.serves(it)).collect())
    }

    pub fn serves(&self, registration: &ApiServiceInfo) -> bool {
        registration.service == APP_NAME && registration.namespace == self.namespace
    }

    pub fn kubectl_in_ns(&self, words: &'static str) -> ShellCommand {
        self.kubectl.command_in(&self.namespace, words)
    }

    pub fn logs_command(&self) -> ShellCommand {
        self.kubectl_in_ns("logs deployment/plimsoll --all-pods --tail=20")
    }
}

impl ApiServiceInfo {
    fn from_object(object: APIService) -> Option<Self> {
        let name = object.name_any();
        let spec = object.spec?;
        let service = spec.service?;
        let conditions = object.status.and_then(|it| it.conditions);
        let unavailable = (conditions.into_iter().flatten())
            .find(|it| it.type_ == "Available" && it.status != "True")
            .map(|it| it.message.or(it.reason).unwrap_or_default());
        Some(Self {
            name,
            group: spec.group?,
            version: spec.version?,
            namespace: service.namespace?,
            service: service.name?,
            port: service.port.unwrap_or(443),
            ca_bundle: spec.ca_bundle.unwrap_or_default().0,
            skips_verification: spec.insecure_skip_tls_verify.unwrap_or(false),
            unavailable_reason: unavailable,
        })
    }
}

#[cfg(test)]
impl InstallInfo {
    /// A server with these arguments in `kube-system`, and these APIServices with their Services.
    pub fn example(args: &[&str], registered: &[(&str, &str)]) -> Self {
        let registration = |(name, service): &(&str, &str)| {
            let (version, group) = name.split_once('.')?;
            let service = serde_json::json!({"namespace": Namespace::DEFAULT, "name": service});
            ApiServiceInfo::from_object(super::checks::from_json(serde_json::json!({
                "metadata": {"name": name},
                "spec": {"group": group, "version": version, "service": service},
            })))
        };
        Self {
            namespace: Namespace::DEFAULT.to_owned(),
            now: Timestamp::now(),
            kubectl: Kubectl::default(),
            cluster_roles: Ok(vec!["plimsoll:metrics-api".to_owned()]),
            release: None,
            agent: Ok(None),
            modes: Ok(BTreeMap::new()),
            server: Ok(ServerDeployment::example(args)),
            api_services: Ok(registered.iter().filter_map(registration).collect()),
        }
    }
}
