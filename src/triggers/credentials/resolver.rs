//! Follows a trigger's `authenticationRef` and its `FromEnv` keys.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Container;
use tokio::time::timeout;

use super::{
    env::ContainerEnv,
    objects::{CredentialError, ObjectReader, Result},
};
use crate::{
    cluster::{CredentialClient, DataKind, KedaCache},
    model::{
        Name,
        trigger::{
            AllowedHosts, ResolvedParameters, TriggerAuthentication, TriggerAuthenticationSpec,
            TriggerSpec,
        },
    },
};

const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct CredentialResolver {
    cache: Arc<KedaCache>,
    objects: ObjectReader,
    /// Where the Secrets of a `ClusterTriggerAuthentication` are.
    cluster_namespace: Name,
}

#[derive(Default, PartialEq, Eq)]
pub struct Credentials {
    pub parameters: ResolvedParameters,
    /// Set for a `ClusterTriggerAuthentication`.
    pub allowed_hosts: Option<AllowedHosts>,
    /// As in KEDA, that leaves a parameter out and is no error. But it is a likely cause of one.
    pub unset_variables: Vec<String>,
}

impl CredentialResolver {
    pub fn new(
        cache: Arc<KedaCache>,
        client: Arc<dyn CredentialClient>,
        cluster_namespace: Name,
    ) -> Self {
        Self {
            cache,
            objects: ObjectReader::new(client),
            cluster_namespace,
        }
    }

    /// From the cache, so it can be asked before every read.
    pub(in crate::triggers) fn authentication_of(
        &self,
        trigger: &TriggerSpec,
    ) -> Option<Arc<TriggerAuthentication>> {
        let reference = trigger.authentication.as_ref()?;
        let namespace = Some(&*trigger.owner.namespace).filter(|_| !reference.is_cluster_wide);
        self.cache
            .authentications_of_kind(reference)
            .get(namespace, &reference.name)
    }

    pub(in crate::triggers) async fn resolve(&self, trigger: &TriggerSpec) -> Result<Credentials> {
        let (mut credentials, mut spec) =
            (Credentials::default(), TriggerAuthenticationSpec::default());
        let (own_namespace, mut namespace) = (&trigger.owner.namespace, &trigger.owner.namespace);
        if let Some(reference) = &trigger.authentication {
            let cache = self.cache.authentications_of_kind(reference);
            let listed = timeout(FIRST_LIST_TIMEOUT, cache.wait_for_sync()).await;
            listed.map_err(|_| {
                CredentialError::Unavailable(format!(
                    "cannot read {reference}: Plimsoll has not been able to list objects of that kind yet"
                ))
            })?;
            let found = self.authentication_of(trigger);
            spec = reference
                .usable_spec(found.as_deref(), own_namespace)
                .map_err(CredentialError::Invalid)?
                .clone();
            if reference.is_cluster_wide {
                (namespace, credentials.allowed_hosts) = (
                    &self.cluster_namespace,
                    found.map(|it| it.allowed_hosts.clone()),
                );
            }
        }

        if trigger.env_references().next().is_some() || !spec.env.is_empty() {
            self.add_variables(trigger, &spec, &mut credentials).await?;
        }
        // As in KEDA, the later wins, and a key that is absent leaves its parameter out.
        for (kind, references) in [
            (DataKind::ConfigMap, &spec.config_map_target_ref),
            (DataKind::Secret, &spec.secret_target_ref),
        ] {
            for reference in references {
                let data = self
                    .objects
                    .required_data(kind, namespace, &reference.name)
                    .await?;
                credentials.parameters.authentication.extend(
                    data.get(&reference.key)
                        .map(|it| (reference.parameter.clone(), it.clone())),
                );
            }
        }
        Ok(credentials)
    }

    async fn add_variables(
        &self,
        trigger: &TriggerSpec,
        spec: &TriggerAuthenticationSpec,
        credentials: &mut Credentials,
    ) -> Result<()> {
        let (namespace, source) = (&trigger.owner.namespace, &trigger.owner.env_source);
        let containers = self.objects.containers(namespace, source).await?;
        let Credentials {
            parameters,
            unset_variables,
            ..
        } = credentials;
        for (key, variable) in trigger.env_references() {
            let container = self.env_of(namespace, &containers, source.container.as_deref())?;
            match container.get(variable).await? {
                Some(value) => drop(parameters.env.insert(key.to_owned(), value)),
                None => unset_variables.push(variable.to_owned()),
            }
        }
        for reference in &spec.env {
            let container =
                self.env_of(namespace, &containers, reference.container_name.as_deref())?;
            match container.get(&reference.name).await? {
                Some(value) => drop(
                    parameters
                        .authentication
                        .insert(reference.parameter.clone(), value),
                ),
                None => unset_variables.push(reference.name.clone()),
            }
        }
        Ok(())
    }

    /// Without a name, of the first container.
    fn env_of<'a>(
        &'a self,
        namespace: &'a Name,
        containers: &'a [Container],
        name: Option<&str>,
    ) -> Result<ContainerEnv<'a>> {
        let name = name.map(str::trim).filter(|it| !it.is_empty());
        let container = containers
            .iter()
            .find(|it| name.is_none_or(|name| it.name == name));
        let missing = || {
            CredentialError::Invalid(format!(
                "the target has no container {}",
                name.unwrap_or("in spec.template")
            ))
        };
        Ok(ContainerEnv {
            objects: &self.objects,
            namespace,
            container: container.ok_or_else(missing)?,
        })
    }
}
