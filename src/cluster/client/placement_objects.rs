//! Lists once what the scheduler's filters read besides nodes and pods.

use std::sync::Arc;

use kube::Client;

use super::{error::RequestError, list::list_kind};
use crate::model::{
    placement::{
        CsiDriver, CsiNode, DeviceClass, DeviceObjects, DeviceTaintRule, PersistentVolume,
        PersistentVolumeClaim, PlacementObjects, ResourceClaim, ResourceSlice, StorageCapacity,
        StorageClass, StorageLists, StorageObjects, VolumeAttachment,
    },
    quota::Namespace,
};

/// A part that cannot be listed, as for lack of a right, holds the reason.
pub async fn list_placement_objects(client: &Client) -> PlacementObjects {
    let (namespaces, storage, devices) = tokio::join!(
        list_kind::<Namespace>(client.clone()),
        list_storage(client),
        list_devices(client),
    );
    let to_reason = |error: RequestError| Arc::from(error.to_string());
    let to_labels = |it: Arc<Namespace>| (it.name.clone(), it.labels.clone());
    PlacementObjects {
        namespaces: (namespaces.map(|all| all.into_iter().map(to_labels).collect()))
            .map_err(to_reason),
        storage: storage.map_err(to_reason),
        devices: devices.map_err(to_reason),
    }
}

async fn list_storage(client: &Client) -> Result<StorageObjects, RequestError> {
    let (claims, volumes, classes, drivers, nodes, capacities, attachments) = tokio::try_join!(
        list_kind::<PersistentVolumeClaim>(client.clone()),
        list_kind::<PersistentVolume>(client.clone()),
        list_kind::<StorageClass>(client.clone()),
        list_kind::<CsiDriver>(client.clone()),
        list_kind::<CsiNode>(client.clone()),
        list_kind::<StorageCapacity>(client.clone()),
        list_kind::<VolumeAttachment>(client.clone()),
    )?;
    Ok(StorageLists {
        claims,
        volumes,
        classes,
        drivers,
        nodes,
        capacities,
        attachments,
    }
    .into())
}

async fn list_devices(client: &Client) -> Result<DeviceObjects, RequestError> {
    let (claims, classes, slices) = tokio::try_join!(
        list_kind::<ResourceClaim>(client.clone()),
        list_kind::<DeviceClass>(client.clone()),
        list_kind::<ResourceSlice>(client.clone()),
    )?;
    // The rules only add a caveat to a verdict, so a user who may not list them still gets one.
    let taint_rules = (list_kind::<DeviceTaintRule>(client.clone()).await).unwrap_or_default();
    Ok(DeviceObjects::new(claims, classes, &slices, &taint_rules))
}
