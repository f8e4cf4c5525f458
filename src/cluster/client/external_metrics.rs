//! Reads `external.metrics.k8s.io`, which another provider serves.

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::LabelSelector};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::{
    cluster::{CallError, MetricsApi, Writer},
    model::Milli,
};

#[derive(Deserialize)]
struct List {
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    value: Quantity,
}

impl Writer {
    /// The sum of an external metric's series.
    pub async fn external_metric(
        &self,
        namespace: &str,
        name: &str,
        selector: Option<&LabelSelector>,
    ) -> Result<Milli, CallError> {
        let failed = |message: &str| CallError::Failed(message.into());
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            return Err(failed("the metric's name is not valid"));
        }
        let selector = kube::core::Selector::try_from(selector.cloned().unwrap_or_default());
        let selector = selector
            .map_err(|_| failed("the metric's selector is malformed"))?
            .to_string();
        let [name, selector] =
            [name, &selector].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
        let url = format!(
            "/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{name}?labelSelector={selector}"
        );
        let request = http::Request::get(url)
            .body(Vec::new())
            .map_err(|_| failed("the metric's URL is too long"))?;
        let client = self.client();
        let list = MetricsApi::External.call(&client, client.request::<List>(request));
        let items = list.await?.items.unwrap_or_default();
        let values = items
            .iter()
            .map(|item| item.value.0.parse().ok().map(Milli::from_quantity));
        let values: Vec<_> = values
            .collect::<Option<_>>()
            .ok_or_else(|| failed("a value is not a quantity"))?;
        values
            .into_iter()
            .reduce(|sum, next| sum + next)
            .ok_or_else(|| failed("the provider has no series for it"))
    }
}
