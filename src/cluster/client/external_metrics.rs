//! Reads `external.metrics.k8s.io`, which another provider serves.

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::LabelSelector};
use kube::Client;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::{
    cluster::{MetricsApi, RequestError},
    model::Milli,
};

#[derive(Deserialize)]
struct ExternalMetricValueList {
    items: Option<Vec<ExternalMetricValue>>,
}

#[derive(Deserialize)]
struct ExternalMetricValue {
    value: Quantity,
}

#[derive(Debug, thiserror::Error)]
pub enum ExternalMetricError {
    #[error("the metric's name is not valid")]
    InvalidName,
    #[error("the metric's selector is malformed")]
    InvalidSelector,
    #[error("the metric's URL is too long")]
    UrlTooLong,
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("a value is not a quantity")]
    InvalidValue,
    #[error("the provider has no series for it")]
    NoSeries,
}

/// The sum of the metric's series.
pub async fn read_external_metric(
    client: &Client,
    namespace: &str,
    name: &str,
    selector: Option<&LabelSelector>,
) -> Result<Milli, ExternalMetricError> {
    use ExternalMetricError::{InvalidName, InvalidSelector, InvalidValue, NoSeries, UrlTooLong};

    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(InvalidName);
    }
    let selector = kube::core::Selector::try_from(selector.cloned().unwrap_or_default());
    let selector = selector.map_err(|_| InvalidSelector)?.to_string();
    let [name, selector] = [name, &selector].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
    let url = format!(
        "/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{name}?labelSelector={selector}"
    );
    let request = (http::Request::get(url).body(Vec::new())).map_err(|_| UrlTooLong)?;
    let list =
        MetricsApi::External.call(client, client.request::<ExternalMetricValueList>(request));
    let items = list.await?.items.unwrap_or_default();
    let values = (items.iter()).map(|it| it.value.0.parse().ok().map(Milli::from_quantity));
    let values: Vec<_> = values.collect::<Option<_>>().ok_or(InvalidValue)?;
    (values.into_iter().reduce(|sum, next| sum + next)).ok_or(NoSeries)
}
