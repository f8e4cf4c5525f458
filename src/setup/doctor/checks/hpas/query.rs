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

use super::metric::Metric;
use crate::{
    model::api_group,
    setup::doctor::probe::{Fact, Probe, Unknown},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// What the cluster has, or its words for why it has no such thing.
type Answer<T> = Result<T, String>;

pub struct Queries<'a> {
    pub probe: &'a Probe,
    pub namespace: &'a str,
}

impl Queries<'_> {
    pub async fn scale(&self, target: &CrossVersionObjectReference) -> Fact<Answer<Scale>> {
        let read = async {
            let (root, plural) = self.locate(target).await?;
            let (namespace, name) = (self.namespace, encoded(&target.name));
            let path = format!("{root}/namespaces/{namespace}/{plural}/{name}/scale");
            self.probe.path(&path).await
        };
        answer(read.await)
    }

    /// Why the metric has no value, if so. `pods` is the target's selector.
    pub async fn failure(
        &self,
        metric: &Metric,
        version: &str,
        pods: &str,
    ) -> Fact<Option<String>> {
        #[derive(Deserialize)]
        struct Values {
            items: Vec<IgnoredAny>,
        }

        let read = async {
            let (group, rest) = (metric.group(), self.path_of(metric, pods).await?);
            let path = format!(
                "/apis/{group}/{version}/namespaces/{}/{rest}",
                self.namespace
            );
            self.probe.path::<Values>(&path).await
        };
        Ok(match answer(read.await)? {
            Ok(values) if values.items.is_empty() => Some(match metric {
                Metric::Resource(_) => format!("{} has no pod that matches {pods}", metric.group()),
                _ => "the provider's list of values is empty".to_owned(),
            }),
            other => other.err(),
        })
    }

    /// What follows the namespace in the request for a metric.
    async fn path_of(&self, metric: &Metric, pods: &str) -> Fact<String> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let mut named = |id: &MetricIdentifier, parameter| {
            if let Some(selector) = id.selector.clone() {
                let selector = Selector::try_from(selector).map_err(not_found)?;
                query.append_pair(parameter, &selector.to_string());
            }
            Ok::<_, Unknown>(encoded(&id.name).to_string())
        };
        let path = match metric {
            Metric::Resource(_) => "pods".to_owned(),
            Metric::Pods(id) => format!("pods/%2A/{}", named(id, "metricLabelSelector")?),
            Metric::Object(id, object) => {
                let name = named(id, "metricLabelSelector")?;
                format!("{}/{name}", self.path_of_object(object).await?)
            }
            Metric::External(id) => named(id, "labelSelector")?,
        };
        if metric.is_of_target_pods() {
            query.append_pair("labelSelector", pods);
        }
        Ok(format!("{path}?{}", query.finish()))
    }

    async fn path_of_object(&self, object: &CrossVersionObjectReference) -> Fact<String> {
        if object.kind == "Namespace" {
            return Ok("metrics".to_owned());
        }
        let (_, plural) = self.locate(object).await?;
        let group = group_of(object).map(|it| format!(".{}", encoded(it)));
        let (group, name) = (group.unwrap_or_default(), encoded(&object.name));
        Ok(format!("{plural}{group}/{name}"))
    }

    /// The path of the API that serves the object's kind, and the kind's plural there.
    async fn locate(&self, object: &CrossVersionObjectReference) -> Fact<(String, String)> {
        let (root, kind) = (api_root(self.probe, object).await?, &object.kind);
        let served: APIResourceList = self.probe.path(&root).await?;
        let mut resources = served.resources.into_iter();
        let found = resources.find(|it| it.kind == *kind && !it.name.contains('/'));
        let found = found.ok_or_else(|| not_found(format!("{root} has no kind {kind}")))?;
        Ok((root, found.name))
    }
}

/// Tells what is wrong with an HPA from what keeps doctor from finding out.
fn answer<T>(fact: Fact<T>) -> Fact<Answer<T>> {
    match fact {
        Err(Unknown::Status {
            code: 400 | 404 | 500..,
            message,
        }) => Ok(Err(message)),
        other => other.map(Ok),
    }
}

fn not_found(reason: impl fmt::Display) -> Unknown {
    Unknown::Status {
        code: 404,
        message: reason.to_string(),
    }
}

fn group_of(object: &CrossVersionObjectReference) -> Option<&str> {
    let group = api_group(object.api_version.as_deref()?);
    (!group.is_empty()).then_some(group)
}

/// The path of the group's preferred version. The HPA ignores the version that a reference names.
async fn api_root(probe: &Probe, object: &CrossVersionObjectReference) -> Fact<String> {
    let Some(name) = group_of(object) else {
        return Ok("/api/v1".to_owned());
    };
    let group: APIGroup = match probe.path(&format!("/apis/{}", encoded(name))).await {
        Err(Unknown::Status { code: 404, .. }) => {
            return Err(not_found(format!("the cluster has no API group {name}")));
        }
        group => group?,
    };
    let version = group
        .preferred_version
        .ok_or_else(|| not_found(format!("{name} has no version")))?;
    Ok(format!("/apis/{}", version.group_version))
}

fn encoded(segment: &str) -> PercentEncode<'_> {
    utf8_percent_encode(segment, RESERVED)
}
