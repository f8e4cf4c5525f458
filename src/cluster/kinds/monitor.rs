//! Decodes the Prometheus Operator's PodMonitor and ServiceMonitor for the cache.

use std::collections::BTreeMap;

use k8s_openapi::{
    NamespaceResourceScope, Resource,
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, IgnoredFields, PartialObject},
    },
    model::{
        Name, Selector,
        custom::{MonitorTarget, PrometheusMonitor, ScrapeConfig},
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

pub type PodMonitor = MonitorKind<true>;
pub type ServiceMonitor = MonitorKind<false>;

#[derive(Clone, Debug)]
pub struct MonitorKind<const PODS: bool>;

impl<const PODS: bool> Resource for MonitorKind<PODS> {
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
    namespace_selector: NamespaceSelector,
    #[serde(alias = "podMetricsEndpoints")]
    endpoints: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamespaceSelector {
    any: bool,
    match_names: Vec<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MonitorEndpoint {
    port: Option<IntOrString>,
    port_number: Option<IntOrString>,
    target_port: Option<IntOrString>,
    scheme: Option<String>,
    path: Option<String>,
    params: Option<BTreeMap<String, Vec<String>>>,
}

impl<const PODS: bool> Decode for MonitorKind<PODS> {
    const IS_OPTIONAL: bool = true;
    type Kind = Self;
    /// Untyped, so that one invalid object cannot fail the whole list.
    type Spec = Value;
    type Status = IgnoredFields;
    type Record = PrometheusMonitor;

    fn decode(monitor: PartialObject<Self>, pools: &mut InternPools) -> PrometheusMonitor {
        let namespace = pools.intern(monitor.namespace());
        let spec = Spec::deserialize(&monitor.spec).unwrap_or_default();
        let selector = Selector::from_label_selector(&spec.selector);
        let is_used = |field: &&str| {
            let mut objects = spec.endpoints.iter().chain([&monitor.spec]);
            objects.any(|object| is_set(&object[field]))
        };
        PrometheusMonitor {
            ignored_fields: IGNORED_FIELDS.into_iter().filter(is_used).collect(),
            name: monitor.name().into(),
            target: if PODS {
                MonitorTarget::Pods
            } else {
                MonitorTarget::Services
            },
            namespaces: match spec.namespace_selector {
                NamespaceSelector { any: true, .. } => None,
                NamespaceSelector { match_names, .. } if match_names.is_empty() => {
                    Some(vec![namespace.clone()])
                }
                NamespaceSelector { match_names, .. } => Some(match_names),
            },
            namespace,
            scrape_configs: spec
                .endpoints
                .iter()
                .filter(|_| selector.is_some())
                .map(|endpoint| {
                    MonitorEndpoint::deserialize(endpoint).map_or_else(
                        |_| {
                            ScrapeConfig::Malformed(
                                "an endpoint's port, scheme, path or params has the wrong type"
                                    .into(),
                            )
                        },
                        MonitorEndpoint::into_scrape_config,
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

impl MonitorEndpoint {
    fn into_scrape_config(self) -> ScrapeConfig {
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
        ScrapeConfig::new(
            port.as_deref(),
            self.scheme.as_deref(),
            self.path.as_deref(),
            params,
        )
    }
}
