//! The value of one variable of a container. Only the Secrets that can supply it are read.

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::{Container, EnvVar, EnvVarSource};

use super::objects::{CredentialError, ObjectReader, Result};
use crate::{cluster::DataKind, model::Name};

/// Of `$(NAME)`, in one variable and in all that it refers to.
const MAX_REFERENCES: usize = 32;

pub struct ContainerEnv<'a> {
    pub objects: &'a ObjectReader,
    pub namespace: &'a Name,
    pub container: &'a Container,
}

impl ContainerEnv<'_> {
    pub async fn get(&self, name: &str) -> Result<Option<String>> {
        self.lookup(
            name,
            self.container.env.as_deref().unwrap_or_default(),
            &mut 0,
        )
        .await
    }

    /// As in the kubelet, a later definition wins, and a reference sees only the earlier ones.
    fn lookup<'a>(
        &'a self,
        name: &'a str,
        visible: &'a [EnvVar],
        references: &'a mut usize,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        let lookup = async move {
            let Some(at) = visible.iter().rposition(|it| it.name == name) else {
                return self.lookup_in_env_from(name).await;
            };
            match &visible[at].value_from {
                Some(source) => self.read_source(name, source).await,
                None => self
                    .expand(
                        visible[at].value.as_deref().unwrap_or_default(),
                        &visible[..at],
                        references,
                    )
                    .await
                    .map(Some),
            }
        };
        lookup.boxed()
    }

    async fn expand(
        &self,
        mut text: &str,
        visible: &[EnvVar],
        references: &mut usize,
    ) -> Result<String> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded.push_str(before);
            let Some((name, rest)) = after.strip_prefix('(').and_then(|it| it.split_once(')'))
            else {
                expanded.push('$');
                text = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            *references += 1;
            if *references > MAX_REFERENCES {
                return Err(CredentialError::Invalid(format!(
                    "a variable refers to more than {MAX_REFERENCES} others"
                )));
            }
            expanded.push_str(
                &self
                    .lookup(name, visible, references)
                    .await?
                    .unwrap_or_else(|| format!("$({name})")),
            );
            text = rest;
        }
        Ok(expanded + text)
    }

    async fn read_source(&self, variable: &str, source: &EnvVarSource) -> Result<Option<String>> {
        let secret = (source.secret_key_ref.as_ref())
            .map(|it| (DataKind::Secret, &it.name, &it.key, it.optional));
        let config_map = (source.config_map_key_ref.as_ref())
            .map(|it| (DataKind::ConfigMap, &it.name, &it.key, it.optional));
        match secret.or(config_map) {
            Some((kind, name, key, optional)) => self.read_key(kind, name, key, optional).await,
            None if source
                .field_ref
                .as_ref()
                .is_some_and(|it| it.field_path == "metadata.namespace") =>
            {
                Ok(Some(self.namespace.to_string()))
            }
            None => Err(CredentialError::Invalid(format!(
                "the variable {variable} has a value only in a running pod"
            ))),
        }
    }

    async fn lookup_in_env_from(&self, name: &str) -> Result<Option<String>> {
        for source in self.container.env_from.iter().flatten().rev() {
            let secret =
                (source.secret_ref.as_ref()).map(|it| (DataKind::Secret, &it.name, it.optional));
            let config_map = (source.config_map_ref.as_ref())
                .map(|it| (DataKind::ConfigMap, &it.name, it.optional));
            let key = name.strip_prefix(source.prefix.as_deref().unwrap_or_default());
            if let Some(((kind, object, optional), key)) = secret.or(config_map).zip(key)
                && let Some(value) = self.read_key(kind, object, key, optional).await?
            {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    async fn read_key(
        &self,
        kind: DataKind,
        name: &str,
        key: &str,
        optional: Option<bool>,
    ) -> Result<Option<String>> {
        let data = match optional {
            Some(true) => self.objects.data(kind, self.namespace, name).await?,
            _ => Some(
                self.objects
                    .required_data(kind, self.namespace, name)
                    .await?,
            ),
        };
        Ok(data.and_then(|it| it.get(key).cloned()))
    }
}
