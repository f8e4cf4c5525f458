//! Reads pods once, for a command that does not stay to watch them.

use std::sync::Arc;

use kube::{Api, Client, api::ListParams};

use super::{
    CallError, call,
    decode::{Decode, Partial},
    pool::Pools,
};
use crate::model::{Pod, Selector};

pub async fn list_pods(
    client: Client,
    namespace: &str,
    selector: &Selector,
) -> Result<Vec<Arc<Pod>>, CallError> {
    let api = Api::<Partial<Pod>>::namespaced(client, namespace);
    let list = call(api.list(&ListParams::default().labels(&selector.to_string()))).await?;
    let mut pools = Pools::default();
    let decode = |pod| Arc::new(Pod::decode(pod, &mut pools));
    Ok(list.items.into_iter().map(decode).collect())
}
