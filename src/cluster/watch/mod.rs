//! Watches that never give up.

mod cached;
mod fault;
mod follower;
mod freshness;
mod source;
#[cfg(test)]
mod tests;

use std::pin::pin;

use futures::{Stream, StreamExt, stream};
use kube::{Api, Client, Resource};
use tokio::sync::watch;
use tracing::info;

use self::follower::{Change, Follower, Watched};
pub use self::{
    follower::FromProtobuf,
    freshness::{Freshness, StaleWatch},
};
use super::{
    Mirror,
    decode::{
        interner::Pools,
        partial::{Decode, Partial},
    },
};

/// Folds the objects of one kind into `mirror`, for ever.
pub async fn mirror<T: Decode>(client: Client, mirror: &Mirror<T::Record>) {
    fold(Api::<Partial<T>>::all(client), mirror).await;
}

/// The same, from when the cache is first needed. So a feature that nobody uses needs no RBAC.
pub async fn watch_on_demand<T: Decode>(client: Client, cache: &Mirror<T::Record>) {
    cache.status.started().await;
    mirror::<T>(client, cache).await;
}

/// The same, for the objects that `api` reaches.
pub(super) async fn fold<T: Decode>(api: Api<Partial<T>>, mirror: &Mirror<T::Record>) {
    let mut pools = Pools::default();
    let mut follower =
        Follower::new(api, None, T::FROM_PROTOBUF, mirror.status.clone()).optional(T::IS_OPTIONAL);
    loop {
        match follower.next().await {
            Change::Page {
                objects,
                is_first,
                is_last,
            } => {
                if is_first {
                    mirror.begin_list();
                }
                for object in objects {
                    mirror.upsert(T::decode(object, &mut pools));
                }
                if is_last {
                    mirror.finish_list();
                    info!("listed {}", Partial::<T>::plural(&()));
                }
            }
            Change::Applied(object) => mirror.upsert(T::decode(object, &mut pools)),
            Change::Deleted { namespace, name } => mirror.remove(&namespace, &name),
            Change::KindAbsent => {
                mirror.begin_list();
                mirror.finish_list();
            }
        }
    }
}

/// Every state of one object, starting with the present one. `None` means it does not exist.
pub fn follow_one<K: Watched>(api: Api<K>, name: &str) -> impl Stream<Item = Option<K>> + use<K> {
    follow_settings(api, name, Freshness::default())
}

/// Sends each of those states, for ever.
pub async fn publish_object<K: Watched>(
    api: Api<K>,
    name: &str,
    status: &Freshness,
    states: &watch::Sender<Option<K>>,
) {
    let mut updates = pin!(follow_settings(api, name, status.clone()));
    while let Some(state) = updates.next().await {
        states.send_replace(state);
        status.mark_listed();
    }
}

/// The same, for an object that a controller must not obey while its watch is behind.
pub fn follow_settings<K: Watched>(
    api: Api<K>,
    name: &str,
    freshness: Freshness,
) -> impl Stream<Item = Option<K>> + use<K> {
    let follower = Follower::new(api, Some(format!("metadata.name={name}")), None, freshness);
    stream::unfold(follower, async |mut follower| {
        let mut listed = None;
        let state = loop {
            match follower.next().await {
                Change::Page {
                    mut objects,
                    is_first,
                    is_last,
                } => {
                    listed = objects.pop().or(listed.filter(|_| !is_first));
                    if is_last {
                        break listed;
                    }
                }
                Change::Applied(object) => break Some(object),
                Change::Deleted { .. } | Change::KindAbsent => break None,
            }
        };
        Some((state, follower))
    })
}
