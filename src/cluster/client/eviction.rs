//! The one way in which controllers move a pod.

use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use k8s_openapi::api::core::v1::{self as core, ObjectReference};
use kube::{
    Api, Resource,
    api::{DeleteParams, ListParams, PostParams, Preconditions},
    core::{Request, Status},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::list::list_from_watch_cache;
use crate::{
    cluster::{ApiClient, Priority, RequestError, with_request_timeout},
    model::{DisruptionBudget, Name, Pod, Selector, Uid},
};

/// One pod, and not a later one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodId {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvictionResult {
    /// The pod is terminating.
    Started,
    Gone,
    /// A disruption budget allows no eviction now, for this reason.
    Blocked(String),
}

impl From<&Pod> for PodId {
    fn from(pod: &Pod) -> Self {
        Self {
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
        }
    }
}

impl From<&PodId> for ObjectReference {
    fn from(pod: &PodId) -> Self {
        Self {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(pod.namespace.to_string()),
            name: Some(pod.name.to_string()),
            uid: Some(pod.uid.to_string()),
            ..Self::default()
        }
    }
}

#[async_trait]
pub trait EvictionClient: Send + Sync {
    /// `grace` replaces the pod's own grace period. After an error the pod may be terminating or
    /// not, and it is safe to ask again.
    async fn evict(
        &self,
        pod: &PodId,
        grace: Option<Duration>,
    ) -> Result<EvictionResult, RequestError>;

    /// As [`Self::evict`], but no budget is asked. It can also shorten a termination.
    async fn delete_pod(
        &self,
        pod: &PodId,
        grace: Duration,
    ) -> Result<EvictionResult, RequestError>;

    async fn budget_selectors(&self, namespace: &str) -> Result<Vec<Selector>, RequestError>;
}

#[async_trait]
impl EvictionClient for ApiClient {
    async fn evict(
        &self,
        pod: &PodId,
        grace: Option<Duration>,
    ) -> Result<EvictionResult, RequestError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace, "name": pod.name},
            "deleteOptions": {
                "preconditions": {"uid": pod.uid.to_string()},
                // Zero would remove the object while its containers still run.
                "gracePeriodSeconds": grace.map(|it| it.as_secs().max(1)),
            },
        });
        let (pods, params) = (
            Api::<core::Pod>::namespaced(self.client(), &pod.namespace),
            PostParams::default(),
        );
        let reply =
            pods.create_subresource::<_, IgnoredAny>("eviction", &pod.name, &params, &eviction);
        (self.write(
            Priority::Action,
            with_request_timeout(reply.map(to_eviction_result)),
        ))
        .await
    }

    async fn delete_pod(
        &self,
        pod: &PodId,
        grace: Duration,
    ) -> Result<EvictionResult, RequestError> {
        let params = DeleteParams::default()
            .grace_period(grace.as_secs().max(1).try_into().unwrap_or(u32::MAX))
            .preconditions(Preconditions {
                uid: Some(pod.uid.to_string()),
                resource_version: None,
            });
        let request = Request::new(core::Pod::url_path(&(), Some(&pod.namespace)));
        let request = request
            .delete(&pod.name, &params)
            .map_err(RequestError::other)?;
        let client = self.client();
        (self.write(
            Priority::Action,
            with_request_timeout(client.request(request).map(to_eviction_result)),
        ))
        .await
    }

    async fn budget_selectors(&self, namespace: &str) -> Result<Vec<Selector>, RequestError> {
        let api = Api::namespaced(self.client(), namespace);
        let budgets =
            list_from_watch_cache::<DisruptionBudget>(&api, ListParams::default()).await?;
        Ok(budgets
            .iter()
            .filter_map(|it| it.selector.clone())
            .collect())
    }
}

fn to_eviction_result(reply: kube::Result<IgnoredAny>) -> kube::Result<EvictionResult> {
    match reply {
        Ok(_) => Ok(EvictionResult::Started),
        Err(kube::Error::Api(status)) => {
            error_to_eviction_result(&status).ok_or(kube::Error::Api(status))
        }
        Err(error) => Err(error),
    }
}

/// A 429 also means throttling, and a 409 also a busy budget: those stay errors.
fn error_to_eviction_result(status: &Status) -> Option<EvictionResult> {
    let mut causes = status.details.iter().flat_map(|it| &it.causes);
    match status.code {
        404 => Some(EvictionResult::Gone),
        409 if status.message.contains("UID in") => Some(EvictionResult::Gone),
        429 => (causes.find(|it| it.reason == "DisruptionBudget"))
            .map(|cause| EvictionResult::Blocked(cause.message.clone())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_that_is_broken_is_an_error_and_not_a_wait() {
        let result = |code: u16| {
            let causes = json!([{"reason": "DisruptionBudget", "message": "why"}]);
            let status = json!({"code": code, "details": {"causes": causes}});
            error_to_eviction_result(&serde_json::from_value(status).unwrap())
        };
        assert_eq!(result(429), Some(EvictionResult::Blocked("why".into())));
        assert_eq!(result(403), None);
    }
}
