//! Reads objects once, where there is no watch or it may lag.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{NamespaceResourceScope, api::apps::v1::ReplicaSet};
use kube::{Api, Client, Resource, api::ListParams, core::Request};
use tracing::warn;

use super::error::{TIMEOUT, with_timeout};
use crate::{
    cluster::{
        RequestError,
        decode::{
            interner::InternPools,
            item::RawList,
            partial::{Decode, PartialObject},
        },
        kinds::workload::WorkloadDecoder,
    },
    model::{
        Pod, Selector, Workload,
        quota::{Namespace, Quota},
    },
};

const PAGE_SIZE: u32 = 500;
/// For a page that comes from afar, or for which the API server reads many more objects.
const LONG_TIMEOUT: Duration = Duration::from_mins(1);

type Records<T> = Vec<Arc<<T as Decode>::Record>>;

#[derive(Debug, thiserror::Error)]
#[error("cannot list {0}: {1}")]
struct ListError(String, RequestError);

/// All the objects, as of one moment that is no earlier than the call.
pub async fn list_all<T: Decode>(api: Api<PartialObject<T>>) -> Result<Records<T>, RequestError> {
    list_consistently(&api, ListParams::default(), TIMEOUT).await
}

/// The same for a command, which may be far from the cluster. An error names the kind.
pub async fn list_kind<T: Decode>(client: Client) -> Result<Records<T>, RequestError> {
    list_for_command(Api::<PartialObject<T>>::all(client)).await
}

/// The same in one namespace, or with `None` in all.
pub async fn list_kind_in<T>(
    client: Client,
    namespace: Option<&str>,
) -> Result<Records<T>, RequestError>
where
    T: Decode<Kind: k8s_openapi::Resource<Scope = NamespaceResourceScope>>,
{
    match namespace {
        Some(namespace) => list_for_command::<T>(Api::namespaced(client, namespace)).await,
        None => list_kind::<T>(client).await,
    }
}

async fn list_for_command<T: Decode>(
    api: Api<PartialObject<T>>,
) -> Result<Records<T>, RequestError> {
    let kind = PartialObject::<T>::plural(&());
    if T::IS_OPTIONAL && is_kind_not_served(&api).await {
        return Ok(Vec::new());
    }
    let listed = list_consistently(&api, ListParams::default(), LONG_TIMEOUT).await;
    listed.map_err(|error| RequestError::other(ListError(kind.into_owned(), error)))
}

async fn is_kind_not_served<T: Decode>(api: &Api<PartialObject<T>>) -> bool {
    let one = ListParams::default().limit(1);
    let reply = tokio::time::timeout(LONG_TIMEOUT, api.list(&one)).await;
    matches!(reply, Ok(Err(kube::Error::Api(status))) if status.code == 404)
}

/// The one of this name, which its tenants may read too, or with `None` all.
pub async fn list_namespaces(
    client: Client,
    name: Option<&str>,
) -> Result<Vec<Arc<Namespace>>, RequestError> {
    let Some(name) = name else {
        return list_kind::<Namespace>(client).await;
    };
    let found = with_timeout(TIMEOUT, Api::all(client).get_opt(name)).await?;
    Ok(Vec::from_iter(found.map(|it| {
        Arc::new(Namespace::decode(it, &mut InternPools::default()))
    })))
}

pub async fn list_quotas(client: Client, namespace: &str) -> Result<Vec<Arc<Quota>>, RequestError> {
    list_all::<Quota>(Api::namespaced(client, namespace)).await
}

pub async fn list_pods(
    client: Client,
    namespace: &str,
    selector: &Selector,
) -> Result<Vec<Arc<Pod>>, RequestError> {
    let api = Api::<PartialObject<Pod>>::namespaced(client, namespace);
    let params = ListParams::default().labels(&selector.to_string());
    list_consistently(&api, params, TIMEOUT).await
}

