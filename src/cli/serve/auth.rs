//! The flags for authentication and authorization.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use futures::future::OptionFuture;
use kube::Client;
use tokio::{sync::watch, task::JoinSet};

use crate::{
    api::{
        Authenticator, Authorizer, AuthorizerOptions, ClientCertConfig, ClientCertFlags,
        FrontProxyHeaders,
    },
    certs::watch_ca_bundle,
    cli::{
        go_flags::{BoolFlag, parse_duration, parse_trimmed},
        kubeconfig,
    },
};

#[derive(Args)]
#[command(next_help_heading = "Authentication and authorization")]
pub struct AuthFlags {
    /// The kubeconfig for the cluster that reviews tokens [default: the same as `--kubeconfig`]
    ///
    /// The client CAs are read from the same cluster.
    #[arg(long, value_name = "FILE")]
    authentication_kubeconfig: Option<PathBuf>,

    /// Do not read the client CAs from the cluster.
    ///
    /// They are otherwise read from the ConfigMap `kube-system/extension-apiserver-authentication`.
    #[arg(long, accept_go_bool_syntax = false)]
    authentication_skip_lookup: bool,

    /// Become ready even while the client CAs cannot be read from the cluster.
    ///
    /// Without this flag, Plimsoll stays unready and keeps trying to read the ConfigMap
    /// `kube-system/extension-apiserver-authentication`.
    #[arg(long, accept_go_bool_syntax = false)]
    authentication_tolerate_lookup_failure: bool,

    /// How long the result of a TokenReview is cached.
    #[arg(long, default_value = "10s", value_parser = parse_duration, value_name = "DURATION")]
    authentication_token_webhook_cache_ttl: Duration,

    /// The CA file that verifies users' client certificates [default: the cluster's client CA]
    ///
    /// The default comes from the ConfigMap `kube-system/extension-apiserver-authentication`.
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,

    /// The CA file that verifies the front proxy's certificate [default: the cluster's front-proxy
    /// CA]
    ///
    /// The default comes from the ConfigMap `kube-system/extension-apiserver-authentication`. With
    /// this flag, the allowed names and the headers in that ConfigMap are ignored too.
    #[arg(long, value_name = "FILE")]
    requestheader_client_ca_file: Option<PathBuf>,

    /// The Common Names that the front proxy's certificate may have [default: the cluster's list]
    ///
    /// Separate the names with commas. With `--requestheader-client-ca-file`, the default is to
    /// allow any name.
    #[arg(long, value_delimiter = ',', value_parser = parse_trimmed, value_name = "NAMES")]
    requestheader_allowed_names: Vec<String>,

    /// The request headers in which the front proxy passes the user's name.
    ///
    /// Separate several with commas. This flag applies only with `--requestheader-client-ca-file`.
    #[arg(long, value_delimiter = ',', value_parser = parse_trimmed, default_value = "X-Remote-User", value_name = "HEADERS")]
    requestheader_username_headers: Vec<String>,

    /// The request headers in which the front proxy passes the user's UID.
    ///
    /// Separate several with commas. This flag applies only with `--requestheader-client-ca-file`.
    #[arg(long, value_delimiter = ',', value_parser = parse_trimmed, value_name = "HEADERS")]
    requestheader_uid_headers: Vec<String>,

    /// The request headers in which the front proxy passes the user's groups.
    ///
    /// Separate several with commas. This flag applies only with `--requestheader-client-ca-file`.
    #[arg(long, value_delimiter = ',', value_parser = parse_trimmed, default_value = "X-Remote-Group", value_name = "HEADERS")]
    requestheader_group_headers: Vec<String>,

    /// The prefixes of the request headers in which the front proxy passes extra attributes.
    ///
    /// Separate several with commas. This flag applies only with `--requestheader-client-ca-file`.
    #[arg(long, value_delimiter = ',', value_parser = parse_trimmed, default_value = "X-Remote-Extra-", value_name = "PREFIXES")]
    requestheader_extra_headers_prefix: Vec<String>,

