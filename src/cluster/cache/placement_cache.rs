//! What the scheduler's filters read besides nodes and pods. Each watch starts at its first use.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::timeout;

use super::{changes::ChangeReceiver, object_cache::Cache};
use crate::{
    cluster::{WatchStatus, watch::watch_on_demand},
    model::{
        Labels, Name,
        placement::{
            CsiDriver, CsiNode, DeviceClass, DeviceObjects, DeviceTaintRule, PersistentVolume,
            PersistentVolumeClaim, PlacementObjects, ResourceClaim, ResourceSlice, StorageCapacity,
            StorageClass, StorageLists, VolumeAttachment,
        },
        quota::Namespace,
    },
};

/// After this time, the pods that do not depend on a slow watch are no longer held up by it.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct PlacementCache {
    namespaces: Arc<Cache<Namespace>>,
    claims: Arc<Cache<PersistentVolumeClaim>>,
    volumes: Arc<Cache<PersistentVolume>>,
    storage_classes: Arc<Cache<StorageClass>>,
    csi_drivers: Arc<Cache<CsiDriver>>,
    csi_nodes: Arc<Cache<CsiNode>>,
    capacities: Arc<Cache<StorageCapacity>>,
    attachments: Arc<Cache<VolumeAttachment>>,
    resource_claims: Arc<Cache<ResourceClaim>>,
    device_classes: Arc<Cache<DeviceClass>>,
    slices: Arc<Cache<ResourceSlice>>,
    taint_rules: Arc<Cache<DeviceTaintRule>>,
}

impl PlacementCache {
    /// The watch of `namespaces` is run elsewhere.
    pub(super) fn new(namespaces: Arc<Cache<Namespace>>) -> Self {
        Self {
            namespaces,
            ..Self::default()
        }
    }

    pub(super) async fn run_watches(&self, client: kube::Client) {
        tokio::join!(
            watch_on_demand::<PersistentVolumeClaim>(client.clone(), &self.claims),
            watch_on_demand::<PersistentVolume>(client.clone(), &self.volumes),
            watch_on_demand::<StorageClass>(client.clone(), &self.storage_classes),
            watch_on_demand::<CsiDriver>(client.clone(), &self.csi_drivers),
            watch_on_demand::<CsiNode>(client.clone(), &self.csi_nodes),
            watch_on_demand::<StorageCapacity>(client.clone(), &self.capacities),
            watch_on_demand::<VolumeAttachment>(client.clone(), &self.attachments),
            watch_on_demand::<ResourceClaim>(client.clone(), &self.resource_claims),
            watch_on_demand::<DeviceClass>(client.clone(), &self.device_classes),
            watch_on_demand::<ResourceSlice>(client.clone(), &self.slices),
            watch_on_demand::<DeviceTaintRule>(client, &self.taint_rules),
        );
    }

    /// Starts the watches, and waits briefly until each has caught up or has failed.
    pub async fn wait_for_watches(&self) {
        let wait = async |status: &WatchStatus| loop {
            let changed = status.changed();
            match status.ensure_current() {
                Err(stale) if !stale.has_failed() => changed.await,
                _ => return,
            }
        };
        drop(timeout(CATCH_UP_TIMEOUT, join_all(self.watch_statuses().map(wait))).await);
    }

    pub fn objects(&self) -> PlacementObjects {
        let namespaces =
            ensure_current(&[&self.namespaces.status]).map(|()| self.namespaces.list());
        PlacementObjects {
            namespaces: namespaces.map(|it| labels_by_name(&it)),
            storage: ensure_current(&self.storage_statuses()).map(|()| {
                let lists = StorageLists {
                    claims: self.claims.list(),
                    volumes: self.volumes.list(),
                    classes: self.storage_classes.list(),
                    drivers: self.csi_drivers.list(),
                    nodes: self.csi_nodes.list(),
                    capacities: self.capacities.list(),
                    attachments: self.attachments.list(),
                };
                lists.into()
            }),
            devices: ensure_current(&self.device_statuses()).map(|()| {
                let (claims, classes) = (self.resource_claims.list(), self.device_classes.list());
                DeviceObjects::new(
                    claims,
                    classes,
                    &self.slices.list(),
                    &self.taint_rules.list(),
                )
            }),
        }
    }

    /// Of the kinds that a pending pod commonly waits for.
    pub fn claim_changes(&self) -> ChangeReceiver {
        [
            self.claims.changes(),
            self.resource_claims.changes(),
            self.slices.changes(),
        ]
        .into()
    }

    pub fn watch_statuses(&self) -> impl Iterator<Item = &WatchStatus> {
        let (storage, devices) = (self.storage_statuses(), self.device_statuses());
        storage
            .into_iter()
            .chain(devices)
            .chain([&self.namespaces.status])
    }

    fn storage_statuses(&self) -> [&WatchStatus; 7] {
        [
            &self.claims.status,
            &self.volumes.status,
            &self.storage_classes.status,
            &self.csi_drivers.status,
            &self.csi_nodes.status,
            &self.capacities.status,
            &self.attachments.status,
        ]
    }

    fn device_statuses(&self) -> [&WatchStatus; 4] {
        [
            &self.resource_claims.status,
            &self.device_classes.status,
            &self.slices.status,
            &self.taint_rules.status,
        ]
    }
}

fn ensure_current(statuses: &[&WatchStatus]) -> Result<(), Arc<str>> {
    (statuses.iter().try_for_each(|it| it.ensure_current())).map_err(|it| it.to_string().into())
}

fn labels_by_name(namespaces: &[Arc<Namespace>]) -> foldhash::HashMap<Name, Labels> {
    (namespaces
        .iter()
        .map(|it| (it.name.clone(), it.labels.clone())))
    .collect()
}
