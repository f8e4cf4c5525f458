//! Reads that bypass the caches, for decisions that must not rest on a stale watch.

use std::sync::Arc;

use async_trait::async_trait;
use kube::Api;

use super::{
    api_client::ApiClient,
    error::{RequestError, with_request_timeout},
    eviction::PodId,
    list::pods_on_node_satisfy,
};
use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, PartialObject},
    },
    model::{Node, Pod},
};

pub type PodListPredicate<'a> = dyn Fn(&[Arc<Pod>]) -> bool + Sync + 'a;

#[async_trait]
pub trait UncachedReader: Send + Sync {
    async fn get_node(&self, name: &str) -> Result<Option<Node>, RequestError>;

    async fn get_pod(&self, id: &PodId) -> Result<Option<Pod>, RequestError>;

    /// Whether the pods on a node pass a test, as of a moment that is no earlier than the call.
    async fn pods_on_node_satisfy(
        &self,
        node: &str,
        passes: &PodListPredicate<'_>,
    ) -> Result<bool, RequestError>;
}

#[async_trait]
impl UncachedReader for ApiClient {
    async fn get_node(&self, name: &str) -> Result<Option<Node>, RequestError> {
        get_record::<Node>(Api::all(self.client()), name).await
    }

    async fn get_pod(&self, id: &PodId) -> Result<Option<Pod>, RequestError> {
        let pod =
            get_record::<Pod>(Api::namespaced(self.client(), &id.namespace), &id.name).await?;
        Ok(pod.filter(|pod| pod.uid == id.uid))
    }

    async fn pods_on_node_satisfy(
        &self,
        node: &str,
        passes: &PodListPredicate<'_>,
    ) -> Result<bool, RequestError> {
        pods_on_node_satisfy(self.client(), node, passes).await
    }
}

async fn get_record<T: Decode>(
    api: Api<PartialObject<T>>,
    name: &str,
) -> Result<Option<T::Record>, RequestError> {
    let object = with_request_timeout(api.get_opt(name)).await?;
    Ok(object.map(|it| T::decode(it, &mut InternPools::default())))
}