    /// The kubeconfig for the cluster that authorizes requests [default: the same as
    /// `--kubeconfig`]
    #[arg(long, value_name = "FILE")]
    authorization_kubeconfig: Option<PathBuf>,

    /// The HTTP paths that need no authorization, separated by commas.
    ///
    /// A path that ends in `*` matches every path with that prefix. Requests for API resources
    /// always need authorization.
    #[arg(long, value_delimiter = ',', value_parser = parse_trimmed, default_value = "/healthz,/readyz,/livez", value_name = "PATHS")]
    authorization_always_allow_paths: Vec<String>,

    /// How long a SubjectAccessReview that allows a request is cached.
    #[arg(long, default_value = "10s", value_parser = parse_duration, value_name = "DURATION")]
    authorization_webhook_cache_authorized_ttl: Duration,

    /// How long a SubjectAccessReview that denies a request is cached.
    #[arg(long, default_value = "10s", value_parser = parse_duration, value_name = "DURATION")]
    authorization_webhook_cache_unauthorized_ttl: Duration,
}

pub struct AuthComponents {
    pub authenticator: Authenticator,
    pub authorizer: Authorizer,
    pub trust: watch::Receiver<Option<Arc<ClientCertConfig>>>,
}

impl AuthFlags {
    pub async fn start_auth(
        &self,
        cluster: &Client,
        loops: &mut JoinSet<()>,
    ) -> Result<AuthComponents> {
        let authentication = client_for(self.authentication_kubeconfig.as_ref(), cluster).await?;
        let authorization = client_for(self.authorization_kubeconfig.as_ref(), cluster).await?;
        let (current, trust) = watch::channel(None);
        loops.spawn(ClientCertConfig::watch(
            self.trust_flags().await?,
            (!self.authentication_skip_lookup).then(|| authentication.clone()),
            self.authentication_tolerate_lookup_failure,
            current,
        ));
        let options = AuthorizerOptions {
            always_allow_paths: non_empty_entries(&self.authorization_always_allow_paths),
            allowed_ttl: self.authorization_webhook_cache_authorized_ttl,
            denied_ttl: self.authorization_webhook_cache_unauthorized_ttl,
        };
        let token_life = self.authentication_token_webhook_cache_ttl;
        Ok(AuthComponents {
            authenticator: Authenticator::new(trust.clone(), authentication, token_life),
            authorizer: Authorizer::new(authorization, options),
            trust,
        })
    }

    async fn trust_flags(&self) -> Result<ClientCertFlags> {
        let client_ca = OptionFuture::from(self.client_ca_file.as_deref().map(watch_ca_bundle));
        let proxy_ca = OptionFuture::from(
            self.requestheader_client_ca_file
                .as_deref()
                .map(watch_ca_bundle),
        );
        Ok(ClientCertFlags {
            client_ca: client_ca.await.transpose()?,
            proxy_ca: proxy_ca.await.transpose()?,
            allowed_names: non_empty_entries(&self.requestheader_allowed_names),
            headers: FrontProxyHeaders {
                user: non_empty_entries(&self.requestheader_username_headers),
                uid: non_empty_entries(&self.requestheader_uid_headers),
                group: non_empty_entries(&self.requestheader_group_headers),
                extra_prefixes: non_empty_entries(&self.requestheader_extra_headers_prefix),
            },
        })
    }
}

async fn client_for(file: Option<&PathBuf>, otherwise: &Client) -> Result<Client> {
    let Some(file) = file else {
        return Ok(otherwise.clone());
    };
    kubeconfig::build_client(kubeconfig::load_or_in_cluster(Some(file)).await?)
}

/// `--flag=` is an empty list, not a list of one empty entry.
fn non_empty_entries(list: &[String]) -> Vec<String> {
    list.iter()
        .filter(|entry| !entry.is_empty())
        .cloned()
        .collect()
}
