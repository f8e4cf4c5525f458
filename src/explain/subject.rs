//! Finds the object to explain.

use anyhow::{Result, bail};
use kube::{Client, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    cluster::{call, without_bookkeeping},
    model::Text,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// `None` is whichever has the name.
    pub kind: Option<Kind>,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Kind {
    Autoscaler,
    HorizontalPodAutoscaler,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object {
    #[serde(deserialize_with = "without_bookkeeping")]
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: Value,
}

impl Subject {
    /// A user who may read only one of the kinds gets that one.
    pub async fn find(&self, client: &Client, namespace: &str) -> Result<(Kind, Object)> {
        let (autoscaler, hpa) = tokio::join!(
            self.get(client, namespace, Kind::Autoscaler),
            self.get(client, namespace, Kind::HorizontalPodAutoscaler),
        );
        let name = &self.name;
        match (autoscaler, hpa) {
            (Ok(Some(_)), Ok(Some(_))) => {
                bail!(
                    "an Autoscaler and an HPA have that name; say autoscaler/{name} or hpa/{name}"
                )
            }
            (Ok(Some(found)), _) | (_, Ok(Some(found))) => Ok(found),
            (Err(error), _) | (_, Err(error)) => bail!("cannot read {name}: {}", Text::new(error)),
            (Ok(None), Ok(None)) => {
                let kind = self
                    .kind
                    .map_or("Autoscaler or HPA".into(), |it| format!("{it:?}"));
                bail!("there is no {kind} {name} in the namespace {namespace}")
            }
        }
    }

    /// Also `None` for a kind that was not asked for, or whose CRD is absent.
    async fn get(
        &self,
        client: &Client,
        namespace: &str,
        kind: Kind,
    ) -> Result<Option<(Kind, Object)>> {
        if self.kind.is_some_and(|wanted| wanted != kind) {
            return Ok(None);
        }
        let (api, resource) = match kind {
            Kind::Autoscaler => ("plimsoll.dev/v1", "autoscalers"),
            Kind::HorizontalPodAutoscaler => ("autoscaling/v2", "horizontalpodautoscalers"),
        };
        let url = format!(
            "/apis/{api}/namespaces/{namespace}/{resource}/{}",
            self.name
        );
        let request = http::Request::get(url).body(Vec::new())?;
        let reply = async {
            match client.request(request).await {
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
                reply => reply.map(|object| Some((kind, object))),
            }
        };
        Ok(call(reply).await?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_is_read_whatever_its_managed_fields_hold() {
        let mut object = json!({"metadata": {"generation": 2}});
        plimsoll_lab::objects::nest_managed_fields(&mut object);
        let object: Object = serde_json::from_str(&object.to_string()).unwrap();
        assert_eq!(object.metadata.generation, Some(2));
    }
}
