//! The records whose key is a name and perhaps a namespace, and that need no more indexing.

use super::scaler::ScalerRecord;
use crate::{
    cluster::CachedObject,
    model::{
        DaemonSet, DisruptionBudget, Hpa, Name, Workload,
        custom::{PrometheusMonitor, Service},
        placement::{
            CsiDriver, CsiNode, DeviceClass, DeviceTaintRule, PersistentVolume,
            PersistentVolumeClaim, ResourceClaim, ResourceSlice, StorageCapacity, StorageClass,
            VolumeAttachment,
        },
        quota::{Quota, QuotaClaim},
        scaling::{HpaAcceleration, KedaOperatorLease, ScaledObjectReport},
    },
};

macro_rules! namespaced_records {
    ($($record:ty),*) => {$(
        impl CachedObject for $record {
            fn namespace(&self) -> Option<&Name> {
                Some(&self.namespace)
            }

            fn name(&self) -> &Name {
                &self.name
            }
        }
    )*};
}

macro_rules! cluster_scoped_records {
    ($($record:ty),*) => {$(
        impl CachedObject for $record {
            fn name(&self) -> &Name {
                &self.name
            }
        }
    )*};
}

cluster_scoped_records!(
    CsiDriver,
    CsiNode,
    PersistentVolume,
    StorageClass,
    VolumeAttachment
);
cluster_scoped_records!(DeviceClass, DeviceTaintRule, ResourceSlice);

namespaced_records!(
    Hpa,
    HpaAcceleration,
    PrometheusMonitor,
    ScalerRecord,
    Service,
    Workload
);
namespaced_records!(QuotaClaim, Quota);
namespaced_records!(PersistentVolumeClaim, ResourceClaim, StorageCapacity);
namespaced_records!(KedaOperatorLease, ScaledObjectReport);
namespaced_records!(DaemonSet, DisruptionBudget);
