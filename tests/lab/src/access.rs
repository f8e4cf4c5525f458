//! How clients other than the administrator get in: tokens, kubeconfigs and trusted authorities.

use std::path::PathBuf;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use serde_json::{Value, json};

use crate::{
    Authority, Credentials, Identity, Lab,
    control_plane::{AGGREGATOR_IDENTITY, CLIENT_CA, FRONT_PROXY_CA},
    host::scratch,
};

impl Lab {
    /// Writes a kubeconfig for another user, for `kubectl --kubeconfig`.
    pub fn kubeconfig_for(&self, name: &str, credentials: Credentials<'_>) -> Result<PathBuf> {
        self.control_plane
            .outside
            .write(self.dir(), &format!("user-{name}"), credentials)
    }

    /// A token of this ServiceAccount, which is created, with its namespace, if it is missing.
    pub async fn token(&self, namespace: &str, account: &str) -> Result<String> {
        ensure_account(&self.client(), namespace, account).await?;
        self.request_token(
            namespace,
            account,
            &json!({"expirationSeconds": 30 * 24 * 3600}),
        )
        .await
    }

    /// `spec` is that of a `TokenRequest`.
    pub(crate) async fn request_token(
        &self,
        namespace: &str,
        account: &str,
        spec: &Value,
    ) -> Result<String> {
        let request = json!({"spec": spec});
        let issued: Value = Api::<ServiceAccount>::namespaced(self.client(), namespace)
            .create_subresource("token", account, &PostParams::default(), &request)
            .await?;
        Ok(issued["status"]["token"]
            .as_str()
            .context("no token was issued")?
            .to_owned())
    }

    /// Makes the API server accept, and publish, client certificates of these authorities as well
    /// as the cluster's own. It notices within a minute, and usually at once.
    pub fn trust_clients_of(&self, authorities: &[&Authority]) -> Result<()> {
        self.write_bundle(CLIENT_CA, &[&[&self.pki().cluster], authorities].concat())
    }

    /// Replaces the front-proxy authorities that the API server accepts and publishes.
    pub fn trust_front_proxies_of(&self, authorities: &[&Authority]) -> Result<()> {
        self.write_bundle(FRONT_PROXY_CA, authorities)
    }

    /// Replaces the client certificate that the aggregator presents.
    pub fn set_aggregator_identity(&self, identity: &Identity) -> Result<()> {
        identity.write(self.dir(), AGGREGATOR_IDENTITY).map(drop)
    }

    fn write_bundle(&self, name: &str, authorities: &[&Authority]) -> Result<()> {
        let bundle: String = authorities
            .iter()
            .map(|authority| authority.pem())
            .collect();
        scratch::write(self.dir().join(name), bundle).map(drop)
    }
}

/// Creates a namespace and a ServiceAccount in it, unless they exist.
pub(crate) async fn ensure_account(client: &Client, namespace: &str, account: &str) -> Result<()> {
    fn tolerate_existing<T>(created: kube::Result<T>) -> kube::Result<()> {
        match created {
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            other => other.map(drop),
        }
    }
    let named = |name: &str| ObjectMeta {
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    };
    let params = PostParams::default();

    let object = Namespace {
        metadata: named(namespace),
        ..Namespace::default()
    };
    tolerate_existing(Api::all(client.clone()).create(&params, &object).await)?;
    let object = ServiceAccount {
        metadata: named(account),
        ..ServiceAccount::default()
    };
    Ok(tolerate_existing(
        Api::namespaced(client.clone(), namespace)
            .create(&params, &object)
            .await,
    )?)
}
