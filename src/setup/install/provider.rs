//! Who serves an API, and the patches that take it over and hand it back. No I/O.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::{
    ByteString,
    kube_aggregator::pkg::apis::apiregistration::v1::{APIService, APIServiceSpec},
};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::APP_NAME;
use crate::setup::manifests::Namespace;

/// The annotation that holds a [`PreviousProvider`] as JSON.
const PREVIOUS_PROVIDER_KEY: &str = "plimsoll.dev/previous-provider";
/// With one of these, an operator such as cert-manager keeps writing the old `caBundle`.
const CA_INJECTOR_PREFIXES: [&str; 2] = [
    "cert-manager.io/inject-",
    "service.beta.openshift.io/inject-cabundle",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TakeOverPolicy {
    Allowed,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceName {
    pub namespace: String,
    pub name: String,
}

impl ServiceName {
    fn from_spec(spec: &APIServiceSpec) -> Option<Self> {
        let service = spec.service.clone()?;
        Some(Self {
            namespace: service.namespace?,
            name: service.name?,
        })
    }
}

impl fmt::Display for ServiceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, name } = self;
        write!(f, "{}/{}", namespace.escape_debug(), name.escape_debug())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApiProvider {
    Nobody,
    Plimsoll,
    Other(ServiceName),
    /// The add-on manager would revert a take-over, as on GKE and AKS.
    Addon(ServiceName),
    ApiServer,
}

impl ApiProvider {
    pub fn from_api_service(live: Option<&APIService>, namespace: &Namespace) -> Self {
        let Some(live) = live else {
            return Self::Nobody;
        };
        let mode = live.labels().get("addonmanager.kubernetes.io/mode");
        match live.spec.as_ref().and_then(ServiceName::from_spec) {
            None => Self::ApiServer,
            Some(it) if it.name == APP_NAME && it.namespace == namespace.as_str() => Self::Plimsoll,
            Some(it) if mode.is_some_and(|mode| mode == "Reconcile") => Self::Addon(it),
            Some(it) => Self::Other(it),
        }
    }
}

impl fmt::Display for ApiProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nobody => f.write_str("nobody"),
            Self::Plimsoll => f.write_str("Plimsoll"),
            Self::Other(service) => service.fmt(f),
            Self::Addon(service) => write!(f, "the managed add-on {service}"),
            Self::ApiServer => f.write_str("the API server itself"),
        }
    }
}

/// One version of an API that Plimsoll is to serve, and who serves it now.
pub struct PlannedApiService {
    pub name: String,
    pub group: String,
    pub version: String,
    pub desired: APIService,
    pub provider: ApiProvider,
    /// The Helm release that the existing APIService names.
    pub helm_release: Option<String>,
}

pub fn ensure_take_over_allowed(
    claims: &[PlannedApiService],
    take_over: TakeOverPolicy,
) -> Result<()> {
    for PlannedApiService { name, provider, .. } in claims {
        match provider {
            ApiProvider::Nobody | ApiProvider::Plimsoll => {}
            ApiProvider::Other(_) => ensure!(
                take_over == TakeOverPolicy::Allowed,
                "{name} is served by {provider}; pass --take-over to replace it, or leave it out of --apis"
            ),
            ApiProvider::Addon(_) | ApiProvider::ApiServer => bail!(
                "{name} is served by {provider}, which would undo a take-over; leave it out of --apis"
            ),
        }
    }
    Ok(())
}

/// Stored in an annotation of the APIService, so that one patch both takes over and records it.
#[derive(Serialize, Deserialize)]
pub struct PreviousProvider {
    spec: APIServiceSpec,
    annotations: BTreeMap<String, String>,
}

impl PreviousProvider {
    pub fn from_annotation(live: &APIService) -> Result<Option<Self>> {
        let record = live.annotations().get(PREVIOUS_PROVIDER_KEY);
        let parsed = record.map(|it| serde_json::from_str(it)).transpose();
        let name = live.name_any();
        parsed.with_context(|| {
            format!("correct or remove the annotation {PREVIOUS_PROVIDER_KEY} on {name}")
        })
    }

    pub fn service(&self) -> Option<ServiceName> {
        ServiceName::from_spec(&self.spec)
    }
}

pub fn take_over_patch(
    live: &APIService,
    wanted: &APIService,
    authority: &ByteString,
) -> Result<Value> {
    let mut annotations = live.annotations().clone();
    annotations.retain(|key, _| CA_INJECTOR_PREFIXES.iter().any(|it| key.starts_with(it)));
    let previous = PreviousProvider {
        spec: live.spec.clone().unwrap_or_default(),
        annotations,
    };
    let mut changes: Value = (previous.annotations.keys())
        .map(|key| (key, Value::Null))
        .collect();
    changes[PREVIOUS_PROVIDER_KEY] = serde_json::to_string(&previous)?.into();
    let spec = with_ca_bundle(wanted, authority).spec.unwrap_or_default();
    Ok(switch_service_patch(live, &spec, &changes))
}

pub fn hand_back_patch(live: &APIService, previous: &PreviousProvider) -> Value {
    let mut changes = json!(previous.annotations);
    changes[PREVIOUS_PROVIDER_KEY] = Value::Null;
    switch_service_patch(live, &previous.spec, &changes)
}

pub fn with_ca_bundle(wanted: &APIService, authority: &ByteString) -> APIService {
    let mut object = wanted.clone();
    object.spec.get_or_insert_default().ca_bundle = Some(authority.clone());
    object
}

/// Changes the Service and its TLS settings in one patch, so that no request sees a mismatch. The
/// `resourceVersion` makes the patch fail if the object has changed since it was read.
fn switch_service_patch(live: &APIService, to: &APIServiceSpec, annotations: &Value) -> Value {
    json!({
        "metadata": {"resourceVersion": live.metadata.resource_version, "annotations": annotations},
        "spec": {
            "service": to.service,
            "caBundle": to.ca_bundle,
            "insecureSkipTLSVerify": to.insecure_skip_tls_verify,
        },
    })
}
