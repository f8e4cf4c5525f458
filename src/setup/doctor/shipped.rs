//! What the embedded manifests hold for an install like the one being examined.

use k8s_openapi::api::rbac::v1::{ClusterRole, RoleBinding};
use kube::{ResourceExt, api::DynamicObject};
use serde::de::DeserializeOwned;

use super::{
    install::{Install, NAME},
    permission::Permission,
    probe::{Fact, Probe, Unknown},
    shell::Command,
};
use crate::model::Controller;
use crate::setup::manifests::{self, APIS, Image, Options, ProportionalOptions, kind};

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
        let controllers = if server.controllers().is_empty() {
            "none"
        } else {
            server.controllers_flag()
        };
        let mut chosen = Vec::new();
        for api in APIS {
            if was_chosen(install, api)? {
                chosen.push(*api);
            }
        }
        let apis = if chosen.is_empty() {
            "none".to_owned()
        } else {
            chosen.join(",")
        };
        let mut objects = render(
            &install.namespace,
            &apis,
            controllers,
            proportional(install),
            server.flag("quota-config"),
        )?;
        if server.flag("tls-secret").is_none() {
            objects.retain(|it| it.name_any() != format!("{NAME}:certificate"));
        }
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

/// Whether `--apis` named `api`. Its role tells a deleted APIService from one never wanted.
fn was_chosen(install: &Install, api: &str) -> Fact<bool> {
    let objects = render(&install.namespace, api, "none", None, None)?;
    let names: Vec<_> = (of_kind(&objects, "APIService").map(ResourceExt::name_any)).collect();
    let all = install.registrations()?.iter();
    let registered: Vec<_> = all.filter(|it| names.contains(&it.name)).collect();
    if registered.is_empty() {
        return Ok(install.cluster_roles()?.contains(&role_of(api)));
    }
    Ok(registered.iter().all(|it| it.service == NAME))
}

/// `None` also for targets in another namespace, for which nothing is shipped.
fn proportional(install: &Install) -> Option<ProportionalOptions> {
    let server = install.server().ok()?;
    let is_on = server.controllers().contains(Controller::Proportional);
    let targets = server.flag("target")?.split(',').map(|it| it.parse().ok());
    (is_on && server.flag("namespace")? == install.namespace).then_some(ProportionalOptions {
        targets: targets.collect::<Option<_>>()?,
        config_map: server.flag("configmap")?.to_owned(),
        defaults: server.flag("default-params").and_then(|it| it.parse().ok()),
    })
}

fn role_of(api: &str) -> String {
    format!("{NAME}:{api}-api")
}

fn render(
    namespace: &str,
    apis: &str,
    controllers: &str,
    proportional: Option<ProportionalOptions>,
    quota_config: Option<&str>,
) -> Fact<Vec<DynamicObject>> {
    let objects = move || {
        let quota_config = quota_config.map(|it| format!("--quota-config={it}").parse());
        manifests::render(&Options {
            image: Image::DEFAULT.parse()?,
            namespace: namespace.parse()?,
            apis: apis.parse()?,
            controllers: controllers.parse()?,
            proportional,
            arguments: Vec::from_iter(quota_config.transpose()?),
            host_network: false,
            agent: None,
        })
    };
    objects().map_err(|error| Unknown::Failed(format!("{error:#}")))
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
        for api in APIS {
            let objects = render("a", api, "none", None, None).unwrap();
            let mut roles = of_kind(&objects, "ClusterRole");
            assert!(roles.any(|it| it.name_any() == role_of(api)), "{api}");
        }
    }
}
