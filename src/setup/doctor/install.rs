//! The facts that most checks need: where Plimsoll is, how it runs, and what is registered.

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
    helm::Release,
    probe::{Fact, Probe, Unknown},
    report::Activity,
    server::Server,
    shell::{Command, Kubectl},
};
pub use crate::setup::manifests::NAME;
use crate::{
    model::{Controller, Mode},
    setup::manifests::{AgentOptions, Namespace, SELECTOR},
};

pub const METRICS_GROUP: &str = "metrics.k8s.io";
pub const DIAGNOSTICS: &str = "v1.diagnostics.plimsoll.dev";

pub struct Install {
    pub namespace: String,
    /// By the API server's clock.
    pub now: Timestamp,
    pub kubectl: Kubectl,
    /// If Helm manages the install.
    pub release: Option<Release>,
    server: Fact<Server>,
    agent: Fact<Option<DaemonSet>>,
    modes: Fact<BTreeMap<String, String>>,
    registrations: Fact<Vec<Registration>>,
    cluster_roles: Fact<Vec<String>>,
}

/// An APIService that the aggregator passes on to a Service.
#[derive(Clone, Debug)]
pub struct Registration {
    pub name: String,
    pub group: String,
    pub version: String,
    pub namespace: String,
    pub service: String,
    pub port: i32,
    pub ca_bundle: Vec<u8>,
    pub skips_verification: bool,
    /// The aggregator's reason, when it holds the API to be unavailable.
    pub unavailable: Option<String>,
}

impl Install {
    pub async fn find(
        probe: &Probe,
        namespace: Option<String>,
        kubectl: Kubectl,
        now: Timestamp,
    ) -> Self {
        let all = probe.list_everywhere(&ListParams::default()).await;
        let registrations: Fact<Vec<_>> =
            all.map(|all| all.into_iter().filter_map(Registration::of).collect());
        let registered = registrations.iter().flatten().find(|it| it.service == NAME);
        let namespace = namespace
            .or_else(|| registered.map(|it| it.namespace.clone()))
            .unwrap_or_else(|| Namespace::DEFAULT.to_owned());
        let labelled = ListParams::default().labels(SELECTOR);
        let (deployment, agent, modes, roles) = tokio::join!(
            probe.get::<Deployment>(&namespace, NAME),
            probe.get(&namespace, AgentOptions::NAME),
            probe.get::<ConfigMap>(&namespace, NAME),
            probe.list_everywhere::<ClusterRole>(&labelled),
        );
        // The roles still tell of a release whose Deployment was deleted.
        let release = (deployment.iter().flatten().map(|it| &it.metadata))
            .chain(roles.iter().flatten().map(|it| &it.metadata))
            .find_map(|it| Release::of(it, &kubectl));
        Self {
            release,
            agent,
            modes: modes.map(|it| it.and_then(|it| it.data).unwrap_or_default()),
            cluster_roles: roles.map(|all| all.iter().map(ResourceExt::name_any).collect()),
            server: deployment.and_then(|it| it.map(Server::of).ok_or(Unknown::NotInstalled)),
            namespace,
            now,
            kubectl,
            registrations,
        }
    }

    pub fn server(&self) -> Fact<&Server> {
        self.server.as_ref().map_err(Unknown::clone)
    }

    pub fn agent(&self) -> Fact<Option<&DaemonSet>> {
        self.agent
            .as_ref()
            .map(Option::as_ref)
            .map_err(Unknown::clone)
    }

    /// The data of the ConfigMap `plimsoll`.
    pub fn modes(&self) -> Fact<&BTreeMap<String, String>> {
        self.modes.as_ref().map_err(Unknown::clone)
    }

    pub fn activity(&self, controller: Controller) -> Fact<Activity> {
        let server = self.server()?;
        if !server.controllers().contains(controller) {
            return Ok(Activity::LEFT_OUT);
        }
        if controller == Controller::Proportional && server.flag("target").is_none() {
            return Ok(Activity::Off("there is no --target"));
        }
        Ok(
            match self.mode_entry(controller)?.map(|(_, value)| value.parse()) {
                None | Some(Ok(Mode::On)) => Activity::On,
                Some(Ok(Mode::DryRun)) => Activity::DryRun,
                Some(Ok(Mode::Off) | Err(_)) => Activity::SWITCHED_OFF,
            },
        )
    }

    /// As the server reads it: a key may be spelt in any case, and the last one decides.
    pub fn mode_entry(&self, controller: Controller) -> Fact<Option<(&String, &String)>> {
        Ok((self.modes()?.iter()).rfind(|(key, _)| key.parse() == Ok(controller)))
    }

    /// Every aggregated API in the cluster, whoever serves it.
    pub fn registrations(&self) -> Fact<&[Registration]> {
        self.registrations.as_deref().map_err(Unknown::clone)
    }

    /// The names of Plimsoll's own.
    pub fn cluster_roles(&self) -> Fact<&[String]> {
        self.cluster_roles.as_deref().map_err(Unknown::clone)
    }

    pub fn own_registrations(&self) -> Fact<Vec<&Registration>> {
        let all = self.registrations()?.iter();
        Ok(all.filter(|it| self.serves(it)).collect())
    }

    pub fn serves(&self, registration: &Registration) -> bool {
        registration.service == NAME && registration.namespace == self.namespace
    }

    /// A kubectl command in Plimsoll's namespace.
    pub fn here(&self, words: &'static str) -> Command {
        self.kubectl.run_in(&self.namespace, words)
    }

    pub fn show_log(&self) -> Command {
        self.here("logs deployment/plimsoll --all-pods --tail=20")
    }
}

impl Registration {
    fn of(object: APIService) -> Option<Self> {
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
            unavailable,
        })
    }
}

#[cfg(test)]
impl Install {
    /// A server with these arguments in `kube-system`, and these APIServices with their Services.
    pub fn example(args: &[&str], registered: &[(&str, &str)]) -> Self {
        let registration = |(name, service): &(&str, &str)| {
            let (version, group) = name.split_once('.')?;
            let service = serde_json::json!({"namespace": Namespace::DEFAULT, "name": service});
            Registration::of(super::checks::object(serde_json::json!({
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
            server: Ok(Server::example(args)),
            registrations: Ok(registered.iter().filter_map(registration).collect()),
        }
    }
}
