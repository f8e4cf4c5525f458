//! Reads `metrics.k8s.io`, whoever serves it, for a command that has no samples of its own.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::{Client, api::ObjectMeta};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::model::{Milli, Selector, WallTime, scaling::ResourceName};

#[derive(Deserialize)]
pub struct PodMetrics {
    pub metadata: ObjectMeta,
    pub timestamp: WallTime,
    pub window: SignedDuration,
    containers: Vec<ContainerMetrics>,
}

#[derive(Deserialize)]
struct ContainerMetrics {
    name: String,
    usage: BTreeMap<String, String>,
}

impl PodMetrics {
    /// Of one namespace, or of all.
    pub async fn list(
        client: &Client,
        namespace: Option<&str>,
        selector: &Selector,
    ) -> kube::Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct List {
            items: Option<Vec<PodMetrics>>,
        }
        let url = format!(
            "/apis/metrics.k8s.io/v1beta1/{}pods?labelSelector={}",
            namespace.map_or(String::new(), |it| format!("namespaces/{it}/")),
            utf8_percent_encode(&selector.to_string(), NON_ALPHANUMERIC)
        );
        let request = http::Request::get(url).body(Vec::new());
        let list: List = client
            .request(request.map_err(kube::Error::HttpError)?)
            .await?;
        Ok(list.items.unwrap_or_default())
    }

    /// Of one container, or of all. Like the HPA, this rounds each container up.
    pub fn usage(
        &self,
        resource: ResourceName,
        container: Option<&str>,
    ) -> Result<Milli, &'static str> {
        let amount = |it: &ContainerMetrics| {
            let text = it
                .usage
                .get(resource.name())
                .ok_or("a container has no value")?;
            (text.parse().map(Milli::from_quantity)).map_err(|_| "its value is not a quantity")
        };
        let wanted =
            (self.containers.iter()).filter(|it| container.is_none_or(|name| it.name == name));
        (wanted.map(amount).reduce(|sum, next| Ok(sum? + next?)))
            .ok_or("that container does not run")?
    }
}
