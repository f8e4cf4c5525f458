//! Watches that never give up.

use std::{fmt::Debug, pin::pin, time::Duration};

use futures::{Stream, StreamExt, stream};
use kube::{
    Api, Client, Resource,
    api::ListParams,
    runtime::{
        watcher,
        watcher::{Config, Event},
    },
};
use serde::de::DeserializeOwned;
use tracing::{info, warn};

use super::{
    Mirror,
    decode::{Decode, Partial},
    pool::Pools,
};
use crate::model::with_causes;

const FIRST_RETRY: Duration = Duration::from_millis(200);
/// Short, so that service is whole soon after the API server is back.
const SLOWEST_RETRY: Duration = Duration::from_secs(3);
const ABSENT_KIND_RETRY: Duration = Duration::from_secs(15);

/// Folds the objects of one kind into `mirror`, for ever.
pub async fn mirror<T: Decode>(client: Client, mirror: &Mirror<T::Record>) {
    let api = Api::<Partial<T>>::all(client);
    if T::IS_OPTIONAL {
        await_kind(&api, mirror).await;
    }
    let mut pools = Pools::default();
    let mut events = pin!(events(api, Config::default()));
    while let Some(event) = events.next().await {
        match event {
            Event::Init => mirror.begin_list(),
            Event::InitApply(object) | Event::Apply(object) => {
                mirror.upsert(T::decode(object, &mut pools));
            }
            Event::Delete(object) => mirror.remove(object.namespace(), object.name()),
            Event::InitDone => {
                mirror.finish_list();
                info!("listed {}", Partial::<T>::plural(&()));
            }
        }
    }
}

/// Waits until the kind is served, with `mirror` synced and empty meanwhile.
async fn await_kind<T: Decode>(api: &Api<Partial<T>>, mirror: &Mirror<T::Record>) {
    while let Err(kube::Error::Api(status)) = api.list(&ListParams::default().limit(1)).await {
        let plural = Partial::<T>::plural(&());
        match status.code {
            404 => {}
            403 => warn!("doing without {plural}: grant Plimsoll list and watch on them"),
            _ => return,
        }
        mirror.finish_list();
        tokio::time::sleep(ABSENT_KIND_RETRY).await;
    }
}

/// Every state of one object, starting with the present one. `None` means it does not exist.
pub fn follow_one<K>(api: Api<K>, name: &str) -> impl Stream<Item = Option<K>> + use<K>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut listed = None;
    let config = Config::default().fields(&format!("metadata.name={name}"));
    events(api, config).filter_map(move |event| {
        std::future::ready(match event {
            Event::Init => {
                listed = None;
                None
            }
            Event::InitApply(object) => {
                listed = Some(object);
                None
            }
            Event::InitDone => Some(listed.take()),
            Event::Apply(object) => Some(Some(object)),
            Event::Delete(_) => Some(None),
        })
    })
}

/// A watcher's events, with its errors logged and waited out.
fn events<K>(api: Api<K>, config: Config) -> impl Stream<Item = Event<K>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let start = (watcher(api, config).boxed(), FIRST_RETRY);
    stream::unfold(start, |(mut watcher, mut pause)| async move {
        loop {
            match watcher.next().await? {
                // Also sent before and during a list that then fails, so no sign of health.
                Ok(event @ (Event::Init | Event::InitApply(_))) => {
                    return Some((event, (watcher, pause)));
                }
                Ok(event) => return Some((event, (watcher, FIRST_RETRY))),
                Err(error) => report(&K::plural(&()), &error),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(SLOWEST_RETRY);
        }
    })
}

fn report(plural: &str, error: &watcher::Error) {
    let code = match error {
        watcher::Error::WatchError(status)
        | watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    };
    let error = with_causes(error);
    match code {
        Some(410) => info!("the watch of {plural} expired; listing again"),
        Some(403) => warn!(
            error,
            "cannot watch {plural}: grant Plimsoll list and watch on them"
        ),
        _ => warn!(error, "cannot watch {plural}; retrying"),
    }
}
