//! Reads objects once, where there is no watch or it may lag.

use std::{sync::Arc, time::Duration};

use kube::{Api, Client, Resource, api::ListParams};

use super::{
    CallError, call, call_within,
    decode::{Decode, Partial},
    pool::Pools,
    writer::TIMEOUT,
};
use crate::model::{Pod, Selector};

const PAGE: u32 = 500;

/// All the objects, as of one moment that is no earlier than the call.
pub async fn list_all<T: Decode>(api: Api<Partial<T>>) -> Result<Vec<Arc<T::Record>>, CallError> {
    list_pages(api, TIMEOUT).await
}

/// The same for a command, which may be far from the cluster. An error names the kind.
pub async fn list_kind<T: Decode>(client: Client) -> Result<Vec<Arc<T::Record>>, CallError> {
    let kind = Partial::<T>::plural(&());
    let listed = list_pages::<T>(Api::all(client), Duration::from_mins(1)).await;
    listed.map_err(|error| CallError::Failed(format!("cannot list {kind}: {error}")))
}

async fn list_pages<T: Decode>(
    api: Api<Partial<T>>,
    patience: Duration,
) -> Result<Vec<Arc<T::Record>>, CallError> {
    let (mut records, mut pools) = (Vec::new(), Pools::default());
    let mut params = ListParams::default().limit(PAGE);
    loop {
        let page = call_within(patience, api.list(&params)).await?;
        let decode = |object| Arc::new(T::decode(object, &mut pools));
        records.extend(page.items.into_iter().map(decode));
        params.continue_token = page.metadata.continue_.filter(|it| !it.is_empty());
        if params.continue_token.is_none() {
            return Ok(records);
        }
    }
}

pub async fn list_pods(
    client: Client,
    namespace: &str,
    selector: &Selector,
) -> Result<Vec<Arc<Pod>>, CallError> {
    let api = Api::<Partial<Pod>>::namespaced(client, namespace);
    list(api, ListParams::default().labels(&selector.to_string())).await
}

/// From the API server's cache, which is indexed by node.
pub async fn list_pods_on(client: Client, node: &str) -> Result<Vec<Arc<Pod>>, CallError> {
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    list(Api::all(client), params.match_any()).await
}

async fn list(api: Api<Partial<Pod>>, params: ListParams) -> Result<Vec<Arc<Pod>>, CallError> {
    let list = call(api.list(&params)).await?;
    let mut pools = Pools::default();
    let decode = |pod| Arc::new(Pod::decode(pod, &mut pools));
    Ok(list.items.into_iter().map(decode).collect())
}
