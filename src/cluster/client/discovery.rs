//! Finds where the cluster serves a kind or a metrics API, and says what to do if it does not.
//! The API server's own answer to both is "404 page not found".

use kube::{
    Client,
    core::GroupVersion,
    discovery::{self, ApiCapabilities, ApiResource},
    error::DiscoveryError,
};

use crate::{
    cluster::{RequestError, with_request_timeout},
    model::{custom::ObjectKind, is_dns_subdomain},
};

/// Like the HPA, this takes another version of the group if the named one lacks the kind.
pub async fn discover_kind(
    client: &Client,
    api_version: &str,
    kind: &str,
) -> Result<(ApiResource, ApiCapabilities), RequestError> {
    let GroupVersion { group, version } = (api_version.trim().parse().ok())
        .filter(|it: &GroupVersion| it.group.is_empty() || is_dns_subdomain(&it.group))
        .ok_or_else(|| RequestError::other(KindError::MalformedApiVersion(kind.into())))?;
    let served = with_request_timeout(async {
        match discovery::group(client, &group).await {
            Ok(group) => Ok([
                group.versioned_resources(&version),
                group.resources_by_stability(),
            ]
            .concat()),
            Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    });
    let mut served = served.await?.into_iter();
    let found = served.find(|(it, _)| it.kind.eq_ignore_ascii_case(kind));
    found.ok_or_else(|| {
        let (api_version, kind) = (api_version.into(), kind.into());
        RequestError::other(KindError::NotServed { api_version, kind })
    })
}

#[derive(Debug, thiserror::Error)]
enum KindError {
    #[error("the apiVersion of the {0} is malformed")]
    MalformedApiVersion(String),
    #[error(
        "the cluster serves no {kind} in apiVersion \"{api_version}\"; {}",
        kind_name_suggestion(kind)
    )]
    NotServed { api_version: String, kind: String },
}

fn kind_name_suggestion(kind: &str) -> String {
    ObjectKind::from_group_kind(None, kind).map_or(
        "correct its apiVersion and kind, or install its CRD".into(),
        |built_in| format!("set its apiVersion to {}", built_in.api_version()),
    )
}

#[derive(Debug, thiserror::Error)]
enum MetricsApiError {
    #[error("no APIService serves {}; {}", .0.group(), .0.missing_provider_advice())]
    NotRegistered(MetricsApi),
    #[error("{} is unavailable ({}); kubectl get apiservices names its provider", .0.group(), .1)]
    Unavailable(MetricsApi, String),
    #[error("{} does not have the metric: {}", .0.group(), .1)]
    NotFound(MetricsApi, String),
    #[error("{}: {}", .0.group(), .1)]
    Refused(MetricsApi, String),
}

/// The aggregated APIs that an HPA reads.
#[derive(Clone, Copy, Debug)]
pub enum MetricsApi {
    Resource,
    Custom,
    External,
}

impl MetricsApi {
    pub fn group(self) -> &'static str {
        match self {
            Self::Resource => "metrics.k8s.io",
            Self::Custom => "custom.metrics.k8s.io",
            Self::External => "external.metrics.k8s.io",
        }
    }

    /// Makes a request to this API. An error tells a missing provider from a provider's refusal.
    pub async fn call<T>(
        self,
        client: &Client,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, RequestError> {
        let status = match with_request_timeout(async { Ok(request.await) }).await? {
            Err(kube::Error::Api(status)) => status,
            other => return Ok(other?),
        };
        let message = status.message.trim().to_owned();
        Err(RequestError::other(match status.code {
            404 if !self.is_registered(client).await? => MetricsApiError::NotRegistered(self),
            404 => MetricsApiError::NotFound(self, message),
            503 => MetricsApiError::Unavailable(self, message),
            _ => MetricsApiError::Refused(self, message),
        }))
    }

    async fn is_registered(self, client: &Client) -> Result<bool, RequestError> {
        let groups = with_request_timeout(client.list_api_groups()).await?.groups;
        Ok(groups.iter().any(|it| it.name == self.group()))
    }

    fn missing_provider_advice(self) -> &'static str {
        match self {
            Self::Resource => "run plimsoll install",
            Self::Custom => "run plimsoll install, with custom among its --apis",
            Self::External => {
                "install a provider, such as KEDA or prometheus-adapter, or use a Pods or Object \
                 metric"
            }
        }
    }
}
