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

use super::NAME;
use crate::setup::manifests::Namespace;

/// Holds a [`Previous`] as JSON.
const PREVIOUS: &str = "plimsoll.dev/previous-provider";
/// With one of these, an operator such as cert-manager keeps writing the old `caBundle`.
const CA_INJECTORS: [&str; 2] = [
    "cert-manager.io/inject-",
    "service.beta.openshift.io/inject-cabundle",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TakeOver {
    Allowed,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceName {
    pub namespace: String,
    pub name: String,
}

impl ServiceName {
    fn of(spec: &APIServiceSpec) -> Option<Self> {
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
pub enum Provider {
    Nobody,
    Plimsoll,
    Other(ServiceName),
    /// One that the add-on manager would put straight back, as on GKE and AKS.
    Addon(ServiceName),
    ApiServer,
}

impl Provider {
    pub fn of(live: Option<&APIService>, namespace: &Namespace) -> Self {
        let Some(live) = live else {
            return Self::Nobody;
        };
        let mode = live.labels().get("addonmanager.kubernetes.io/mode");
        match live.spec.as_ref().and_then(ServiceName::of) {
            None => Self::ApiServer,
            Some(it) if it.name == NAME && it.namespace == namespace.as_str() => Self::Plimsoll,
            Some(it) if mode.is_some_and(|mode| mode == "Reconcile") => Self::Addon(it),
            Some(it) => Self::Other(it),
        }
    }
}

impl fmt::Display for Provider {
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
pub struct Claim {
    pub name: String,
    pub group: String,
    pub version: String,
    pub wanted: APIService,
    pub provider: Provider,
}

pub fn permit(claims: &[Claim], take_over: TakeOver) -> Result<()> {
    for Claim { name, provider, .. } in claims {
        match provider {
            Provider::Nobody | Provider::Plimsoll => {}
            Provider::Other(_) => ensure!(
                take_over == TakeOver::Allowed,
                "{name} is served by {provider}; pass --take-over to replace it, or leave it out of --apis"
            ),
            Provider::Addon(_) | Provider::ApiServer => bail!(
                "{name} is served by {provider}, which would undo a take-over; leave it out of --apis"
            ),
        }
    }
    Ok(())
}

/// What a take-over replaced. It is kept on the APIService, so one write does both.
#[derive(Serialize, Deserialize)]
pub struct Previous {
    spec: APIServiceSpec,
    annotations: BTreeMap<String, String>,
}

impl Previous {
    pub fn recorded_on(live: &APIService) -> Result<Option<Self>> {
        let record = live.annotations().get(PREVIOUS);
        let parsed = record.map(|it| serde_json::from_str(it)).transpose();
        let name = live.name_any();
        parsed.with_context(|| format!("mend or remove the annotation {PREVIOUS} on {name}"))
    }

    pub fn service(&self) -> Option<ServiceName> {
        ServiceName::of(&self.spec)
    }
}

pub fn take_over(live: &APIService, wanted: &APIService, authority: &ByteString) -> Result<Value> {
    let mut annotations = live.annotations().clone();
    annotations.retain(|key, _| CA_INJECTORS.iter().any(|it| key.starts_with(it)));
    let previous = Previous {
        spec: live.spec.clone().unwrap_or_default(),
        annotations,
    };
    let mut changes: Value = (previous.annotations.keys())
        .map(|key| (key, Value::Null))
        .collect();
    changes[PREVIOUS] = serde_json::to_string(&previous)?.into();
    let spec = verified(wanted, authority).spec.unwrap_or_default();
    Ok(redirect(live, &spec, &changes))
}

pub fn hand_back(live: &APIService, previous: &Previous) -> Value {
    let mut changes = json!(previous.annotations);
    changes[PREVIOUS] = Value::Null;
    redirect(live, &previous.spec, &changes)
}

pub fn verified(wanted: &APIService, authority: &ByteString) -> APIService {
    let mut object = wanted.clone();
    object.spec.get_or_insert_default().ca_bundle = Some(authority.clone());
    object
}

/// A merge patch that changes the server and how it is verified together, so that no request sees
/// one without the other. It applies only to the object as it was read.
fn redirect(live: &APIService, to: &APIServiceSpec, annotations: &Value) -> Value {
    json!({
        "metadata": {"resourceVersion": live.metadata.resource_version, "annotations": annotations},
        "spec": {
            "service": to.service,
            "caBundle": to.ca_bundle,
            "insecureSkipTLSVerify": to.insecure_skip_tls_verify,
        },
    })
}