pub async fn list_replica_sets(
    client: Client,
    namespace: &str,
) -> Result<Vec<Arc<Workload>>, RequestError> {
    list_all::<WorkloadDecoder<ReplicaSet>>(Api::namespaced(client, namespace)).await
}

/// Whether the pods on a node pass a test, as of a moment that is no earlier than the call.
///
/// The API server's cache is indexed by node but may lag, and on Kubernetes 1.30 a consistent list
/// scans every pod in etcd. So the cache is asked first, and only its yes is confirmed.
pub async fn pods_on_node_satisfy(
    client: Client,
    node: &str,
    passes: impl Fn(&[Arc<Pod>]) -> bool,
) -> Result<bool, RequestError> {
    let api = Api::<PartialObject<Pod>>::all(client);
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    if !passes(&list_from_watch_cache(&api, params.clone()).await?) {
        return Ok(false);
    }
    Ok(passes(
        &list_consistently(&api, params, LONG_TIMEOUT).await?,
    ))
}

/// From the API server's cache, which may lag. It has no pages: a limit would bypass the cache.
pub async fn list_from_watch_cache<T: Decode>(
    api: &Api<PartialObject<T>>,
    params: ListParams,
) -> Result<Records<T>, RequestError> {
    list_in_pages(api, params.match_any(), TIMEOUT).await
}

async fn list_consistently<T: Decode>(
    api: &Api<PartialObject<T>>,
    params: ListParams,
    page_timeout: Duration,
) -> Result<Records<T>, RequestError> {
    list_in_pages(api, params.limit(PAGE_SIZE), page_timeout).await
}

async fn list_in_pages<T: Decode>(
    api: &Api<PartialObject<T>>,
    mut params: ListParams,
    page_timeout: Duration,
) -> Result<Records<T>, RequestError> {
    let (mut records, mut pools) = (Vec::new(), InternPools::default());
    loop {
        let request = Request::new(api.resource_url()).list(&params);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let text = with_timeout(
            page_timeout,
            api.clone().into_client().request_text(request),
        )
        .await?;
        let page: RawList = serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
        for item in page.decode_items() {
            match item {
                Ok(object) => records.push(Arc::new(T::decode(object, &mut pools))),
                Err(error) if T::IS_INDEPENDENT => {
                    warn!(%error, "skipping one of the {}, which cannot be decoded", PartialObject::<T>::plural(&()));
                }
                Err(error) => return Err(RequestError::other(error)),
            }
        }
        params.continue_token = page.metadata.continue_.filter(|it| !it.is_empty());
        if params.continue_token.is_none() {
            return Ok(records);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use http::{Request, Response};
    use kube::client::Body;
    use parking_lot::Mutex;
    use serde_json::json;

    use super::*;

    /// Whether a node is confirmed to be empty, and where that was asked.
    async fn is_empty(cached_pods: usize, stored_pods: usize) -> (bool, Vec<&'static str>) {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = asked.clone();
        let server = tower::service_fn(move |request: Request<Body>| {
            let query = request.uri().query().unwrap();
            assert!(query.contains("spec.nodeName%3Dn"), "{query}");
            let (source, count) = if query.contains("resourceVersion") {
                ("cache", cached_pods)
            } else {
                ("store", stored_pods)
            };
            log.lock().push(source);
            let items = vec![json!({"metadata": {"name": "web"}}); count];
            let list = json!({"metadata": {}, "items": items}).to_string();
            ready(Response::builder().body(Body::from(list.into_bytes())))
        });
        let client = Client::new(server, "default");
        let is_empty = pods_on_node_satisfy(client, "n", <[_]>::is_empty).await;
        (is_empty.unwrap(), asked.lock().clone())
    }

    #[tokio::test]
    async fn the_cache_may_refute_but_never_confirm() {
        assert_eq!(is_empty(1, 0).await, (false, vec!["cache"]));
        assert_eq!(is_empty(0, 1).await, (false, vec!["cache", "store"]));
        assert_eq!(is_empty(0, 0).await, (true, vec!["cache", "store"]));
    }
}
