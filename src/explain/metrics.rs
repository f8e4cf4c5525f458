//! Asks the three metrics APIs what the HPA controller asks them, whoever serves them.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use k8s_openapi::{
    api::autoscaling::v2::{CrossVersionObjectReference, MetricIdentifier, MetricSpec},
    apimachinery::pkg::apis::meta::v1::APIGroup,
};
use kube::Client;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};

use super::workload::Workload;
use crate::{
    cluster::{MetricsApi, PodMetrics, discover_kind, read_external_metric},
    model::{
        Milli, Pod, WallTime,
        scaling::{Metric, Resource, Source},
    },
    policy::replicas::{Observed, PodFacts, Sample},
};

pub struct MetricsApis<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
    pub workload: &'a Workload,
}

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MetricValue {
    described_object: Described,
    value: String,
}

#[derive(Deserialize)]
struct Described {
    #[serde(default)]
    name: String,
}

impl MetricsApis<'_> {
    pub async fn observe(&self, metric: &Metric) -> Observed {
        // By what was written, since another provider may serve what Plimsoll does not.
        let MetricSpec { pods, object, .. } = &metric.written;
        let observed = match (&metric.source, pods, object) {
            (
                Source::Resource {
                    resource,
                    container,
                },
                ..,
            ) => self.usage(*resource, container.as_deref()).await,
            (Source::External { name, selector }, ..) => {
                read_external_metric(self.client, self.namespace, name, selector.as_ref())
                    .await
                    .map(|value| Observed::Single(gauge(value)))
                    .map_err(Into::into)
            }
            (_, Some(it), _) => self.of_pods(&it.metric).await,
            (.., Some(it)) => self.of_object(&it.described_object, &it.metric).await,
            _ => Err(anyhow!("only cpu and memory are measured")),
        };
        observed.unwrap_or_else(|error| Observed::Failed(format!("{error:#}")))
    }

    async fn usage(&self, resource: Resource, container: Option<&str>) -> Result<Observed> {
        let list = PodMetrics::list(self.client, Some(self.namespace), &self.workload.selector);
        let list = MetricsApi::Resource.call(self.client, list).await?;
        Ok(self.per_pod(list.into_iter().map(|pod| {
            let sample = |value| Sample {
                at: pod.timestamp,
                window: pod.window.unsigned_abs(),
                ..gauge(value)
            };
            let sample = pod
                .usage(resource, container)
                .map(sample)
                .map_err(Into::into);
            (pod.metadata.name.unwrap_or_default(), sample)
        })))
    }

    async fn of_pods(&self, metric: &MetricIdentifier) -> Result<Observed> {
        let selector = self.workload.selector.to_string();
        let values = self.custom("pods/*", metric, &selector).await?;
        Ok(self.per_pod(
            values
                .into_iter()
                .map(|it| (it.described_object.name, amount(&it.value).map(gauge))),
        ))
    }

    async fn of_object(
        &self,
        object: &CrossVersionObjectReference,
        metric: &MetricIdentifier,
    ) -> Result<Observed> {
        let values = self
            .custom(&self.path_of(object).await?, metric, "")
            .await?;
        let value = &values
            .first()
            .context("the provider has no value for it")?
            .value;
        Ok(amount(value)
            .map(gauge)
            .map_or_else(Observed::Failed, Observed::Single))
    }

    /// Where an object's metrics are, below its namespace.
    async fn path_of(&self, object: &CrossVersionObjectReference) -> Result<String> {
        if object.kind == "Namespace" {
            return Ok("metrics".into());
        }
        let version = object
            .api_version
            .as_deref()
            .filter(|it| !it.is_empty())
            .unwrap_or("v1");
        let (resource, _) = discover_kind(self.client, version, &object.kind).await?;
        let qualified = format!("{}.{}", resource.plural, resource.group);
        Ok(format!(
            "{}/{}",
            qualified.trim_end_matches('.'),
            escaped(&object.name)
        ))
    }

    async fn custom(
        &self,
        path: &str,
        metric: &MetricIdentifier,
        objects: &str,
    ) -> Result<Vec<MetricValue>> {
        let group = MetricsApi::Custom.group();
        let served: APIGroup = self.get_custom(format!("/apis/{group}")).await?;
        let version = served
            .preferred_version
            .context("no version of it is served")?
            .version;
        let series = kube::core::Selector::try_from(metric.selector.clone().unwrap_or_default())?;
        let url = format!(
            "/apis/{group}/{version}/namespaces/{}/{path}/{}?labelSelector={}&metricLabelSelector={}",
            self.namespace,
            escaped(&metric.name),
            escaped(objects),
            escaped(&series.to_string()),
        );
        let list: List<MetricValue> = self.get_custom(url).await?;
        Ok(list.items.unwrap_or_default())
    }

    async fn get_custom<T: DeserializeOwned>(&self, url: String) -> Result<T> {
        let request = http::Request::get(url).body(Vec::new())?;
        let request = self.client.request(request);
        Ok(MetricsApi::Custom.call(self.client, request).await?)
    }

    fn per_pod(&self, by_name: impl Iterator<Item = (String, PodFacts)>) -> Observed {
        let mut by_name: HashMap<_, _> = by_name.collect();
        let mut of = |pod: &Pod| {
            by_name
                .remove(&*pod.name)
                .unwrap_or_else(|| Err("the API has none for it".into()))
        };
        Observed::PerPod(self.workload.pods.iter().map(|pod| of(pod)).collect())
    }
}

/// The HPA's rules look at a sample's time only for CPU.
fn gauge(value: Milli) -> Sample {
    Sample {
        value,
        at: WallTime::now(),
        taken: Instant::now(),
        window: Duration::ZERO,
        is_slow: true,
    }
}

fn amount(text: &str) -> Result<Milli, String> {
    text.parse()
        .map(Milli::from_quantity)
        .map_err(|_| "its value is not a quantity".into())
}

fn escaped(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
