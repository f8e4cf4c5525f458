//! The requests that the HPA controller makes for one HPA.

use std::fmt;

use k8s_openapi::{
    api::autoscaling::{
        v1::Scale,
        v2::{CrossVersionObjectReference, MetricIdentifier},
    },
    apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList},
};
use kube::core::Selector;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Deserialize, de::IgnoredAny};

use super::metric::HpaMetric;
use crate::{
    model::api_group,
    setup::doctor::reader::{CheckError, CheckResult, ClusterReader},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The error is the cluster's message about why the object or value does not exist.
type LookupResult<T> = Result<T, String>;

pub struct HpaQueries<'a> {
    pub reader: &'a ClusterReader,
    pub namespace: &'a str,
}

impl HpaQueries<'_> {
    pub async fn get_scale(
        &self,
        target: &CrossVersionObjectReference,
    ) -> CheckResult<LookupResult<Scale>> {
        let read = async {
            let (root, plural) = self.discover_resource(target).await?;
            let (namespace, name) = (self.namespace, percent_encode(&target.name));
            let path = format!("{root}/namespaces/{namespace}/{plural}/{name}/scale");
            self.reader.get_path(&path).await
        };
        to_lookup_result(read.await)
    }

    /// `pods` is the target's label selector.
    pub async fn find_metric_error(
        &self,
        metric: &HpaMetric,
        version: &str,
        pods: &str,
    ) -> CheckResult<Option<String>> {
        #[derive(Deserialize)]
        struct MetricValueList {
            items: Vec<IgnoredAny>,
        }

        let read = async {
            let (group, rest) = (metric.api_group(), self.metric_path(metric, pods).await?);
            let path = format!(
                "/apis/{group}/{version}/namespaces/{}/{rest}",
                self.namespace
            );
            self.reader.get_path::<MetricValueList>(&path).await
        };
        Ok(match to_lookup_result(read.await)? {
            Ok(values) if values.items.is_empty() => Some(match metric {
                HpaMetric::Resource(_) => {
                    format!("{} has no pod that matches {pods}", metric.api_group())
                }
                _ => "the provider's list of values is empty".to_owned(),
            }),
            other => other.err(),
        })
    }

    /// The part of the URL after the namespace.
    async fn metric_path(&self, metric: &HpaMetric, pods: &str) -> CheckResult<String> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let mut named = |id: &MetricIdentifier, parameter| {
            if let Some(selector) = id.selector.clone() {
                let selector = Selector::try_from(selector).map_err(not_found_error)?;
                query.append_pair(parameter, &selector.to_string());
            }
            Ok::<_, CheckError>(percent_encode(&id.name).to_string())
        };
        let path = match metric {
            HpaMetric::Resource(_) => "pods".to_owned(),
            HpaMetric::Pods(id) => format!("pods/%2A/{}", named(id, "metricLabelSelector")?),
            HpaMetric::Object(id, object) => {
                let name = named(id, "metricLabelSelector")?;
                format!("{}/{name}", self.object_path(object).await?)
            }
            HpaMetric::External(id) => named(id, "labelSelector")?,
        };
        if metric.is_per_pod() {
            query.append_pair("labelSelector", pods);
        }
        Ok(format!("{path}?{}", query.finish()))
    }

    async fn object_path(&self, object: &CrossVersionObjectReference) -> CheckResult<String> {
        if object.kind == "Namespace" {
            return Ok("metrics".to_owned());
        }
        let (_, plural) = self.discover_resource(object).await?;
        let group = api_group_of(object).map(|it| format!(".{}", percent_encode(it)));
        let (group, name) = (group.unwrap_or_default(), percent_encode(&object.name));
        Ok(format!("{plural}{group}/{name}"))
    }

    /// The path of the API that serves the object's kind, and the kind's plural there.
    async fn discover_resource(
        &self,
        object: &CrossVersionObjectReference,
    ) -> CheckResult<(String, String)> {
        let (root, kind) = (
            preferred_version_path(self.reader, object).await?,
            &object.kind,
        );
        let served: APIResourceList = self.reader.get_path(&root).await?;
        let mut resources = served.resources.into_iter();
        let found = resources.find(|it| it.kind == *kind && !it.name.contains('/'));
        let found = found.ok_or_else(|| not_found_error(format!("{root} has no kind {kind}")))?;
        Ok((root, found.name))
    }
}

/// Separates errors that the HPA would get too from those that only stop `doctor`, such as 403.
fn to_lookup_result<T>(fact: CheckResult<T>) -> CheckResult<LookupResult<T>> {
    match fact {
        Err(CheckError::Status {
            code: 400 | 404 | 500..,
            message,
        }) => Ok(Err(message)),
        other => other.map(Ok),
    }
}

fn not_found_error(reason: impl fmt::Display) -> CheckError {
    CheckError::Status {
        code: 404,
        message: reason.to_string(),
    }
}

fn api_group_of(object: &CrossVersionObjectReference) -> Option<&str> {
    let group = api_group(object.api_version.as_deref()?);
    (!group.is_empty()).then_some(group)
}

/// The path of the group's preferred version. The HPA ignores the version that a reference names.
async fn preferred_version_path(
    reader: &ClusterReader,
    object: &CrossVersionObjectReference,
) -> CheckResult<String> {
    let Some(name) = api_group_of(object) else {
        return Ok("/api/v1".to_owned());
    };
    let group: APIGroup = match reader
        .get_path(&format!("/apis/{}", percent_encode(name)))
        .await
    {
        Err(CheckError::Status { code: 404, .. }) => {
            return Err(not_found_error(format!(
                "the cluster has no API group {name}"
            )));
        }
        group => group?,
    };
    let version = group
        .preferred_version
        .ok_or_else(|| not_found_error(format!("{name} has no version")))?;
    Ok(format!("/apis/{}", version.group_version))
}

fn percent_encode(segment: &str) -> PercentEncode<'_> {
    utf8_percent_encode(segment, RESERVED)
}
