//! The records whose key is a namespace and a name, and that need no more indexing.

use crate::{
    cluster::Record,
    model::{
        DaemonSet, DisruptionBudget, Hpa, Name, Workload,
        custom::{Monitor, Service},
        node_group::{Machine, MachineSet, NodeGroup},
        quota::{Claim, Quota},
    },
};

macro_rules! namespaced_records {
    ($($record:ty),*) => {$(
        impl Record for $record {
            fn namespace(&self) -> Option<&Name> {
                Some(&self.namespace)
            }

            fn name(&self) -> &Name {
                &self.name
            }
        }
    )*};
}

namespaced_records!(Hpa, Monitor, Service, Workload);
namespaced_records!(Claim, Quota);
namespaced_records!(DaemonSet, DisruptionBudget, Machine, MachineSet, NodeGroup);
