//! What the embedded manifests hold for an install like the one being examined.

use k8s_openapi::api::rbac::v1::{ClusterRole, RoleBinding};
use kube::{ResourceExt, api::DynamicObject};
use serde::de::DeserializeOwned;

use super::{
    install::{Install, NAME},
    permission::Permission,
    probe::{Fact, Probe, Unknown},
    server::Server,
    shell::Command,
};
use crate::{
    model::Controller,
    setup::manifests::{self, AgentOptions, Api, Apis, Options, ProportionalOptions, kind},
};

pub struct Shipped<'a> {
    install: &'a Install,
    objects: Vec<DynamicObject>,
}

/// A binding and, if it is shipped too, its role.
pub struct Grant<'a> {
    pub objects: Vec<&'a DynamicObject>,
    pub permissions: Vec<Permission>,
}

impl<'a> Shipped<'a> {
    pub fn like(install: &'a Install) -> Fact<Self> {
        let server = install.server()?;
        let apis = chosen_apis(install)?.into_iter().collect();
        let mut objects = render(install, server, apis).map_err(|error| failed(&error))?;
        if server.flag("tls-secret").is_none() {
            objects.retain(|it| it.name_any() != format!("{NAME}:certificate"));
        }
        Ok(Self { install, objects })
    }

    /// The agent's objects, as they are before its flags are set in them.
    pub fn agent(install: &'a Install) -> Fact<Self> {
        let all = (install.namespace.parse()).and_then(|it| manifests::catalog(&it));
        let mut objects = all.map_err(|error| failed(&error))?;
        objects.retain(|it| {
            let name = it.labels().get("app.kubernetes.io/name");
            name.is_some_and(|it| it == AgentOptions::NAME)
        });
        Ok(Self { install, objects })
    }

    pub fn names_of(&self, wanted: &str) -> Vec<String> {
        let objects = of_kind(&self.objects, wanted);
        objects.map(ResourceExt::name_any).collect()
    }

    /// What each binding grants. Kubernetes' own roles are read from the cluster.
    pub async fn grants(&self, probe: &Probe) -> Fact<Vec<Grant<'_>>> {
        let mut grants = Vec::new();
        for binding in self
            .objects
            .iter()
            .filter(|it| kind(it).ends_with("RoleBinding"))
        {
            // The two kinds of binding have the same fields, as have the two kinds of role.
            let role = fields::<RoleBinding>(binding)?.role_ref;
            let shipped = of_kind(&self.objects, &role.kind).find(|it| it.name_any() == role.name);
            let role: ClusterRole = match shipped {
                Some(role) => fields(role)?,
                None => probe.get_global(&role.name).await?,
            };
            let namespace = binding.metadata.namespace.as_deref();
            let rules = role.rules.iter().flatten();
            grants.push(Grant {
                permissions: rules
                    .flat_map(|it| Permission::all_in(it, namespace))
                    .collect(),
                objects: shipped.into_iter().chain([binding]).collect(),
            });
        }
        Ok(grants)
    }

    /// Applies only these objects: all the manifests would undo the user's own settings.
    pub fn restore(&self, wanted: &str, names: &[impl AsRef<str>]) -> Command {
        let is_named = |it: &&DynamicObject| names.iter().any(|n| n.as_ref() == it.name_any());
        let objects = of_kind(&self.objects, wanted).filter(is_named);
        Command::printing(objects).pipe(self.install.kubectl.run("apply -f -"))
    }

    pub fn restore_secret(&self, name: &str) -> Command {
        let renamed = of_kind(&self.objects, "Secret").cloned().map(|mut secret| {
            secret.metadata.name = Some(name.to_owned());
            secret
        });
        Command::printing(renamed).pipe(self.install.kubectl.run("apply -f -"))
    }
}

/// What `--apis` named, as far as the cluster shows.
pub fn chosen_apis(install: &Install) -> Fact<Vec<Api>> {
    let mut chosen = Vec::new();
    for api in Api::ALL {
        if was_chosen(install, api)? {
            chosen.push(api);
        }
    }
    Ok(chosen)
}

/// Whether `--apis` named `api`. Its role tells a deleted APIService from one never wanted.
fn was_chosen(install: &Install, api: Api) -> Fact<bool> {
    let objects = with_only(api, install).map_err(|error| failed(&error))?;
    let names: Vec<_> = (of_kind(&objects, "APIService").map(ResourceExt::name_any)).collect();
    let all = install.registrations()?.iter();
    let registered: Vec<_> = all.filter(|it| names.contains(&it.name)).collect();
    if registered.is_empty() {
        return Ok(install.cluster_roles()?.contains(&api.role()));
    }
    Ok(registered.iter().all(|it| it.service == NAME))
}

/// `None` also for targets in another namespace, for which nothing is shipped.
fn proportional(install: &Install, server: &Server) -> Option<ProportionalOptions> {
    let is_on = server.controllers().contains(Controller::Proportional);
    let targets = server.flag("target")?.split(',').map(|it| it.parse().ok());
    (is_on && server.flag("namespace")? == install.namespace).then_some(ProportionalOptions {
        targets: targets.collect::<Option<_>>()?,
        config_map: server.flag("configmap")?.to_owned(),
        defaults: server.flag("default-params").and_then(|it| it.parse().ok()),
    })
}

fn render(install: &Install, server: &Server, apis: Apis) -> anyhow::Result<Vec<DynamicObject>> {
    let controllers = if server.controllers().is_empty() {
        "none"
    } else {
        server.controllers_flag()
    };
    let quota_config =
        (server.flag("quota-config")).map(|it| format!("--quota-config={it}").parse());
    manifests::render(&Options {
        apis,
        controllers: controllers.parse()?,
        proportional: proportional(install, server),
        arguments: Vec::from_iter(quota_config.transpose()?),
        ..Options::new(install.namespace.parse()?)
    })
}

fn with_only(api: Api, install: &Install) -> anyhow::Result<Vec<DynamicObject>> {
    manifests::render(&Options {
        apis: Apis::from_iter([api]),
        controllers: "none".parse()?,
        ..Options::new(install.namespace.parse()?)
    })
}

fn failed(error: &anyhow::Error) -> Unknown {
    Unknown::Failed(format!("{error:#}"))
}

fn of_kind<'a>(all: &'a [DynamicObject], wanted: &str) -> impl Iterator<Item = &'a DynamicObject> {
    all.iter().filter(move |it| kind(it) == wanted)
}

fn fields<T: DeserializeOwned>(object: &DynamicObject) -> Fact<T> {
    T::deserialize(&object.data).map_err(|error| Unknown::Failed(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_right_to_the_secret_is_expected_only_of_a_server_that_keeps_it() {
        for (flag, keeps_it) in [
            ("--tls-secret=plimsoll-tls", true),
            ("--tls-cert-file=a", false),
        ] {
            let install = Install::example(&[flag], &[]);
            let roles = Shipped::like(&install).unwrap().names_of("Role");
            assert_eq!(roles.contains(&"plimsoll:certificate".into()), keeps_it);
        }
    }

    #[test]
    fn every_api_ships_the_role_that_it_is_known_by() {
        for api in Api::ALL {
            let objects = with_only(api, &Install::example(&[], &[])).unwrap();
            let mut roles = of_kind(&objects, "ClusterRole");
            assert!(roles.any(|it| it.name_any() == api.role()), "{api:?}");
        }
    }
}
