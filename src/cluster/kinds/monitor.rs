//! From the Prometheus Operator's PodMonitor and ServiceMonitor to the slim monitor.

use std::collections::BTreeMap;

use k8s_openapi::{
    NamespaceResourceScope, Resource,
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cluster::decode::{
        interner::Pools,
        partial::{Decode, Partial, Unused},
    },
    model::{
        Name, Selector,
        custom::{Monitor, MonitorTarget, ScrapeHint},
    },
};

/// Fields of the spec or of an endpoint that can change which series Prometheus gets, or their
/// labels. Plimsoll reads no Secret, dials only the pod, and does not relabel.
const IGNORED_FIELDS: [&str; 11] = [
    "authorization",
    "basicAuth",
    "bearerTokenFile",
    "bearerTokenSecret",
    "jobLabel",
    "metricRelabelings",
    "oauth2",
    "proxyUrl",
    "relabelings",
    "scrapeClass",
    "targetLabels",
];

pub type PodMonitor = MonitorOf<true>;
pub type ServiceMonitor = MonitorOf<false>;

#[derive(Clone, Debug)]
pub struct MonitorOf<const PODS: bool>;

impl<const PODS: bool> Resource for MonitorOf<PODS> {
    const API_VERSION: &str = "monitoring.coreos.com/v1";
    const GROUP: &str = "monitoring.coreos.com";
    const VERSION: &str = "v1";
    const KIND: &str = if PODS { "PodMonitor" } else { "ServiceMonitor" };
    const URL_PATH_SEGMENT: &str = if PODS {
        "podmonitors"
    } else {
        "servicemonitors"
    };
    type Scope = NamespaceResourceScope;
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: LabelSelector,
    namespace_selector: Namespaces,
    #[serde(alias = "podMetricsEndpoints")]
    endpoints: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Namespaces {
    any: bool,
    match_names: Vec<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint {
    port: Option<IntOrString>,
    port_number: Option<IntOrString>,
    target_port: Option<IntOrString>,
    scheme: Option<String>,
    path: Option<String>,
    params: Option<BTreeMap<String, Vec<String>>>,
}

impl<const PODS: bool> Decode for MonitorOf<PODS> {
    const IS_OPTIONAL: bool = true;
    type Kind = Self;
    /// Untyped, so that one odd object cannot fail the list of them all.
    type Spec = Value;
    type Status = Unused;
    type Record = Monitor;

    fn decode(monitor: Partial<Self>, pools: &mut Pools) -> Monitor {
        let namespace = pools.name(monitor.namespace());
        let spec = Spec::deserialize(&monitor.spec).unwrap_or_default();
        let selector = Selector::from_object(&spec.selector);
        let is_used = |field: &&str| {
            let mut objects = spec.endpoints.iter().chain([&monitor.spec]);
            objects.any(|object| is_set(&object[field]))
        };
        Monitor {
            ignored_fields: IGNORED_FIELDS.into_iter().filter(is_used).collect(),
            name: monitor.name().into(),
            target: if PODS {
                MonitorTarget::Pods
            } else {
                MonitorTarget::Services
            },
            namespaces: match spec.namespace_selector {
                Namespaces { any: true, .. } => None,
                Namespaces { match_names, .. } if match_names.is_empty() => {
                    Some(vec![namespace.clone()])
                }
                Namespaces { match_names, .. } => Some(match_names),
            },
            namespace,
            hints: spec
                .endpoints
                .iter()
                .filter(|_| selector.is_some())
                .map(|endpoint| {
                    Endpoint::deserialize(endpoint).map_or_else(
                        |_| {
                            ScrapeHint::Malformed(
                                "an endpoint's port, scheme, path or params has the wrong type"
                                    .into(),
                            )
                        },
                        Endpoint::into_hint,
                    )
                })
                .collect(),
            selector: selector.unwrap_or_default(),
        }
    }
}

/// Clients of the Prometheus Operator write `bearerTokenSecret: {key: ""}` for none.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_set),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

impl Endpoint {
    fn into_hint(self) -> ScrapeHint {
        let port = self
            .port
            .or(self.port_number)
            .or(self.target_port)
            .map(|port| match port {
                IntOrString::Int(number) => number.to_string(),
                IntOrString::String(name) => name,
            });
        let params = (self.params.iter().flatten())
            .flat_map(|(name, values)| values.iter().map(move |value| (&**name, &**value)));
        ScrapeHint::new(
            port.as_deref(),
            self.scheme.as_deref(),
            self.path.as_deref(),
            params,
        )
    }
}
